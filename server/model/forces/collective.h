/* CustomCVForce: a formula in collective variables, each of which is the energy of a force of its own. */
#ifndef HX_MODEL_FORCES_COLLECTIVE_H
#define HX_MODEL_FORCES_COLLECTIVE_H

#include "model/system.h"

enum { HX_MAX_VARIABLES = 32 }; /* of one force, as in OpenMM */

typedef struct {
    const char *name;
    /* Terms, centroids or a structure. It is not among the System's forces, and states cannot set its table. */
    hx_force force;
    bool is_read; /* by the formula; one that is not is there only to be recorded */
    bool varies;  /* it reads a global */
} hx_variable;

typedef struct hx_collective_force {
    int variable_count;
    hx_variable *variables;
    const hx_formula *formula; /* its measures are the variables; it has one even if there are none */
} hx_collective_force;

/* NULL for a structure. */
static inline const hx_term_force *hx_variable_terms(const hx_force *force) {
    return force->kind == HX_FORCE_CENTROIDS ? &force->centroids.terms
           : force->kind == HX_FORCE_TERMS   ? &force->terms
                                             : NULL;
}

/* Whether the energy of terms, centroids, a structure or a CustomCVForce depends on this global. */
bool hx_variable_reads_global(const hx_force *force, int global);

/* One evaluation of such a force on one thread, in the time of a plain bond. */
double hx_variable_work(const hx_force *force);

#endif
