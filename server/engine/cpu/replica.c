#include "engine/cpu/replica.h"

#include "base/lists.h"
#include "engine/cpu/forces/virtual_sites.h"
#include "engine/cpu/integrators/verlet.h"

#include <string.h>

/* In nm. Past the first, a position means nothing. Constraints that fail after a move past the second are not at fault:
 * the replica has blown up. */
static const double FARTHEST_POSITION = 1e9, LONGEST_CONSTRAINED_MOVE = 0.5;

static hx_lists find_groups(hx_build *build, const hx_system *system) {
    int32_t *sets = hx_sets_create(build, system->atom_count);
    for (int32_t c = 0; c < system->constraints.count; c++)
        hx_sets_join(sets, system->constraints.all[c].atoms[0], system->constraints.all[c].atoms[1]);
    int32_t *labels = HX_SCRATCH(build, system->atom_count, int32_t);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        labels[atom] = system->masses[atom] > 0 ? hx_sets_find(sets, atom) : -1;
    return hx_lists_by_label(build, labels, system->atom_count, system->atom_count);
}

static void build_workspace(hx_build *build, void *argument) {
    hx_cpu_workspace *workspace = argument;
    const hx_system *system = workspace->system;
    workspace->inverse_masses = HX_KEEP(build, system->atom_count, double);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        workspace->inverse_masses[atom] = system->masses[atom] > 0 ? 1 / system->masses[atom] : 0;
    workspace->potential = hx_cpu_forces_create(build, system);
    workspace->constraints = hx_cpu_constraints_create(build, system, workspace->inverse_masses);
    workspace->verlet = hx_cpu_verlet_create(build, system);
    workspace->groups = find_groups(build, system);
    workspace->frozen = HX_KEEP(build, system->atom_count, bool);
    real3 **const arrays[] = {&workspace->forces,           &workspace->trial_forces, &workspace->trial_positions,
                              &workspace->trial_velocities, &workspace->moves,        &workspace->corrections};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        *arrays[i] = HX_KEEP(build, system->atom_count, real3);
}

hx_status hx_cpu_workspace_open(const hx_system *system, hx_cpu_workspace *workspace, hx_error *error) {
    *workspace = (hx_cpu_workspace){.system = system};
    return hx_build_run(build_workspace, workspace, &workspace->arena, error);
}

void hx_cpu_workspace_close(hx_cpu_workspace *workspace) {
    hx_arena_free(workspace->arena);
    hx_arena_free(workspace->water_arena);
}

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
