/* What the model does with each kind of force. A kind is one file in this folder, which defines its hx_model_force_ops,
 * and one line in force_kinds.c. Each engine has a table of its own for evaluating them. */
#ifndef HX_MODEL_FORCES_FORCE_KINDS_H
#define HX_MODEL_FORCES_FORCE_KINDS_H

#include "model/derivatives.h"
#include "model/forces/force_load.h"

struct hx_extraction; /* extraction.h */
struct hx_force_type; /* openmm/reader.h */
struct hx_link_list;  /* links.h */

enum { HX_MAX_FORCE_TABLES = 2 };

/* Where the derivatives of one force's volume coefficient in one state go. */
typedef struct {
    const hx_derived_force *derived;
    const ptrdiff_t *global_places;
    double *by_table;      /* of its long_range_table; NULL if not wanted */
    double *by_globals;    /* added to, at global_places; NULL if not wanted */
    double *by_any_charge; /* the part that is the same for every atom's charge */
} hx_volume_du_dp;

/* An operation is NULL if the kind has nothing to do in it. `index` is the force's in system->forces. */
typedef struct {
    /* The OpenMM classes that are read as this kind, up to one without a name. */
    const struct hx_force_type *types;
    /* An ATMForce may hold it (atm.h). The CUDA engine's kind must then launch only what hx_call_takes. */
    bool may_be_in_atm;

    /* Fills in the force's parameter tables. Lists in `settable` those that states may change, and returns how many. */
    int (*describe_tables)(hx_build *build, hx_system *system, int index, const char *name,
                           hx_parameter_table *settable[HX_MAX_FORCE_TABLES]);
    /* What a finite value in this column must be and is not, as in "be a whole number"; or NULL. */
    const char *(*unmet_rule)(const hx_force *force, int column, double value);
    /* Adapts a copy of the force, some of whose rows now vary between states. */
    void (*on_rows_vary)(hx_build *build, hx_force *force);

    /* Sets the state's constant_energies[index] and volume_coefficients[index]. */
    void (*set_state_terms)(hx_build *build, hx_state *state, int index);

    /* The energy's formula, with its table and sides; all zero if it has no derivatives by parameters. */
    hx_derived_force (*formula)(const hx_force *force);
    /* Whether the energy depends on this global in a way that `formula` does not cover. That derivative is refused. */
    bool (*lacks_derivative_by)(const hx_force *force, int global);
    /* The table that the long-range correction depends on; NULL without a correction. */
    const hx_parameter_table *(*long_range_table)(const hx_force *force);
    void (*add_volume_du_dp)(hx_build *build, const hx_state *state, const hx_force *force,
                             const hx_volume_du_dp *into);

    /* Whether the energy may change when all atoms move together. */
    bool (*is_tied_to_space)(hx_build *build, const hx_force *force);
    /* Adds the pairs of atoms of this rank that must be in one image of the box (whole.h). */
    void (*add_links)(struct hx_link_list *links, const hx_system *system, int index, int rank);
    /* Cuts a copy of the force down to a subsystem's atoms (subsystem.h). False, like NULL, leaves the force out. */
    bool (*cut)(struct hx_extraction *from, int index, hx_force *force);

    /* Lists the work of one evaluation, for the scheduler's estimate of its cost. Returns how many parts it has. */
    int (*list_loads)(const hx_system *system, const hx_force *force, bool on_gpu,
                      hx_force_load loads[HX_MAX_FORCE_LOADS]);
} hx_model_force_ops;

extern const hx_model_force_ops *const hx_force_kinds[HX_FORCE_KIND_COUNT];

static inline const hx_model_force_ops *hx_model_ops_of(const hx_force *force) {
    return hx_force_kinds[force->kind];
}

#endif
