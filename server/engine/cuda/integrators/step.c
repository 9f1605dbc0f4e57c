#include "engine/cuda/integrators/step.h"

#include "engine/cuda/context/dispatch.h"
#include "engine/cuda/context/sort.h"
#include "engine/cuda/context/transfer.h"
#include "engine/cuda/forces/evaluation.h"
#include "engine/cuda/forces/sites.h"
#include "engine/cuda/integrators/barostat.h"
#include "engine/cuda/integrators/verlet.h"
#include "engine/cuda/methods/switching.h"
#include "engine/cuda/tuning/tuner.h"

#include <stdlib.h>
#include <string.h>

/* Steps within one sort period. */
typedef struct {
    bool sorts;
    int32_t steps;
    uint32_t volume_moves, switch_moves; /* a bit for each step */
} step_range;

/* A probe gets the terms along constraints in a pass of their own, and then the very sums that the step reads. */
static hx_status queue_step(const hx_batch *batch, bool probed, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    int32_t is_probe = false;
    if (probed) {
        HX_TRY(hx_batch_constrained_forces(batch, error));
        HX_LAUNCH(batch, read_forces, .blocks = 1, .arguments = {&is_probe});
    }
    HX_TRY(hx_batch_forces(batch, layout->first_stepped_pack, error));
    is_probe = true;
    HX_LAUNCH(batch, read_forces, .blocks = probed, .arguments = {&is_probe});
    HX_LAUNCH_IN_STEP(batch, integrate, .threads = layout->shake_threads + layout->water_threads + layout->lone_threads,
                      .overlaps = batch->overlap >= HX_OVERLAP_SHORT);
    HX_LAUNCH_IN_STEP(batch, integrate_constraint_blocks, .blocks = layout->constraint_block_count);
    HX_TRY(hx_batch_construct_sites(batch, false, error));
    HX_STAMP(batch, HX_PHASE_INTEGRATE);
    HX_STAMP(batch, HX_PHASES);
    return HX_OK;
}

/* If the batch has records, its last step is probed. */
static hx_status queue_step_range(hx_batch batch, step_range part, hx_error *error) {
    HX_STAMP(&batch, -1);
    if (part.sorts) {
        HX_TRY(hx_batch_sort(&batch, error));
        HX_STAMP(&batch, HX_PHASE_SORT);
    }
    if (batch.context->layout.system->velocity_force)
        return hx_verlet_queue(batch, part.steps, error);
    if (batch.local)
        HX_TRY(hx_batch_launch(&batch, &batch.local->mark_clusters,
                               (hx_shape){.threads = hx_round_up(batch.context->layout.system->atom_count, HX_CLUSTER)},
                               error));
    for (int32_t step = 0; step < part.steps; step++) {
        batch.launch.step_offset = step;
        batch.follows_step = step > 0 && !((part.volume_moves | part.switch_moves) >> step & 1);
        if (part.switch_moves >> step & 1)
            HX_TRY(hx_batch_switch_move(&batch, error));
        if (part.volume_moves >> step & 1) {
            HX_TRY(hx_batch_volume_move(&batch, error));
            HX_STAMP(&batch, HX_PHASE_BAROSTAT);
        }
        HX_TRY(queue_step(&batch, batch.launch.records && step == part.steps - 1, error));
    }
    HX_LAUNCH(&batch, count_steps, .blocks = 1, .arguments = {&part.steps});
    return HX_OK;
}

/* ---- Graphs ---- */

static hx_status capture(const hx_batch *batch, step_range part, CUgraphExec *executable, hx_error *error) {
    CUstream stream = batch->workspace->stream;
    CUgraph graph = NULL;
    HX_CUDA(hx_cu.cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    hx_status status = queue_step_range(*batch, part, error);
    const CUresult ended = hx_cu.cuStreamEndCapture(stream, &graph);
    if (status == HX_OK)
        status = hx_cuda_check(ended, "capturing steps", error);
    if (status == HX_OK)
        status = hx_cuda_check(
            hx_cu.cuGraphInstantiateWithFlags(executable, graph, CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY),
            "making a graph of steps", error);
    if (graph)
        hx_cu.cuGraphDestroy(graph);
    return status;
}

/* The cached graph of these launches; or else the least recently used entry, cleared for them. */
static hx_step_graph *find_graph(const hx_batch *batch, step_range part, bool *known) {
    hx_cuda_context *context = batch->context;
    hx_step_graph *stalest = context->graphs;
    for (hx_step_graph *graph = context->graphs; graph < context->graphs + HX_STEP_GRAPHS_KEPT; graph++) {
        *known = graph->workspace == batch->workspace && graph->batch_size == batch->size &&
                 graph->volume_moves == part.volume_moves && graph->switch_moves == part.switch_moves &&
                 hx_shapes_launch_alike(&graph->shapes, &context->shapes) &&
                 memcmp(&graph->launch, &batch->launch, sizeof graph->launch) == 0;
        if (*known)
            return graph;
        if (graph->last_used < stalest->last_used)
            stalest = graph;
    }
    if (stalest->executable)
        hx_cu.cuGraphExecDestroy(stalest->executable);
    *stalest = (hx_step_graph){.workspace = batch->workspace,
                               .batch_size = batch->size,
                               .volume_moves = part.volume_moves,
                               .switch_moves = part.switch_moves,
                               .shapes = context->shapes,
                               .launch = batch->launch};
    return stalest;
}

/* Making a graph costs more than launching its kernels once, so it waits until the same period comes again. */
static hx_status run_step_range(const hx_batch *batch, step_range part, hx_error *error) {
    hx_cuda_context *context = batch->context;
    if (part.steps < HX_SORT_PERIOD || context->layout.path == HX_STEP_PLAIN_LAUNCHES)
        return queue_step_range(*batch, part, error);
    bool known = false;
    hx_step_graph *graph = find_graph(batch, part, &known);
    graph->last_used = ++context->graph_clock;
    if (!known && context->layout.path != HX_STEP_GRAPHS && !(batch->launch.flags & HX_LAUNCH_PROFILED))
        return queue_step_range(*batch, part, error);
    if (!graph->executable)
        HX_TRY(capture(batch, part, &graph->executable, error));
    HX_CUDA(hx_cu.cuGraphLaunch(graph->executable, batch->workspace->stream));
    return HX_OK;
}

/* ---- Probes ---- */

typedef struct {
    int32_t atom_count, batch_size;
    size_t record_bytes;
    hx_step_probe *probes[HX_MAX_BATCH_SIZE];
} probe_note;

static void deliver_probes(const hx_staging_buffer *staging) {
    const probe_note *note = staging->note;
    for (int32_t batch_index = 0; batch_index < note->batch_size; batch_index++) {
        hx_step_probe *probe = note->probes[batch_index];
        const void *record = (const char *)staging->host + batch_index * note->record_bytes;
        hx_cuda_unpack_frame(record, note->atom_count, &probe->box, probe->positions, probe->forces);
    }
}

static hx_status attach_probes(hx_batch *batch, hx_step_probe *probes, hx_error *error) {
    const size_t bytes = hx_cuda_frame_bytes(batch->context);
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_batch_records(batch, bytes, sizeof(probe_note), &staging, error));
    memset(staging->host, 0, bytes * batch->size); /* for a resident replica that stops early */
    probe_note *note = staging->note;
    *note = (probe_note){batch->context->layout.system->atom_count, batch->size, bytes, {NULL}};
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++)
        note->probes[batch_index] = &probes[batch->items[batch_index]];
    staging->deliver = deliver_probes;
    return HX_OK;
}

/* ---- A whole call ---- */

/* The first step of the call from `first` on that begins with a move of a switch, or else `end`. */
static int32_t next_switch_move(const hx_batch *batch, const hx_step_call *call, int32_t first, int32_t end) {
    return call->scheduled ? hx_batch_next_switch_move(batch, call->scheduled, first, end) : end;
}

static uint32_t switch_moves_in(const hx_batch *batch, const hx_step_call *call, int32_t first, int32_t end) {
    uint32_t moves = 0;
    for (int32_t step = first; (step = next_switch_move(batch, call, step, end)) < end; step++)
        moves |= (uint32_t)1 << (step - first);
    return moves;
}

/* One launch takes all the steps, unless switches move in between. The batches then take turns. */
static hx_status step_resident(const hx_batches *all, void *argument, hx_error *error) {
    const hx_step_call *call = argument;
    for (int32_t first = 0, end = 0; first < call->steps; first = end) {
        end = call->steps;
        for (const hx_batch *batch = all->batches; batch < all->batches + all->count; batch++)
            end = next_switch_move(batch, call, first + 1, end);
        for (hx_batch *batch = all->batches; batch < all->batches + all->count; batch++) {
            batch->launch.flags = call->profiled ? HX_LAUNCH_PROFILED : 0;
            HX_STAMP(batch, -1);
            if (switch_moves_in(batch, call, first, first + 1))
                HX_TRY(hx_batch_switch_move(batch, error));
            if (call->probes && end == call->steps)
                HX_TRY(attach_probes(batch, call->probes, error));
            HX_LAUNCH(batch, step_resident, .blocks = 1, .arguments = {&(int32_t){end - first}});
            HX_STAMP(batch, HX_PHASE_SINGLE_LAUNCH);
        }
    }
    return HX_OK;
}

/* The batches take turns, a period each, so that every stream has work from the start. */
static hx_status step_in_periods(const hx_batches *all, void *argument, hx_error *error) {
    const hx_step_call *call = argument;
    const int frequency = call->local ? 0 : all->batches[0].context->layout.barostat_frequency;
    for (int64_t period = 0; period <= call->steps / HX_SORT_PERIOD + 1; period++) {
        for (hx_batch *batch = all->batches; batch < all->batches + all->count; batch++) {
            const int64_t period_start = (batch->phase / HX_SORT_PERIOD + period) * HX_SORT_PERIOD;
            const int64_t first = period == 0 ? batch->phase : period_start, last = batch->phase + call->steps;
            const int64_t end = period_start + HX_SORT_PERIOD < last ? period_start + HX_SORT_PERIOD : last;
            if (first >= end)
                continue;
            step_range part = {.sorts = first == period_start, .steps = (int32_t)(end - first)};
            for (int32_t step = 0; step < part.steps && frequency > 0; step++)
                part.volume_moves |= (uint32_t)((first + step) % frequency == 0) << step;
            part.switch_moves =
                switch_moves_in(batch, call, (int32_t)(first - batch->phase), (int32_t)(end - batch->phase));
            if (call->probes && end == last)
                HX_TRY(attach_probes(batch, call->probes, error));
            batch->launch.flags = call->profiled ? HX_LAUNCH_PROFILED : call->local ? HX_LAUNCH_LOCAL : 0;
            if (batch->context->layout.prolate && !call->local)
                batch->launch.flags |= HX_LAUNCH_PROLATE;
            batch->local = call->local;
            const bool is_plain = !call->profiled && !batch->launch.records;
            batch->overlap = is_plain ? batch->context->shapes.overlap : HX_OVERLAP_NONE;
            HX_TRY(run_step_range(batch, part, error));
        }
    }
    return HX_OK;
}

/* The period, in steps, with which the pattern of sorts and volume moves repeats. */
static int64_t cycle_of(const hx_layout *layout, bool is_local) {
    const int64_t frequency = is_local ? 1 : hx_most(layout->barostat_frequency, 1);
    int64_t cycle = frequency;
    while (cycle % HX_SORT_PERIOD != 0)
        cycle += frequency;
    return layout->resident && !is_local ? 1 : cycle;
}

#ifdef HREX_TEST_HOOKS
/* Lets a test poison the process: stepping a replica whose seed is HREX_TEST_POISON_SEED makes an illegal access. */
static hx_status poison_if_asked(hx_cuda_context *context, const hx_replica_id *replicas, int32_t count,
                                 hx_error *error) {
    const char *seed = getenv("HREX_TEST_POISON_SEED");
    for (int32_t i = 0; seed && i < count; i++) {
        hx_batch batch = hx_plain_batch(context, replicas + i, 1);
        batch.launch.replicas[0] = 0;
        HX_LAUNCH(&batch, count_steps, .blocks = context->replicas[replicas[i]].seed == strtoull(seed, NULL, 10),
                  .arguments = {&count});
    }
    return HX_OK;
}
#endif

static hx_status queue_call(hx_cuda_context *context, const hx_replica_id *replicas, hx_step_call call,
                            hx_tuned_call tuned, hx_error *error) {
    const int32_t count = tuned.replicas;
    if (tuned.steps == 0)
        return HX_OK;
    int64_t *phases = calloc(count, sizeof *phases);
    if (!phases)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a batch");
    const int64_t cycle = cycle_of(&context->layout, call.local);
    for (int32_t i = 0; i < count; i++) {
        phases[i] = context->replicas[replicas[i]].step % cycle;
        if (context->replicas[replicas[i]].schedule)
            call.scheduled = replicas;
    }

    call.steps = tuned.steps;
    hx_status status = hx_tuner_begin(context, tuned, error);
    if (status == HX_OK)
        status =
            hx_with_batches(context, replicas, phases, count, call.profiled,
                            context->layout.resident && !call.local ? step_resident : step_in_periods, &call, error);
    hx_tuner_end(context, status == HX_OK);
    free(phases);
    for (int32_t i = 0; i < count && status == HX_OK; i++) {
        hx_cuda_replica *replica = &context->replicas[replicas[i]];
        replica->step += call.steps;
        if (replica->schedule)
            hx_cuda_follow_schedule(replica);
    }
    return status;
}

static bool are_in_one_phase(const hx_cuda_context *context, const hx_replica_id *replicas, int32_t count) {
    const int64_t cycle = cycle_of(&context->layout, false);
    for (int32_t i = 1; i < count; i++)
        if ((context->replicas[replicas[i]].step - context->replicas[replicas[0]].step) % cycle != 0)
            return false;
    return true;
}

/* Of `steps` steps from `first` on, how many at the end have neither a sort nor a volume move. */
static int32_t plain_steps_at_end(const hx_layout *layout, int64_t first, int32_t steps) {
    const int64_t last = first + steps - 1, frequency = layout->barostat_frequency;
    const int32_t since_sort = (int32_t)(last % HX_SORT_PERIOD);
    return hx_least(steps, frequency > 0 ? hx_least(since_sort, (int32_t)(last % frequency)) : since_sort);
}

hx_status hx_cuda_queue_steps(hx_cuda_context *context, const hx_replica_id *replicas, int32_t count, hx_step_call call,
                              hx_error *error) {
    if (count == 0 || call.steps == 0)
        return HX_OK;
#ifdef HREX_TEST_HOOKS
    HX_TRY(poison_if_asked(context, replicas, count, error));
#endif
    const bool is_ordinary =
        !call.probes && !call.profiled && !call.local && are_in_one_phase(context, replicas, count);
    if (call.steps >= HX_SORT_PERIOD || !is_ordinary) {
        const bool is_whole = is_ordinary && call.steps % HX_SORT_PERIOD == 0;
        return queue_call(context, replicas, call, (hx_tuned_call){count, call.steps, HX_TIMING_PERIODS, is_whole},
                          error);
    }
    /* A short call's overhead would distort the time of a few steps, so its plain steps are timed only if they are at
     * least half of it. */
    const int32_t plain = plain_steps_at_end(&context->layout, context->replicas[replicas[0]].step, call.steps);
    const int32_t timed = hx_tuner_is_searching(context, count, HX_TIMING_PIECE) && 2 * plain >= call.steps ? plain : 0;
    HX_TRY(
        queue_call(context, replicas, call, (hx_tuned_call){count, call.steps - timed, HX_TIMING_PIECE, false}, error));
    return queue_call(context, replicas, call, (hx_tuned_call){count, timed, HX_TIMING_PIECE, true}, error);
}

hx_status hx_cuda_step(hx_context *base, const hx_replica_id *replicas, int32_t count, int32_t steps,
                       hx_step_probe *probes, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    return hx_cuda_queue_steps(context, replicas, count, (hx_step_call){.steps = steps, .probes = probes}, error);
}
