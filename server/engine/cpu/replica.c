#include "engine/cpu/replica.h"

#include "engine/cpu/forces/virtual_sites.h"

#include <string.h>

/* In nm. Past the first, a position means nothing. Constraints that fail after a move past the second are not at fault:
 * the replica has blown up. */
static const double FARTHEST_POSITION = 1e9, LONGEST_CONSTRAINED_MOVE = 0.5;

int32_t hx_cpu_blamed_atom(const hx_system *system, const hx_cpu_replica *replica) {
    int32_t blamed = replica->fault_atom;
    double most = 0; /* of the square root of twice a kinetic energy */
    for (int32_t atom = 0; replica->fault == HX_BLOWN_UP && atom < system->atom_count; atom++) {
        const double speed = hx_fire_size(replica->velocities[atom]), weighted = speed * sqrt(system->masses[atom]);
        if (speed * replica->dynamics.timestep > LONGEST_CONSTRAINED_MOVE && weighted > most) {
            most = weighted;
            blamed = atom;
        }
    }
    return blamed;
}

bool hx_cpu_fault(hx_cpu_replica *replica, hx_status fault, int32_t atom) {
    replica->fault = fault;
    replica->fault_atom = atom;
    return false;
}

static bool within(real3 vector, double limit) {
    return fabs(vector.x) < limit && fabs(vector.y) < limit && fabs(vector.z) < limit;
}

bool hx_cpu_make_moves(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double tolerance,
                       double inverse_timestep) {
    const int32_t atom_count = workspace->system->atom_count;
    real3 *positions = replica->positions;
    const int32_t unsolved =
        hx_cpu_constrain_moves(workspace->constraints, positions, workspace->moves, tolerance, workspace->corrections);
    for (int32_t atom = 0; atom < atom_count; atom++)
        if (!within(hx_add(positions[atom], workspace->moves[atom]), FARTHEST_POSITION) ||
            (unsolved >= 0 && !within(workspace->moves[atom], LONGEST_CONSTRAINED_MOVE)))
            return hx_cpu_fault(replica, HX_BLOWN_UP, atom);
    if (unsolved >= 0)
        return hx_cpu_fault(replica, HX_CONSTRAINTS_FAILED, unsolved);
    for (int32_t atom = 0; atom < atom_count; atom++) {
        if (workspace->frozen[atom])
            continue;
        const real3 correction = workspace->corrections[atom];
        positions[atom] = hx_add(positions[atom], hx_add(workspace->moves[atom], correction));
        replica->velocities[atom] = hx_add_scaled(workspace->trial_velocities[atom], correction, inverse_timestep);
    }
    hx_cpu_place_sites(workspace->system, positions);
    return true;
}

void hx_cpu_constrain(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double tolerance) {
    const size_t bytes = (size_t)workspace->system->atom_count * sizeof(real3);
    memset(workspace->moves, 0, bytes);
    memcpy(workspace->trial_velocities, replica->velocities, bytes);
    if (replica->fault == HX_OK && hx_cpu_make_moves(workspace, replica, tolerance, 0))
        hx_cpu_constrain_velocities(workspace->constraints, replica->positions, tolerance, replica->velocities);
}

real3 hx_cpu_mean_velocity(const hx_system *system, const real3 *velocities) {
    real3 momentum = {0, 0, 0};
    double mass = 0;
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        momentum = hx_add_scaled(momentum, velocities[atom], system->masses[atom]);
        mass += system->masses[atom];
    }
    return hx_scale(momentum, mass > 0 ? 1 / mass : 0);
}

void hx_cpu_fill_probe(const hx_system *system, const hx_cpu_replica *replica, const real3 *forces,
                       hx_step_probe *probe) {
    const size_t bytes = (size_t)system->atom_count * sizeof(real3);
    if (probe->positions)
        memcpy(probe->positions, replica->positions, bytes);
    if (probe->forces)
        memcpy(probe->forces, forces, bytes);
    probe->box = replica->frame->box;
}

double hx_cpu_energy_at(hx_cpu_workspace *workspace, const hx_cpu_replica *replica, const real3 *positions) {
    double energy;
    hx_cpu_forces_energies(workspace->potential, positions, &replica->frame->box, &replica->state, 1, &energy);
    return energy;
}
