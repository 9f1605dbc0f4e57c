#include "replicas/frame_batch.h"

#include "scheduler/activity_cost.h"

#include <math.h>
#include <sys/param.h>
#include <xxhash.h>

static hx_frame_batch *batch_of(hx_activity *activity) {
    return HX_CONTAINER(activity, hx_frame_batch, activity);
}

size_t hx_frame_batch_gradient_bytes(const hx_frame_batch *batch) {
    return hx_vectors_bytes(batch->replica_set->loaded->system->atom_count, batch->call.single_gradients);
}

static size_t du_dp_count(const hx_frames_call *call) {
    return call->du_dp ? hx_derivatives_width(call->derivatives) : 0;
}

static bool has_derivatives(const hx_frames_call *call) {
    return call->gradients || call->du_dp;
}

/* The unit of work is a group: a pair, or with energies alone a few in a row that share their frame, and so most of
 * their cost. */
static int32_t end_of_group(const hx_frames_call *call, int32_t first) {
    enum { LARGEST_GROUP = 16 };
    const int32_t last = MIN(call->count, first + (has_derivatives(call) ? 1 : LARGEST_GROUP));
    int32_t end = first + 1;
    while (end < last && call->pairs[end].frame == call->pairs[first].frame)
        end++;
    return end;
}

static void weigh_frame(hx_frame_batch *batch, int32_t frame) {
    const hx_frames_call *call = &batch->call;
    const size_t frame_bytes = hx_vectors_bytes(batch->replica_set->loaded->system->atom_count, call->single_positions);
    const hx_coordinates_view view = {(const char *)call->positions + (size_t)frame * frame_bytes,
                                      call->single_positions, call->boxes[call->one_box ? 0 : frame]};
    hx_resident_weigh_frame(batch->replica_set->resident, &view, &batch->activity.cost);
}

void hx_frame_batch_count_groups(hx_frame_batch *batch) {
    const hx_frames_call *call = &batch->call;
    hx_workload *workload = &batch->activity.workload;
    for (int32_t pair = 0, end; pair < call->count; pair = end) {
        end = end_of_group(call, pair);
        batch->groups_left++;
        workload->row_states = MAX(workload->row_states, end - pair);
        if (pair == 0 || call->pairs[pair].frame != call->pairs[pair - 1].frame)
            weigh_frame(batch, call->pairs[pair].frame);
    }
}

/* The engine may take scratch for each pair of a call, so where less was reserved, the unit is a pair. */
static bool is_cramped(const hx_frame_batch *batch) {
    const hx_activity *activity = &batch->activity;
    return activity->new_replicas < MIN(activity->frames, hx_context_frames_at_once(activity->context));
}

static hx_status next(hx_activity *activity, hx_run_work *work, hx_error *error) {
    hx_frame_batch *batch = batch_of(activity);
    if (batch->queued < batch->call.count) {
        if (hx_activity_must_stop(activity) || batch->replica_set->withdrawn)
            return hx_fail(error, HX_CANCELLED,
                           batch->replica_set->withdrawn ? "the ladder was freed meanwhile" : "the server is stopping");
        *work = (hx_run_work){.kind = HX_WORK_REQUEST, .amount = batch->groups_left, .replica_count = 1};
        if (is_cramped(batch))
            work->amount = MIN(activity->new_replicas, batch->call.count - batch->queued);
        return HX_OK;
    }
    *work = (hx_run_work){.kind = batch->is_awaited ? HX_WORK_END : HX_WORK_WAIT};
    if (batch->is_awaited)
        return HX_OK;
    batch->is_awaited = true;
    return hx_context_mark(activity->context, &work->mark, error);
}

static hx_status queue(hx_activity *const *members, int count, int32_t amount, hx_error *error) {
    (void)count;
    hx_frame_batch *batch = batch_of(members[0]);
    const size_t first = (size_t)batch->queued;
    const bool by_pairs = is_cramped(batch);
    for (int32_t unit = 0; unit < amount; unit++)
        batch->queued = by_pairs ? batch->queued + 1 : end_of_group(&batch->call, batch->queued);
    batch->groups_left -= amount;

    hx_frames_call slice = batch->call;
    slice.states = batch->replica_set->state_ids;
    slice.pairs += first;
    slice.count = batch->queued - (int32_t)first;
    slice.energies += first;
    if (slice.gradients)
        slice.gradients = (char *)slice.gradients + first * hx_frame_batch_gradient_bytes(batch);
    if (slice.du_dp)
        slice.du_dp += first * du_dp_count(&slice);
    return hx_context_evaluate_frames(members[0]->context, &slice, error);
}

static uint64_t settings_of(const hx_frame_batch *batch) {
    const hx_frames_call *call = &batch->call;
    const double group_size = (double)call->count / batch->groups_left;
    const double costs[] = {call->gradients != NULL, (double)du_dp_count(call), round(log2(group_size))};
    return XXH3_64bits(costs, sizeof costs);
}

void hx_frame_batch_submit(hx_frame_batch *batch, void (*done)(hx_task *)) {
    static const hx_activity_type type = {.next = next, .queue = queue};
    hx_activity *activity = &batch->activity;
    activity->task.done = done;
    activity->type = &type;
    activity->frames = batch->call.count;
    activity->methods = batch->call.du_dp ? HX_METHOD_BIT(HX_METHOD_DERIVATIVES) : 0;
    activity->settings = settings_of(batch);
    hx_replica_set_submit(batch->replica_set, activity);
}
