/* The two passes of physics/fire.h. */
#include "engine/cpu/integrators/minimize.h"

#include <string.h>

static void stop_atoms(const hx_cpu_workspace *workspace, hx_cpu_replica *replica) {
    memset(replica->velocities, 0, (size_t)workspace->system->atom_count * sizeof(real3));
}

void hx_cpu_minimize_begin(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double tolerance,
                           int32_t max_evaluations) {
    stop_atoms(workspace, replica);
    hx_cpu_constrain(workspace, replica, HX_FIRE_TOLERANCE);
    replica->frame->fire = hx_fire_begin(tolerance, max_evaluations, workspace->groups.starts[workspace->groups.count]);
}

static double largest_in_group(const hx_lists *groups, int32_t group, const real3 *vectors) {
    double size = 0;
    for (int32_t item = groups->starts[group]; item < groups->starts[group + 1]; item++)
        size = hx_max(size, hx_fire_size(vectors[groups->items[item]]));
    return size;
}

/* Turns the forces, in place, into accelerations on the constraints. */
static hx_fire_sums project_forces(hx_cpu_workspace *workspace, const hx_cpu_replica *replica) {
    const hx_lists *groups = &workspace->groups;
    hx_fire_sums sums = {0};
    for (int32_t group = 0; group < groups->count; group++) {
        const double size = largest_in_group(groups, group, workspace->forces);
        sums.overflowed |= size >= HX_FIRE_OVERFLOW;
        for (int32_t item = groups->starts[group]; item < groups->starts[group + 1]; item++) {
            const int32_t atom = groups->items[item];
            workspace->forces[atom] =
                hx_fire_acceleration(workspace->forces[atom], size, workspace->inverse_masses[atom]);
        }
    }
    hx_cpu_constrain_velocities(workspace->constraints, replica->positions, HX_FIRE_TOLERANCE, workspace->forces);
    for (int32_t item = 0; item < groups->starts[groups->count]; item++) {
        const int32_t atom = groups->items[item];
        hx_fire_add(&sums, workspace->forces[atom], replica->velocities[atom], workspace->system->masses[atom]);
    }
    return sums;
}

static void move_atoms(hx_cpu_workspace *workspace, hx_cpu_replica *replica) {
    const hx_lists *groups = &workspace->groups;
    const hx_fire *fire = &replica->frame->fire;
    real3 *moves = memset(workspace->moves, 0, (size_t)workspace->system->atom_count * sizeof(real3));
    real3 *velocities =
        memcpy(workspace->trial_velocities, replica->velocities, (size_t)workspace->system->atom_count * sizeof(real3));
    for (int32_t group = 0; group < groups->count; group++) {
        const int32_t *first = groups->items + groups->starts[group], *end = groups->items + groups->starts[group + 1];
        for (const int32_t *atom = first; atom < end; atom++)
            moves[*atom] = hx_fire_move(fire, workspace->forces[*atom], *atom, &velocities[*atom]);
        const double limit = hx_fire_limit(largest_in_group(groups, group, moves));
        for (const int32_t *atom = first; atom < end; atom++) {
            moves[*atom] = hx_scale(moves[*atom], limit);
            velocities[*atom] = hx_scale(velocities[*atom], limit);
        }
    }
    hx_cpu_make_moves(workspace, replica, HX_FIRE_TOLERANCE, 1 / fire->timestep);
}

static bool is_done(const hx_cpu_replica *replica) {
    return replica->frame->fire.done || replica->fault != HX_OK;
}

hx_minimize_progress hx_cpu_minimize(hx_cpu_workspace *workspace, hx_cpu_replica *replica, int32_t evaluations) {
    hx_cpu_frame *frame = replica->frame;
    for (int32_t i = 0; i < evaluations && !is_done(replica); i++) {
        hx_cpu_forces_evaluate(workspace->potential, replica->positions, &frame->box, replica->state, workspace->forces,
                               NULL);
        const hx_fire_sums sums = project_forces(workspace, replica);
        hx_fire_advance(&frame->fire, &sums);
        if (!frame->fire.done)
            move_atoms(workspace, replica);
        if (is_done(replica))
            stop_atoms(workspace, replica);
    }
    return (hx_minimize_progress){frame->fire.evaluations, is_done(replica), frame->fire.rms_force};
}
