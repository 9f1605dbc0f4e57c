/* Which derivatives by parameters a batch wants, and all of them that follows from the System and its states alone.
 * Immutable, so threads may share it. */
#ifndef HX_MODEL_DERIVATIVES_H
#define HX_MODEL_DERIVATIVES_H

#include "base/build.h"
#include "model/state.h"

typedef struct hx_derivatives hx_derivatives;

/* One pair's du/dp is a row: the globals in this order, and then each table, row by row, in this order. */
typedef struct {
    int global_count;
    const int *globals; /* indices into the System's */
    int table_count;
    const int *tables; /* indices into the System's parameter tables */
} hx_wanted_parameters;

/* Refuses, by name, what has no derivative or is named twice. It differentiates formulas and integrates long-range
 * corrections, which may take seconds. It copies the lists; the System and the states must outlive it. */
hx_status hx_derivatives_create(const hx_system *system, const hx_wanted_parameters *wanted,
                                const hx_state *const *states, int32_t state_count, hx_derivatives **derivatives,
                                hx_error *error);
void hx_derivatives_free(hx_derivatives *derivatives);

/* How many numbers a row has. */
size_t hx_derivatives_width(const hx_derivatives *derivatives);

/* ---- For the engines ---- */

/* A force's formula, with derivatives by the parameters of each of its `sides`, and then by the globals that it reads.
 */
typedef struct {
    const hx_formula *formula; /* NULL if the force has none, or nothing to differentiate by */
    const hx_parameter_table *table;
    int sides; /* 2 for a pair */
    int global_count;
    const int32_t *globals;
} hx_derived_force;

/* The formula is kept. */
hx_derived_force hx_derive_force(hx_build *build, const hx_system *system, int force);

enum { HX_NOT_WANTED = -1 };

/* What is wanted of one table's rows. */
typedef struct {
    ptrdiff_t table_at; /* in a row of du/dp, or HX_NOT_WANTED */
    bool by_globals;    /* a wanted global is in the formula, or has an offset on one of the rows */
} hx_demand;

static inline bool hx_is_demanded(hx_demand demand) {
    return demand.table_at != HX_NOT_WANTED || demand.by_globals;
}

typedef struct hx_forceless_du_dp hx_forceless_du_dp;

struct hx_derivatives {
    const hx_system *system;
    size_t width;
    ptrdiff_t *global_places;  /* for each of the System's: in a row, or HX_NOT_WANTED */
    hx_demand *demands;        /* by force. NonbondedForce's is for its particles */
    hx_demand of_exceptions;   /* NonbondedForce's */
    hx_derived_force *derived; /* by force, where it is demanded */
    int32_t state_count;
    const hx_state **states;
    hx_forceless_du_dp *forceless; /* by state */
    hx_arena *arena;
};

/* The derivatives of NonbondedForce's pairs, mesh and self energy by its parameters after offsets. Only what is
 * demanded is read: every row for a table, and the offsets' targets for globals. */
typedef struct {
    hx_charge_lj *by_particles;
    hx_charge_lj *by_exceptions;
} hx_nonbonded_du_dp;

/* Completes a row in which an engine has summed the derivatives of the formulas. The volume is 0 without a box. */
void hx_derivatives_finish(const hx_derivatives *derivatives, int32_t set, double volume,
                           const hx_nonbonded_du_dp *nonbonded, double *row);

#endif
