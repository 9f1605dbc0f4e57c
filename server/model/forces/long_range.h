/* The energy that a cutoff and a switch leave out, if the atoms beyond are spread evenly: a coefficient, to be divided
 * by the volume. Both kinds count pairs as OpenMM does. */
#ifndef HX_MODEL_FORCES_LONG_RANGE_H
#define HX_MODEL_FORCES_LONG_RANGE_H

#include "base/key_set.h"
#include "model/system.h"

/* The integral of r^2 energy(r) over what is left out; NaN if it does not converge. Adds the calls that it made to
 * `points`. */
double hx_missing_integral(double (*energy)(void *context, double r), void *context, double cutoff,
                           double switch_distance, double *points);

/* What turns a sum of such integrals over pairs into a coefficient. */
double hx_long_range_pair_weight(int32_t atom_count);

/* A NonbondedForce's, at the defaults of the globals. */
double hx_dispersion_coefficient(hx_build *build, const hx_system *system, const hx_nonbonded_force *force);

/* Atoms that a pair formula cannot tell apart. */
typedef struct {
    hx_keys rows; /* each class's parameters */
    int32_t *of_atom;
    bool *inert; /* for each class */
} hx_atom_classes;

/* Atoms are of one class if they agree in every parameter that the formula reads. `inert` is left to the caller. */
hx_atom_classes hx_find_atom_classes(hx_build *build, int32_t atom_count, const hx_pair_force *force);

/* Counts a CustomNonbondedForce's pairs by class. The result is kept. */
const hx_long_range *hx_long_range_prepare(hx_build *build, const hx_system *system, const hx_pair_force *force,
                                           const hx_atom_classes *classes);

double hx_long_range_coefficient(hx_build *build, const hx_pair_force *force, const double *globals);

/* The same with other per-particle parameters, which leave the force's inert atoms as they are. */
double hx_long_range_coefficient_with(hx_build *build, const hx_system *system, const hx_pair_force *force,
                                      double *parameters, const double *globals);

#endif
