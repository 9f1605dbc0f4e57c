#include "scheduler/preparation.h"

#include "scheduler/residency.h"
#include "scheduler/suspects.h"
#include "scheduler/worker_state.h"

bool hx_activity_lacks_methods(const hx_activity *activity) {
    return (activity->methods & ~activity->resident->ready_methods) != 0;
}

static void *prepare(void *argument) {
    hx_resident *resident = argument;
    hx_preparation *preparation = &resident->preparation;
    preparation->error.status = hx_context_prepare(resident->context, preparation->method, &preparation->error);
    hx_task_queue_push(&resident->worker->inbox, &preparation->ended);
    return NULL;
}

static void on_ended(hx_task *task) {
    hx_resident *resident = HX_CONTAINER(task, hx_resident, preparation.ended);
    hx_preparation *preparation = &resident->preparation;
    hx_worker *worker = resident->worker;
    pthread_join(preparation->thread, NULL);
    preparation->is_under_way = false;
    resident->just_opened = true; /* so it is not closed to make room for itself */
    worker->admission_due = true;
    if (preparation->error.status == HX_OK) {
        resident->ready_methods |= HX_METHOD_BIT(preparation->method);
        hx_resident_measure(resident);
        return;
    }
    hx_worker_note_error(worker, NULL, &preparation->error);
    if (preparation->error.status != HX_OUT_OF_MEMORY || !hx_worker_make_some_room(worker, NULL))
        hx_resident_refuse_waiting(resident, HX_METHOD_BIT(preparation->method), &preparation->error);
}

hx_status hx_activity_start_preparing(const hx_activity *activity, hx_error *error) {
    hx_resident *resident = activity->resident;
    hx_preparation *preparation = &resident->preparation;
    preparation->method = (hx_method)__builtin_ctz(activity->methods & ~resident->ready_methods);
    preparation->ended.work = on_ended;
    if (pthread_create(&preparation->thread, NULL, prepare, resident) != 0)
        return hx_fail(error, HX_OUT_OF_MEMORY, "cannot start a thread to prepare a method");
    preparation->is_under_way = true;
    return HX_OK;
}
