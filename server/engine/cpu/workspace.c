#include "engine/cpu/workspace.h"

#include "engine/cpu/integrators/verlet.h"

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
