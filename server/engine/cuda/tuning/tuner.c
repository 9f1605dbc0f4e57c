#include "engine/cuda/tuning/tuner.h"

#include "engine/cuda/context/workspace.h"
#include "engine/cuda/driver/compiler_files.h"
#include "engine/cuda/tuning/tunable.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    REPLICA_SIZES = 24, /* two to each doubling of the replicas */
    SIZES = REPLICA_SIZES * HX_TIMING_KINDS,
    SAMPLES = 3,     /* calls timed in a trial, after one that makes its graphs */
    STEADY_CALLS = 3 /* of one size, with the card to themselves, before a trial starts */
};

/* On an H100, a call with fewer atoms than this waits on its chain of short kernels. */
enum { LATENCY_BOUND_ATOMS = 40000 };

/* The trial under way. Each kind of call has its own: a slow trial makes the scheduler cut its next calls into pieces,
 * and if those ended it, it would start again for ever. */
typedef struct {
    int size, steady_calls;
    int calls; /* queued so far */
    CUevent starts[SAMPLES], ends[SAMPLES];
    double work[SAMPLES]; /* replica-steps */
} trial;

struct hx_tuner {
    bool is_fixed; /* by the environment, or as there is nothing to choose */
    bool guesses_overlap;
    hx_shapes usual;
    char key[HX_KERNELS_HASH_BYTES];
    hx_shapes found[SIZES]; /* `streams` is 0 until the search for that size ends */
    hx_shape_search searches[SIZES];
    trial trials[HX_TIMING_KINDS];
    trial *timing; /* that has the present call timed, or NULL */
};

static int32_t clamp(int32_t value, int32_t least, int32_t most) {
    return hx_most(least, hx_least(value, most));
}

static bool can_overlap(const hx_cuda_context *context) {
    return context->device->graphs_can_overlap && context->layout.sorted;
}

static hx_shapes within_bounds(const hx_cuda_context *context, hx_shapes shapes) {
    return (hx_shapes){clamp(shapes.streams, 1, HX_WORKSPACES), clamp(shapes.batch_size, 1, HX_MAX_BATCH_SIZE),
                       can_overlap(context) ? clamp(shapes.overlap, HX_OVERLAP_NONE, HX_OVERLAP_ALL) : HX_OVERLAP_NONE,
                       shapes.forks != 0, shapes.slim_pairs != 0};
}

/* ---- The cache ---- */

static void print_tag(const hx_layout *layout, const void *tag, FILE *out) {
    (void)layout;
    fprintf(out, "shapes for %s", (const char *)tag);
}

/* A System's constants hold all its sizes, and the snapshot's tag names the build and the card. */
static hx_status fetch_found(const hx_cuda_context *context, struct hx_tuner *tuner, hx_error *error) {
    const char *directory = context->device->cache_directory;
    if (!directory)
        return HX_OK;
    char *text = NULL;
    HX_TRY(hx_source_print_with(&context->layout, print_tag, context->snapshot_tag, &text, error));
    const XXH128_hash_t hash = XXH3_128bits(text, strlen(text));
    free(text);
    snprintf(tuner->key, sizeof tuner->key, "%016llx%016llx", (unsigned long long)hash.high64,
             (unsigned long long)hash.low64);
    hx_cubin entry = {0};
    if (hx_cubin_fetch(directory, tuner->key, &entry) && entry.size == sizeof tuner->found)
        memcpy(tuner->found, entry.bytes, entry.size);
    free(entry.bytes);
    return HX_OK;
}

static void store_found(const hx_cuda_context *context, struct hx_tuner *tuner) {
    if (context->device->cache_directory)
        hx_cubin_store(context->device->cache_directory, tuner->key,
                       &(hx_cubin){(char *)tuner->found, sizeof tuner->found, false});
}

static hx_status count_resident_threads(const hx_kernel *kernel, int *threads, hx_error *error) {
    int blocks = 0;
    if (kernel->function)
        HX_CUDA(hx_cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel->function, kernel->threads, 0));
    *threads = blocks * kernel->threads;
    return HX_OK;
}

/* Where shared memory limits the pair kernel, as on most cards but the largest, smaller blocks leave less of it idle.
 */
static hx_status slim_pairs_fit_better(const hx_cuda_context *context, bool *better, hx_error *error) {
    const hx_split_kernels *kernels =
        context->layout.prolate ? &context->program.prolate_split : &context->program.own_split;
    int usual = 0, slim = 0;
    HX_TRY(count_resident_threads(&kernels->pair_forces, &usual, error));
    HX_TRY(count_resident_threads(&kernels->slim_pair_forces, &slim, error));
    *better = slim > usual;
    return HX_OK;
}

hx_status hx_tuner_open(hx_cuda_context *context, hx_error *error) {
    struct hx_tuner *tuner = context->tuner = calloc(1, sizeof *tuner);
    if (!tuner)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for a context");
    bool slim_pairs = false;
    HX_TRY(slim_pairs_fit_better(context, &slim_pairs, error));
    const hx_shapes usual = {hx_tunable("STREAMS", 2), hx_tunable("LANES", HX_MAX_BATCH_SIZE),
                             hx_tunable("OVERLAP", -1), hx_tunable("BRANCHES", true),
                             hx_tunable("SLIM_PAIRS", slim_pairs)};
    context->shapes = tuner->usual = within_bounds(context, usual);
    tuner->guesses_overlap = usual.overlap < 0;
    tuner->is_fixed = !hx_tunable("SEARCH", true) || context->layout.resident;
    if (tuner->is_fixed)
        return HX_OK;
    for (trial *each = tuner->trials; each < tuner->trials + HX_TIMING_KINDS; each++) {
        for (int sample = 0; sample < SAMPLES; sample++) {
            HX_CUDA(hx_cu.cuEventCreate(&each->starts[sample], CU_EVENT_DEFAULT));
            HX_CUDA(hx_cu.cuEventCreate(&each->ends[sample], CU_EVENT_DEFAULT));
        }
    }
    return fetch_found(context, tuner, error);
}

void hx_tuner_close(struct hx_tuner *tuner) {
    for (int kind = 0; tuner && kind < HX_TIMING_KINDS; kind++) {
        const trial *each = &tuner->trials[kind];
        for (int sample = 0; sample < SAMPLES; sample++) {
            if (each->starts[sample])
                hx_cu.cuEventDestroy(each->starts[sample]);
            if (each->ends[sample])
                hx_cu.cuEventDestroy(each->ends[sample]);
        }
    }
    free(tuner);
}

/* ---- Trials ---- */

static int size_of(int32_t replicas, hx_timing_kind kind) {
    return (int)kind * REPLICA_SIZES + hx_least((int)lround(2 * log2(replicas)), REPLICA_SIZES - 1);
}

bool hx_tuner_is_searching(const hx_cuda_context *context, int32_t replicas, hx_timing_kind kind) {
    return !context->tuner->is_fixed && context->tuner->found[size_of(replicas, kind)].streams == 0;
}

static hx_shapes guess(const hx_cuda_context *context, int32_t replicas) {
    hx_shapes shapes = context->tuner->usual;
    if (context->tuner->guesses_overlap &&
        (int64_t)replicas * context->layout.system->atom_count <= LATENCY_BOUND_ATOMS)
        shapes.overlap = HX_OVERLAP_SHORT;
    return within_bounds(context, shapes);
}

static hx_shape_search *search_for(hx_cuda_context *context, int size, int32_t replicas) {
    const hx_layout *layout = &context->layout;
    hx_shape_search *search = &context->tuner->searches[size];
    if (search->problem.replicas == 0) {
        const hx_shape_problem problem = {replicas,       !layout->listed,
                                          layout->sorted, layout->cluster_pairs && !layout->pair_forces_in_gb,
                                          layout->pme,    can_overlap(context)};
        const hx_shapes usual = guess(context, replicas);
        *search = hx_shape_search_begin(&problem, &usual);
    }
    return search;
}

/* Other groupings spread the scratch memory over more workspaces, and a search must not be why a step fails. */
static hx_status has_room(const hx_cuda_context *context, int32_t replicas, bool *room, hx_error *error) {
    size_t available = 0, total = 0;
    HX_CUDA(hx_cu.cuMemGetInfo(&available, &total));
    *room = available >
            total / 16 + 2 * (size_t)hx_least(replicas, 2 * HX_MAX_BATCH_SIZE) * hx_workspace_replica_bytes(context);
    return HX_OK;
}

/* Does nothing until the card has finished the trial's calls. It takes the least time, which other work disturbed
 * least. */
static hx_status finish_trial(hx_cuda_context *context, trial *own, hx_shape_search *search, hx_error *error) {
    struct hx_tuner *tuner = context->tuner;
    const CUresult state = hx_cu.cuEventQuery(own->ends[SAMPLES - 1]);
    if (state == CUDA_ERROR_NOT_READY)
        return HX_OK;
    HX_CUDA(state);
    double least = INFINITY;
    for (int sample = 0; sample < SAMPLES; sample++) {
        float milliseconds = 0;
        HX_CUDA(hx_cu.cuEventElapsedTime(&milliseconds, own->starts[sample], own->ends[sample]));
        least = fmin(least, 1e3 * milliseconds / own->work[sample]);
    }
    const hx_shapes *tried = &search->trial;
    if (hx_tunable("VERBOSE", false))
        fprintf(stderr, "%d replicas, %d streams, batches of %d, overlap %d, forks %d, slim pairs %d: %.3f us\n",
                search->problem.replicas, tried->streams, tried->batch_size, tried->overlap, tried->forks,
                tried->slim_pairs, least);
    hx_shape_search_record(search, least);
    own->calls = 0;
    if (!search->done)
        return HX_OK;
    tuner->found[own->size] = search->best;
    store_found(context, tuner);
    for (int w = 0; w < HX_WORKSPACES; w++)
        HX_TRY(hx_workspace_release(&context->workspaces[w], error));
    return HX_OK;
}

hx_status hx_tuner_begin(hx_cuda_context *context, hx_tuned_call call, hx_error *error) {
    const int32_t replicas = call.replicas;
    struct hx_tuner *tuner = context->tuner;
    const bool is_alone = atomic_exchange(&context->device->last_stepped, context) == context;
    context->shapes = guess(context, replicas);
    if (tuner->is_fixed)
        return HX_OK;
    for (int kind = 0; !is_alone && kind < HX_TIMING_KINDS; kind++)
        tuner->trials[kind].steady_calls = tuner->trials[kind].calls = 0;
    trial *own = &tuner->trials[call.kind];
    const int size = size_of(replicas, call.kind);
    if (size != own->size)
        own->steady_calls = own->calls = 0;
    own->size = size;
    hx_shape_search *search = search_for(context, size, replicas);
    if (own->calls > SAMPLES)
        HX_TRY(finish_trial(context, own, search, error));
    context->shapes = tuner->found[size].streams > 0 ? within_bounds(context, tuner->found[size]) : search->best;
    if (tuner->found[size].streams > 0 || !call.can_be_timed || own->calls > SAMPLES)
        return HX_OK;

    bool may_start = ++own->steady_calls > STEADY_CALLS;
    if (may_start && own->calls == 0)
        HX_TRY(has_room(context, replicas, &may_start, error));
    if (!may_start)
        return HX_OK;
    context->shapes = search->trial;
    const int sample = own->calls++ - 1;
    if (sample >= 0) {
        tuner->timing = own;
        own->work[sample] = (double)replicas * call.steps;
        HX_CUDA(hx_cu.cuEventRecord(own->starts[sample], context->queue.stream));
    }
    return HX_OK;
}

void hx_tuner_end(hx_cuda_context *context, bool is_queued) {
    struct hx_tuner *tuner = context->tuner;
    trial *timed = tuner->timing;
    if (timed &&
        (!is_queued || hx_cu.cuEventRecord(timed->ends[timed->calls - 2], context->queue.stream) != CUDA_SUCCESS))
        timed->calls = 0;
    tuner->timing = NULL;
    context->shapes = tuner->usual;
}
