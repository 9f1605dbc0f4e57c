#include "engine/cpu/methods/switching.h"

#include "engine/cpu/integrators/langevin.h"

#include <stdlib.h>

struct hx_cpu_schedule {
    hx_schedule_timing timing;
    const hx_state *states[];
};

hx_status hx_cpu_set_schedule(hx_context *context, hx_replica_id id, const hx_schedule *schedule, hx_error *error) {
    const hx_cpu_context *cpu = (hx_cpu_context *)context;
    hx_cpu_replica *replica = cpu->replicas.items[id];
    const size_t count = (size_t)schedule->timing.moves + 1;
    hx_cpu_schedule *own = calloc(1, sizeof *own + count * sizeof(hx_state *));
    if (!own)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    own->timing = schedule->timing;
    for (size_t i = 0; i < count; i++)
        own->states[i] = cpu->states.items[schedule->states[i]];
    free(replica->schedule);
    replica->schedule = own;
    replica->state = own->states[hx_schedule_position(&own->timing, replica->frame->step)];
    return HX_OK;
}

hx_status hx_cpu_read_work(hx_context *context, const hx_replica_id *replicas, int32_t count, double *work,
                           hx_error *error) {
    (void)error;
    for (int32_t i = 0; i < count; i++) {
        const hx_cpu_replica *replica = ((hx_cpu_context *)context)->replicas.items[replicas[i]];
        work[i] = replica->fault == HX_OK && isfinite(replica->frame->work) ? replica->frame->work : INFINITY;
    }
    return HX_OK;
}

static void move_on(hx_cpu_workspace *workspace, hx_cpu_replica *replica) {
    hx_cpu_frame *frame = replica->frame;
    const hx_cpu_schedule *schedule = replica->schedule;
    const hx_state *const *pair = schedule->states + hx_schedule_position(&schedule->timing, frame->step);
    double energies[2];
    hx_cpu_forces_energies(workspace->potential, replica->positions, &frame->box, pair, 2, energies);
    frame->work += energies[1] - energies[0];
    replica->state = pair[1];
}

void hx_cpu_step_on_schedule(hx_cpu_workspace *workspace, hx_cpu_replica *replica, int32_t steps,
                             hx_step_probe *probe) {
    for (int32_t left = steps; left > 0 && replica->fault == HX_OK; left--) {
        if (hx_schedule_next_move(&replica->schedule->timing, replica->frame->step) == replica->frame->step)
            move_on(workspace, replica);
        hx_cpu_step(workspace, replica, 1, left == 1 ? probe : NULL);
    }
}
