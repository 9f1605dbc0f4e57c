/* Volume moves. A trial is made in the workspace's scratch, so a rejection has nothing to restore. */
#include "physics/barostat.h"
#include "engine/cpu/forces/virtual_sites.h"
#include "engine/cpu/integrators/barostat.h"

#include <string.h>

/* Returns the axes to scale, or 0 if there are none; `axis` is the one whose tuning and pressure apply. */
static int choose_axes(const hx_barostat *barostat, hx_random_block random, int *axis) {
    *axis = 0;
    if (barostat->kind == HX_BAROSTAT_ISOTROPIC)
        return HX_AXES_ALL;
    const int choices =
        barostat->scales[0] * HX_AXIS_X | barostat->scales[1] * HX_AXIS_Y | barostat->scales[2] * HX_AXIS_Z;
    if (choices == 0)
        return 0;
    const int chosen = hx_volume_choose_axis(choices, random);
    if (barostat->couples_xy && chosen < 2)
        return HX_AXIS_X | HX_AXIS_Y;
    *axis = chosen;
    return 1 << chosen;
}

static hx_box scale_box(hx_box box, const hx_volume_move *move) {
    for (int row = 0; row < 3; row++) {
        box.vectors[row][0] *= move->scale_x;
        box.vectors[row][1] *= move->scale_y;
        box.vectors[row][2] *= move->scale_z;
    }
    return box;
}

static void scale_molecules(const hx_system *system, const hx_volume_move *move, const real3 *positions,
                            real3 *scaled) {
    const hx_lists *molecules = &system->molecules;
    for (int32_t m = 0; m < molecules->count; m++) {
        const int32_t first = molecules->starts[m], end = molecules->starts[m + 1];
        real3 centre = {0, 0, 0};
        for (int32_t item = first; item < end; item++)
            centre = hx_add_scaled(centre, positions[molecules->items[item]], 1.0 / (end - first));
        const real3 shift = {centre.x * (move->scale_x - 1), centre.y * (move->scale_y - 1),
                             centre.z * (move->scale_z - 1)};
        for (int32_t item = first; item < end; item++)
            scaled[molecules->items[item]] = hx_add(positions[molecules->items[item]], shift);
    }
    hx_cpu_place_sites(system, scaled);
}

bool hx_cpu_move_volume(hx_cpu_workspace *workspace, hx_cpu_replica *replica, double energy) {
    const hx_system *system = workspace->system;
    const hx_barostat *barostat = &system->barostat;
    const hx_dynamics *dynamics = &replica->dynamics;
    hx_cpu_frame *frame = replica->frame;
    hx_barostat_tuning *tuning = &frame->barostat;
    const hx_random_block random =
        hx_random(dynamics->seed, dynamics->stream, frame->step, 0, HX_RANDOM_BAROSTAT, dynamics->retry);
    int axis;
    const int axes = choose_axes(barostat, random, &axis);
    if (axes == 0)
        return true;

    const double volume = hx_cpu_box_volume(&frame->box);
    hx_volume_move move = hx_volume_propose(axes, volume, hx_volume_step(tuning->volume_steps[axis], volume), random);
    if (barostat->keeps_volume)
        hx_volume_hold(&move);
    const hx_box box = scale_box(frame->box, &move);
    for (int row = 0; row < 3; row++)
        if (box.vectors[row][row] < 2 * system->periodic_cutoff)
            return hx_cpu_fault(replica, HX_BOX_TOO_SMALL, -1);

    scale_molecules(system, &move, replica->positions, workspace->trial_positions);
    const double trial_energy = hx_cpu_forces_evaluate(workspace->potential, workspace->trial_positions, &box,
                                                       replica->state, workspace->trial_forces, NULL);
    const double area = frame->box.vectors[0][0] * frame->box.vectors[1][1];
    const double change = trial_energy - energy + hx_volume_surface_work(&move, barostat->surface_tension, area);
    const bool accepted = hx_volume_accept(&move, change, replica->state->pressure + barostat->pressure_offsets[axis],
                                           replica->state->temperature, system->molecules.count, random);
    hx_volume_adapt(&move, accepted, &tuning->volume_steps[axis], &tuning->attempted[axis], &tuning->accepted[axis]);
    if (accepted) {
        frame->box = box;
        memcpy(replica->positions, workspace->trial_positions, (size_t)system->atom_count * sizeof(real3));
        memcpy(workspace->forces, workspace->trial_forces, (size_t)system->atom_count * sizeof(real3));
    }
    return true;
}
