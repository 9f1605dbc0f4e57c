/* Hands each call of engine.h to the engine of its device or context. */
#include "engine/backend.h"
#include "engine/contracts.h"

void hx_device_close(hx_device *device) {
    if (device)
        device->backend->close_device(device);
}

const hx_device_info *hx_device_describe(const hx_device *device) {
    return &device->info;
}

uint64_t hx_device_available_bytes(const hx_device *device) {
    return device->backend->available_bytes ? device->backend->available_bytes(device) : device->info.memory_bytes;
}

hx_status hx_context_open(hx_device *device, const hx_system *system, const hx_context_options *options,
                          hx_context **context, hx_error *error) {
    HX_TRY(device->backend->open(device, system, options, context, error));
    (*context)->system = system;
#ifdef HREX_TEST_HOOKS
    hx_contracts_enforce(*context);
#endif
    return HX_OK;
}

void hx_context_close(hx_context *context) {
    if (context)
        context->backend->close(context);
}

hx_status hx_context_finish(hx_context *context, hx_error *error) {
    hx_mark mark = 0;
    HX_TRY(hx_context_mark(context, &mark, error));
    return hx_context_wait(context, mark, error);
}

hx_context_info hx_context_describe(const hx_context *context) {
    return context->backend->describe(context);
}

hx_status hx_context_prepare(hx_context *context, hx_method method, hx_error *error) {
    return context->backend->prepare ? context->backend->prepare(context, method, error) : HX_OK;
}

hx_status hx_context_mark(hx_context *context, hx_mark *mark, hx_error *error) {
    return context->backend->mark(context, mark, error);
}

hx_status hx_context_poll(hx_context *context, hx_mark mark, bool *reached, hx_error *error) {
    return context->backend->poll(context, mark, reached, error);
}

hx_status hx_context_wait(hx_context *context, hx_mark mark, hx_error *error) {
    return context->backend->wait(context, mark, error);
}

hx_status hx_context_add_state(hx_context *context, const hx_state *state, hx_state_id *id, hx_error *error) {
    return context->backend->add_state(context, state, id, error);
}

void hx_context_remove_state(hx_context *context, hx_state_id id) {
    context->backend->remove_state(context, id);
}

hx_status hx_context_add_replica(hx_context *context, hx_state_id state, const hx_dynamics *dynamics, hx_replica_id *id,
                                 hx_error *error) {
    return context->backend->add_replica(context, state, dynamics, id, error);
}

void hx_context_remove_replica(hx_context *context, hx_replica_id id) {
    context->backend->remove_replica(context, id);
}

hx_status hx_context_set_dynamics(hx_context *context, hx_replica_id id, const hx_dynamics *dynamics, hx_error *error) {
    return context->backend->set_dynamics(context, id, dynamics, error);
}

hx_status hx_context_write(hx_context *context, hx_replica_id id, const hx_replica_data *data, hx_error *error) {
    return context->backend->write(context, id, data, error);
}

hx_status hx_context_read(hx_context *context, hx_replica_id id, hx_replica_data *data, hx_error *error) {
    return context->backend->read(context, id, data, error);
}

hx_status hx_context_save(hx_context *context, hx_replica_id id, void *snapshot, hx_error *error) {
    return context->backend->save(context, id, snapshot, error);
}

hx_status hx_context_restore(hx_context *context, hx_replica_id id, const void *snapshot, hx_error *error) {
    return context->backend->restore(context, id, snapshot, error);
}

hx_status hx_context_assign(hx_context *context, const hx_replica_id *replicas, const hx_state_id *states,
                            int32_t count, hx_error *error) {
    return context->backend->assign(context, replicas, states, count, error);
}

hx_status hx_context_constrain(hx_context *context, const hx_replica_id *replicas, int32_t count, hx_error *error) {
    return context->backend->constrain(context, replicas, count, error);
}

hx_status hx_context_report(hx_context *context, const hx_replica_id *replicas, int32_t count,
                            hx_replica_report *reports, hx_error *error) {
    return context->backend->report(context, replicas, count, reports, error);
}

hx_status hx_context_step(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                          hx_step_probe *probes, hx_error *error) {
    return context->backend->step(context, replicas, count, steps, probes, error);
}

const char *hx_phase_name(hx_phase phase) {
    static const char *const names[HX_PHASES] = {"sort",  "place", "pairs",     "spread",   "mesh",         "gather",
                                                 "terms", "rows",  "integrate", "barostat", "single_launch"};
    return names[phase];
}

hx_status hx_context_profile(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                             hx_profile *profile, hx_error *error) {
    if (!context->backend->profile)
        return hx_fail(error, HX_UNSUPPORTED, "only a GPU can profile its steps");
    return context->backend->profile(context, replicas, count, steps, profile, error);
}

hx_status hx_context_minimize_begin(hx_context *context, const hx_replica_id *replicas, int32_t count, double tolerance,
                                    int32_t max_evaluations, hx_error *error) {
    return context->backend->minimize_begin(context, replicas, count, tolerance, max_evaluations, error);
}

hx_status hx_context_minimize(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t evaluations,
                              hx_minimize_progress *progress, hx_error *error) {
    return context->backend->minimize(context, replicas, count, evaluations, progress, error);
}

hx_status hx_context_evaluate(hx_context *context, const hx_query *queries, int32_t count, hx_error *error) {
    return context->backend->evaluate(context, queries, count, error);
}
