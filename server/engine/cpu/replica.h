/* A replica, and what every integrator does to one: constrained moves, faults and probes. */
#ifndef HX_ENGINE_CPU_REPLICA_H
#define HX_ENGINE_CPU_REPLICA_H

#include "engine/cpu/workspace.h"
#include "engine/engine.h"
#include "physics/fire.h"
#include "physics/random.h"

/* Plain data, which is also the form of a snapshot. */
typedef struct {
    hx_box box;
    int64_t step;
    hx_barostat_tuning barostat;
    hx_fire fire;
    double work;     /* of a switch */
    real3 vectors[]; /* the positions, then the velocities */
} hx_cpu_frame;

typedef struct hx_cpu_schedule hx_cpu_schedule;

/* A fault leaves the frame finite: no move is kept until it has succeeded. */
typedef struct {
    const hx_state *state;
    hx_cpu_schedule *schedule; /* or NULL; it is one allocation, and the replica's own */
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

/* The atom of hx_replica_report. The removal of momentum shares one atom's speed among all, so the lowest at fault may
 * be a bystander. Constraints may swing a light partner even faster, but give it less energy. */
int32_t hx_cpu_blamed_atom(const hx_system *system, const hx_cpu_replica *replica);

/* Returns false, so that a failure is one statement. */
bool hx_cpu_fault(hx_cpu_replica *replica, hx_status fault, int32_t atom);

/* Corrects workspace->moves for the constraints, and makes them. The velocities become workspace->trial_velocities plus
 * the corrections times `inverse_timestep`. False if the replica faults instead. */
bool hx_cpu_make_moves(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double tolerance, double inverse_timestep);

/* The potential energy that the replica would have with these positions. */
double hx_cpu_energy_at(hx_cpu_workspace *workspace, const hx_cpu_replica *replica, const real3 *positions);

real3 hx_cpu_mean_velocity(const hx_system *system, const real3 *velocities);
void hx_cpu_fill_probe(const hx_system *system, const hx_cpu_replica *replica, const real3 *forces,
                       hx_step_probe *probe);

/* It has the contract of hx_context_constrain. */
void hx_cpu_constrain(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double tolerance);

#endif
