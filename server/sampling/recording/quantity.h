/* What a run's option `record` names: a variable of a CustomCVForce, or a distance, angle or torsion. */
#ifndef HX_SAMPLING_RECORDING_QUANTITY_H
#define HX_SAMPLING_RECORDING_QUANTITY_H

#include "model/system.h"
#include "proto/run_options.h"

/* f64 [replicas][quantities], in the order of `record`. */
#define HX_VARIABLES_SERIES "variables"

/* f64 [replicas], of a ladder of umbrellas: the reduced energy without them, at the first state's temperature and
 * pressure. */
#define HX_UNBIASED_SERIES "unbiased_energies"

/* What those two take in one sample, at most. */
static inline size_t hx_recorded_bytes(int64_t replicas, int64_t quantities) {
    return quantities > 0 ? (size_t)(replicas * (quantities + 1)) * sizeof(double) : 0;
}

typedef struct {
    char name[HX_LISTED_TEXT_BYTES];
    const char *variable; /* points into the text; NULL if it is of atoms */
    int atom_count;       /* 2 for a distance, 3 for an angle and 4 for a torsion */
    int32_t atoms[HX_TORSION_ATOMS];
} hx_quantity;

/* Reads "rmsd", "4-6-8-14" or "phi=4-6-8-14". A name is safe in any table or page. */
hx_status hx_quantity_parse(const char *text, hx_quantity *quantity, hx_error *error);

/* The force whose energy the variable is. Where two CustomCVForces have variables of one name, "#" and the force's
 * index follow it. */
hx_status hx_find_variable(const hx_system *system, const char *name, const hx_force **force, hx_error *error);

/* Calls `visit` with the name of each variable that can be named, until it returns false. */
void hx_list_variables(const hx_system *system, bool (*visit)(void *context, const char *name, const hx_force *force),
                       void *context);

#endif
