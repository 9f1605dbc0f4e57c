/* A replica, what one thread needs to work on replicas, and the things that it does to one. */
#ifndef HX_ENGINE_CPU_REPLICA_H
#define HX_ENGINE_CPU_REPLICA_H

#include "engine/cpu/forces/potential.h"
#include "engine/cpu/integrators/constraints.h"
#include "engine/engine.h"
#include "physics/fire.h"
#include "physics/random.h"

/* Plain data, which is also the form of a snapshot. */
typedef struct {
    hx_box box;
    int64_t step;
    hx_barostat_tuning barostat;
    hx_fire fire;
    real3 vectors[]; /* the positions, then the velocities */
} hx_cpu_frame;

/* A fault leaves the frame finite: no move is kept until it has succeeded. */
typedef struct {
    const hx_state *state;
    hx_dynamics dynamics;
    hx_status fault;
    int32_t fault_atom;
    hx_cpu_frame *frame;
    real3 *positions, *velocities; /* in the frame */
} hx_cpu_replica;

static inline hx_random_key hx_cpu_random_key(const hx_cpu_replica *replica) {
    const hx_dynamics *dynamics = &replica->dynamics;
    return (hx_random_key){dynamics->seed, replica->frame->step, dynamics->stream, dynamics->retry};
}

static inline hx_pbc hx_cpu_pbc(const hx_cpu_replica *replica) {
    double(*v)[3] = replica->frame->box.vectors;
    return hx_pbc_make(v[0][0], v[1][0], v[1][1], v[2][0], v[2][1], v[2][2]);
}

typedef struct hx_cpu_water hx_cpu_water;

/* It carries nothing from one task to the next, so results do not depend on which thread does what. */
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

/* The atom of hx_replica_report. The removal of momentum shares one atom's speed among all, so the lowest at fault may
 * be a bystander. Constraints may swing a light partner even faster, but give it less energy. */
int32_t hx_cpu_blamed_atom(const hx_system *system, const hx_cpu_replica *replica);

/* Returns false, so that a failure is one statement. */
bool hx_cpu_fault(hx_cpu_replica *replica, hx_status fault, int32_t atom);

/* Corrects workspace->moves for the constraints, and makes them. The velocities become workspace->trial_velocities plus
 * the corrections times `inverse_timestep`. False if the replica faults instead. */
bool hx_cpu_make_moves(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double tolerance, double inverse_timestep);

/* One LangevinMiddle step under workspace->forces, which first removes the total momentum if asked. */
void hx_cpu_integrate(hx_cpu_workspace *workspace, hx_cpu_replica *replica, bool stops_drift);

real3 hx_cpu_mean_velocity(const hx_system *system, const real3 *velocities);
void hx_cpu_fill_probe(const hx_system *system, const hx_cpu_replica *replica, const real3 *forces,
                       hx_step_probe *probe);

/* These have the contracts of their namesakes in engine.h. */
void hx_cpu_constrain(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double tolerance);
void hx_cpu_step(hx_cpu_workspace *workspace, hx_cpu_replica *replica, int32_t steps, hx_step_probe *probe);
void hx_cpu_minimize_begin(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double tolerance,
                           int32_t max_evaluations);
hx_minimize_progress hx_cpu_minimize(hx_cpu_workspace *workspace, hx_cpu_replica *replica, int32_t evaluations);

/* Tries a volume move from a frame with this energy, and leaves in workspace->forces, which holds that frame's, those
 * of the frame that it keeps. False if the replica faults. */
bool hx_cpu_move_volume(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double energy);

#endif
