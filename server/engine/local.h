/* Local MD: Langevin steps of the atoms near a reference atom, with all others frozen.
 *
 * A move draws a reference atom from a list and a radius from a range. It frees each constrained group with the
 * probability exp(-B(r) / kT), where r is the distance of the group's leader from the reference, and B is the restraint
 * of kernels/physics/local.h. It then steps the free atoms under the System's forces and B on their leaders. That is
 * Gibbs sampling of the positions and the selection, so it keeps the ensemble with no acceptance test. The forces are
 * the full ones, PME's reciprocal sum included, so it is as exact under PME as with a cutoff.
 *
 * A group is a set of atoms that constraints join, however large; an atom without constraints is a group of one. Its
 * leader is its heaviest atom, the lowest of them in a tie. The reference's group is frozen, and so is an atom without
 * mass. A virtual site follows its parents. Frozen atoms keep their velocities. */
#ifndef HX_ENGINE_LOCAL_H
#define HX_ENGINE_LOCAL_H

#include "engine/engine.h"

/* A move cannot be cut, so this bounds how long it holds the device. */
enum { HX_LOCAL_MOST_STEPS = 500 };

typedef struct {
    const int32_t *atoms; /* the reference is one of these */
    int32_t atom_count;
    double least_radius, most_radius; /* nm */
    double stiffness;                 /* kJ/mol/nm^4 */
    int32_t steps;
} hx_local_move;

/* Refuses numbers out of range, and a virtual site among the atoms. */
hx_status hx_local_check(const hx_system *system, const hx_local_move *move, hx_error *error);

/* Writes each atom's leader, or -1 if it has no mass. */
hx_status hx_local_find_leaders(const hx_system *system, int32_t *leaders, hx_error *error);

/* Queued. One whole move, which has been checked, for each replica. Its draws are keyed by the step count at its start,
 * and the count advances by its steps. It tries no volume move, removes no momentum, and leaves nothing behind.
 * `free_counts` is NULL, or gets the number of free atoms in each replica, sites left out; 0 for one that had faulted.
 */
hx_status hx_context_step_local(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                const hx_local_move *move, int32_t *free_counts, hx_error *error);

#endif
