/* What one thread needs to work on replicas: evaluators, solvers and scratch arrays. */
#ifndef HX_CPU_WORKSPACE_H
#define HX_CPU_WORKSPACE_H

#include "engine/cpu/forces/potential.h"
#include "engine/cpu/integrators/constraints.h"

typedef struct hx_cpu_water hx_cpu_water;

/* A workspace carries nothing from one task to the next, so results do not depend on which thread does what. */
typedef struct {
    const hx_system *system;
    hx_cpu_forces *potential;
    hx_cpu_constraints *constraints;
    struct hx_cpu_verlet *verlet; /* or NULL */
    double *inverse_masses;       /* 0 for an atom that does not move */
    hx_lists groups;              /* atoms with mass that constraints join; a free atom is a group of one */
    /* Scratch, for each atom. */
    real3 *forces, *trial_forces, *trial_positions, *trial_velocities, *moves, *corrections;
    bool *frozen; /* whole groups, during a move of local MD: they keep their positions and velocities */
    hx_arena *arena;
    hx_cpu_water *water; /* NULL until the first water exchange */
    hx_arena *water_arena;
} hx_cpu_workspace;

hx_status hx_cpu_workspace_open(const hx_system *system, hx_cpu_workspace *workspace, hx_error *error);
void hx_cpu_workspace_close(hx_cpu_workspace *workspace);

#endif
