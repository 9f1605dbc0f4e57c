/* The split of Coulomb's law that steps use in place of OpenMM's: kernels/pme/prolate.cuh describes it. */
#ifndef HX_CUDA_FORCES_PME_PROLATE_SPLIT_H
#define HX_CUDA_FORCES_PME_PROLATE_SPLIT_H

#include "engine/engine.h"

typedef struct {
    double tolerance;        /* the least Ewald tolerance whose accuracy it matches */
    double bandwidth;        /* of the prolate function that splits 1 / r */
    double window_bandwidth; /* of the one that spreads a charge */
    double spacing;          /* of the grid, at most, in Coulomb cutoffs */
    int window_degree;       /* of the polynomial for each of a charge's weights */
    bool moves_volume;       /* its pressure is as close to an exact sum's as OpenMM's, so volume moves may take it */
} hx_prolate_split;

/* The cheapest that is at least as accurate as the force's own PME; or NULL, if there is none or the XML pins PME. */
const hx_prolate_split *hx_prolate_split_for(const hx_nonbonded_force *force);

/* Prints the screening functions and the constants for kernels/pme/prolate.cuh. */
void hx_prolate_print_for_atoms(const hx_prolate_split *split, FILE *out);

/* Prints PROLATE_BANDWIDTH, PROLATE_SPECTRUM and WINDOW_SPECTRUM, for kernels/pme/mesh_spectrum.cuh. */
void hx_prolate_print_for_mesh(const hx_prolate_split *split, FILE *out);

#endif
