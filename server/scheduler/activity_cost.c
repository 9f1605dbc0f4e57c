#include "scheduler/activity_cost.h"

#include "sampling/switching/protocol.h"
#include "scheduler/worker_state.h"

#include <stdlib.h>
#include <sys/param.h>

hx_cost_model hx_worker_cost_model(const hx_worker *worker, hx_precision precision) {
    return (hx_cost_model){
        .device = hx_device_describe(worker->options.device)->name,
        .is_gpu = worker->is_gpu,
        .is_double = precision == HX_PRECISION_DOUBLE,
        .limit_seconds = worker->limit_seconds,
    };
}

void hx_resident_weigh_frame(const hx_resident *resident, const hx_coordinates_view *frame, hx_cost *costliest) {
    const hx_cost_model model = hx_worker_cost_model(resident->worker, resident->precision);
    const hx_cost cost = hx_cost_estimate(&model, resident->system, frame);
    if (cost.step_seconds > costliest->step_seconds)
        *costliest = cost;
}

static hx_status check(const hx_resident *resident, const hx_cost *cost, const hx_workload *workload, hx_error *error) {
    const hx_cost_model model = hx_worker_cost_model(resident->worker, resident->precision);
    return hx_cost_check(&model, resident->system, cost, workload, error);
}

hx_status hx_resident_check_frame(const hx_resident *resident, const hx_coordinates_view *frame, hx_cost *costliest,
                                  hx_error *error) {
    hx_cost cost = *costliest;
    hx_resident_weigh_frame(resident, frame, &cost);
    HX_TRY(check(resident, &cost, &(hx_workload){0}, error));
    *costliest = cost;
    return HX_OK;
}

void hx_activity_describe_run(hx_activity *activity, const hx_run_spec *spec, const hx_run_start *start) {
    const hx_run_size size = hx_run_size_of(spec);
    const hx_move_list moves = hx_moves_of_run(spec);
    activity->new_replicas = size.replicas;
    activity->new_states = size.states;
    activity->workload =
        (hx_workload){.row_states = size.row_states, .moves = moves, .step_evaluations = size.step_evaluations};
    for (int i = 0; i < moves.count; i++)
        activity->methods |= HX_METHOD_BIT(moves.items[i].type->method);
    if (hx_is_switching(&spec->options))
        activity->methods |= HX_METHOD_BIT(HX_METHOD_SWITCHING);
    if (start)
        activity->frame = (hx_coordinates_view){.positions = start->positions, .box = start->box};
    else
        activity->part_to_recheck = (hx_part){.count = 1};
}

hx_status hx_activity_settle_cost(hx_activity *activity, hx_error *error) {
    if (activity->cost.step_seconds == 0 && activity->evictables[0] && !activity->frame.positions)
        activity->cost = activity->evictables[0]->cost;
    if (activity->cost.step_seconds == 0)
        hx_resident_weigh_frame(activity->resident, activity->frame.positions ? &activity->frame : NULL,
                                &activity->cost);
    return check(activity->resident, &activity->cost, &activity->workload, error);
}

double hx_activity_unit_cost(const hx_activity *activity) {
    const hx_resident *resident = activity->resident;
    const hx_cost_model model = hx_worker_cost_model(resident->worker, resident->precision);
    switch (activity->work.kind) {
    case HX_WORK_MOVE:
        return hx_cost_of_move(&model, resident->system, &activity->cost, activity->work.move);
    case HX_WORK_ENERGIES:
    case HX_WORK_REQUEST:
        return hx_cost_of_row(&activity->cost, &activity->workload);
    case HX_WORK_STEPS:
        return (1 + activity->workload.step_evaluations) * activity->cost.step_seconds;
    default:
        return activity->cost.step_seconds;
    }
}

static hx_status check_replica(hx_activity *activity, hx_replica_id replica, double *positions, hx_error *error) {
    hx_replica_data data = {.positions = positions};
    HX_TRY(hx_context_read(activity->context, replica, &data, error));
    HX_TRY(hx_context_finish(activity->context, error));
    const hx_coordinates_view frame = {.positions = positions, .box = data.box};
    /* Only a step's cost is checked again: the rest of the workload was accepted, perhaps at the very limit. */
    if (hx_resident_check_frame(activity->resident, &frame, &activity->cost, error) != HX_OK)
        return hx_error_prefix(error, "with the atoms where they are now");
    if (activity->evictables[0] && activity->cost.step_seconds > activity->evictables[0]->cost.step_seconds)
        activity->evictables[0]->cost = activity->cost;
    return HX_OK;
}

/* A slow slice only prompts this check. The verdict comes from the frames, so a busy host fails no run. */
hx_status hx_activity_revise_cost(hx_activity *activity, hx_error *error) {
    const hx_run_work *work = &activity->work;
    if (activity->part_to_recheck.count == 0 || work->kind == HX_WORK_WAIT || !work->replicas)
        return HX_OK;
    const hx_part part = activity->part_to_recheck;
    activity->part_to_recheck = (hx_part){0};
    double *positions = malloc((size_t)activity->resident->system->atom_count * sizeof(double[3]));
    hx_status status = HX_OK;
    for (int32_t i = part.first; positions && status == HX_OK && i < MIN(work->replica_count, part.first + part.count);
         i++)
        status = check_replica(activity, work->replicas[i], positions, error);
    free(positions);
    return status;
}
