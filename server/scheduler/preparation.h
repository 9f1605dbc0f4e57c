/* Compiles a method's kernels for an open context, on a thread of its own, while the context goes on with other work.
 */
#ifndef HX_SCHEDULER_PREPARATION_H
#define HX_SCHEDULER_PREPARATION_H

#include "scheduler/activity.h"

/* While a preparation is under way, the context stays open, and the activities that lack any method stay waiting. */
typedef struct {
    bool is_under_way;
    hx_method method;
    pthread_t thread;
    hx_task ended;
    hx_error error;
} hx_preparation;

bool hx_activity_lacks_methods(const hx_activity *activity);

/* Starts to compile one method that the activity lacks. The waiting activities are considered again, or refused, once
 * that has ended. */
hx_status hx_activity_start_preparing(const hx_activity *activity, hx_error *error);

#endif
