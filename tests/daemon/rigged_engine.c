/* Wraps the CPU engine, at link time, so that the daemon's scheduling and recovery can be tested without a card.
 *
 *   HREX_TEST_STEP_MICROSECONDS  a step seems to take this long, for any number of replicas; contexts overlap
 *   HREX_TEST_POISON_SEED        stepping a replica with this seed makes all later marks fail as HX_DEVICE_FAILED
 *   HREX_TEST_HANG_SEED          stepping a replica with this seed never ends
 *   HREX_TEST_BLOCK_SEED         a call that steps a replica with this seed never returns
 *   HREX_TEST_GREEDY_SEED        a call that steps a replica with this seed is HX_OUT_OF_MEMORY
 *   HREX_TEST_COMPILER_GATE      a file: preparing a method waits until it is there, and fails unless it is empty
 *   HREX_TEST_PARSER_GATE        a file: while it is there, parsing a System that has the word "gated" waits
 *   HREX_TEST_TRACE              a file that gets a line for each call that steps, fills a matrix or evaluates frames
 *
 * A pair of a frame and a state seems to take as long as a step. */
#include "base/clock.h"
#include "engine/frames.h"
#include "engine/matrix.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_CONTEXTS = 256, MOST_REPLICAS = 1024, STEP_QUANTUM = 8 };

typedef struct {
    const hx_context *context;
    double busy_until;
    uint64_t seeds[MOST_REPLICAS];
    int64_t steps[MOST_REPLICAS]; /* since it was added */
} timeline;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static timeline timelines[MOST_CONTEXTS];
static _Atomic double poisoned_from = INFINITY;

hx_context_info __real_hx_context_describe(const hx_context *);
hx_status __real_hx_context_add_replica(hx_context *, hx_state_id, const hx_dynamics *, hx_replica_id *, hx_error *);
hx_status __real_hx_context_step(hx_context *, const hx_replica_id *, int32_t, int32_t, hx_step_probe *, hx_error *);
hx_status __real_hx_context_energy_rows(hx_context *, const hx_energy_row *, int32_t, hx_error *);
hx_status __real_hx_context_evaluate_frames(hx_context *, const hx_frames_call *, hx_error *);
hx_status __real_hx_system_parse(const char *, size_t, const hx_model_limits *, hx_system **, hx_error *);

static double setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : NAN;
}

static timeline *timeline_of(const hx_context *context) {
    pthread_mutex_lock(&mutex);
    timeline *line = timelines;
    while (line->context && line->context != context)
        if (++line == timelines + MOST_CONTEXTS)
            abort();
    line->context = context;
    pthread_mutex_unlock(&mutex);
    return line;
}

/* The last columns are how long the context had stood idle, and whether the replicas are in phase. */
static void trace(const char *call, int32_t replicas, int32_t amount, double idle_seconds, bool in_phase) {
    const char *path = getenv("HREX_TEST_TRACE");
    const int file = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file >= 0) {
        dprintf(file, "%s %d %d %g %d\n", call, replicas, amount, idle_seconds, in_phase);
        close(file);
    }
}

hx_context_info __wrap_hx_context_describe(const hx_context *context) {
    hx_context_info info = __real_hx_context_describe(context);
    info.step_quantum = STEP_QUANTUM;
    return info;
}

hx_status __wrap_hx_context_add_replica(hx_context *context, hx_state_id state, const hx_dynamics *dynamics,
                                        hx_replica_id *id, hx_error *error) {
    HX_TRY(__real_hx_context_add_replica(context, state, dynamics, id, error));
    timeline_of(context)->seeds[*id % MOST_REPLICAS] = dynamics->seed;
    timeline_of(context)->steps[*id % MOST_REPLICAS] = 0;
    return HX_OK;
}

hx_status __wrap_hx_context_step(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                                 hx_step_probe *probes, hx_error *error) {
    timeline *line = timeline_of(context);
    const double now = hx_now();
    const double start = fmax(now, line->busy_until);
    bool in_phase = true;
    for (int32_t i = 0; i < count; i++) {
        line->steps[replicas[i] % MOST_REPLICAS] += steps;
        in_phase &=
            (line->steps[replicas[i] % MOST_REPLICAS] - line->steps[replicas[0] % MOST_REPLICAS]) % STEP_QUANTUM == 0;
    }
    trace("step", count, steps, start - line->busy_until, in_phase);
    line->busy_until = start + 1e-6 * steps * fmax(0, setting("HREX_TEST_STEP_MICROSECONDS"));
    for (int32_t i = 0; i < count; i++) {
        const double seed = (double)line->seeds[replicas[i] % MOST_REPLICAS];
        if (seed == setting("HREX_TEST_POISON_SEED"))
            poisoned_from = fmin(poisoned_from, start);
        if (seed == setting("HREX_TEST_GREEDY_SEED"))
            return hx_fail(error, HX_OUT_OF_MEMORY, "the device is out of memory, on purpose");
        while (seed == setting("HREX_TEST_BLOCK_SEED"))
            pause();
        if (seed == setting("HREX_TEST_HANG_SEED"))
            line->busy_until += 1e6;
    }
    return __real_hx_context_step(context, replicas, count, steps, probes, error);
}

/* The pairs of a replica's step n take n microseconds. */
hx_status __wrap_hx_context_profile(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                                    hx_profile *profile, hx_error *error) {
    const double first = (double)timeline_of(context)->steps[replicas[0] % MOST_REPLICAS];
    *profile = (hx_profile){.microseconds[HX_PHASE_PAIRS] = first + (steps - 1) / 2.0, .pairs_inside = first + steps};
    return __wrap_hx_context_step(context, replicas, count, steps, NULL, error);
}

hx_status __wrap_hx_context_energy_rows(hx_context *context, const hx_energy_row *rows, int32_t count,
                                        hx_error *error) {
    trace("matrix", count, rows[0].state_count, 0, true);
    return __real_hx_context_energy_rows(context, rows, count, error);
}

hx_status __wrap_hx_context_evaluate_frames(hx_context *context, const hx_frames_call *call, hx_error *error) {
    timeline *line = timeline_of(context);
    const double start = fmax(hx_now(), line->busy_until);
    trace("frames", 0, call->count, start - line->busy_until, true);
    line->busy_until = start + 1e-6 * call->count * fmax(0, setting("HREX_TEST_STEP_MICROSECONDS"));
    return __real_hx_context_evaluate_frames(context, call, error);
}

hx_status __wrap_hx_context_prepare(hx_context *context, hx_method method, hx_error *error) {
    (void)context;
    const char *gate = getenv("HREX_TEST_COMPILER_GATE");
    struct stat file = {0};
    trace("prepare", 0, method, 0, true);
    while (gate && stat(gate, &file) != 0)
        usleep(1000);
    return file.st_size == 0 ? HX_OK : hx_fail(error, HX_UNSUPPORTED, "the compiler failed, on purpose");
}

hx_status __wrap_hx_system_parse(const char *xml, size_t size, const hx_model_limits *limits, hx_system **system,
                                 hx_error *error) {
    const char *gate = getenv("HREX_TEST_PARSER_GATE");
    if (gate && memmem(xml, size, "gated", strlen("gated"))) {
        trace("parse", 0, 0, 0, true);
        while (access(gate, F_OK) == 0)
            usleep(1000);
    }
    return __real_hx_system_parse(xml, size, limits, system, error);
}

/* A mark is the time at which it is reached, in nanoseconds. */
hx_status __wrap_hx_context_mark(hx_context *context, hx_mark *mark, hx_error *error) {
    (void)error;
    *mark = (hx_mark)(1e9 * fmax(hx_now(), timeline_of(context)->busy_until));
    return HX_OK;
}

hx_status __wrap_hx_context_poll(hx_context *context, hx_mark mark, bool *reached, hx_error *error) {
    (void)context;
    const double now = hx_now();
    *reached = 1e9 * now >= (double)mark;
    return now >= poisoned_from ? hx_fail(error, HX_DEVICE_FAILED, "an illegal address, on purpose") : HX_OK;
}

hx_status __wrap_hx_context_finish(hx_context *context, hx_error *error) {
    hx_mark mark = 0;
    HX_TRY(__wrap_hx_context_mark(context, &mark, error));
    for (bool reached = false; !reached; usleep(100))
        HX_TRY(__wrap_hx_context_poll(context, mark, &reached, error));
    return HX_OK;
}
