/* Batch evaluation. Each run of pairs is one item for the pool, and its frame lies in a worker's scratch. */
#include "engine/cpu/context.h"
#include "engine/cpu/du_dp.h"
#include "engine/cpu/sites.h"

#include <float.h>
#include <string.h>

/* In kJ/mol. The GPU's sums end here, and a clash should read the same on both engines. */
static const double CLASH_ENERGY = 0x1p44;

typedef struct {
    hx_cpu_context *context;
    const hx_frames_call *call;
    int32_t run_count;
    int32_t *run_starts;     /* and one past the last */
    const hx_state **states; /* by pair */
    int seat_count;
    hx_cpu_du_dp **du_dp; /* by seat */
} batch_work;

/* False if the frame is not finite. */
static bool load_frame(const hx_frames_call *call, int32_t frame, hx_cpu_worker *worker) {
    const int32_t atom_count = worker->system->atom_count;
    const size_t bytes = hx_vectors_bytes(atom_count, call->single_positions);
    const char *from = (const char *)call->positions + frame * bytes;
    real3 *positions = worker->trial_positions;
    if (!call->single_positions)
        memcpy(positions, from, bytes);
    bool finite = true;
    for (int32_t atom = 0; atom < atom_count; atom++) {
        if (call->single_positions) {
            float x[3];
            memcpy(x, from + atom * sizeof x, sizeof x);
            positions[atom] = hx_real3(x[0], x[1], x[2]);
        }
        finite &= isfinite(positions[atom].x) && isfinite(positions[atom].y) && isfinite(positions[atom].z);
    }
    hx_cpu_place_sites(worker->system, positions);
    return finite;
}

static void store_gradients(const hx_frames_call *call, int32_t pair, const hx_cpu_worker *worker) {
    const int32_t atom_count = worker->system->atom_count;
    char *to = (char *)call->gradients + pair * hx_vectors_bytes(atom_count, call->single_gradients);
    for (int32_t atom = 0; atom < atom_count; atom++) {
        double wide[3] = {-worker->forces[atom].x, -worker->forces[atom].y, -worker->forces[atom].z};
        float narrow[3];
        for (int k = 0; k < 3; k++) {
            wide[k] = isfinite(wide[k]) ? wide[k] : NAN;
            narrow[k] = fabs(wide[k]) <= FLT_MAX ? (float)wide[k] : NAN;
        }
        if (call->single_gradients)
            memcpy(to + atom * sizeof narrow, narrow, sizeof narrow);
        else
            memcpy(to + atom * sizeof wide, wide, sizeof wide);
    }
}

static void give_up(const hx_frames_call *call, int32_t pair, hx_cpu_worker *worker) {
    if (call->energies)
        call->energies[pair] = INFINITY;
    for (int32_t atom = 0; call->gradients && atom < worker->system->atom_count; atom++)
        worker->forces[atom] = hx_real3(NAN, NAN, NAN);
    if (call->gradients)
        store_gradients(call, pair, worker);
    for (size_t i = 0; call->du_dp && i < call->derivatives->width; i++)
        call->du_dp[pair * call->derivatives->width + i] = NAN;
}

static void evaluate_run(void *argument, int32_t run, int seat) {
    const batch_work *work = argument;
    const hx_frames_call *call = work->call;
    const int32_t first = work->run_starts[run], end = work->run_starts[run + 1];
    hx_cpu_worker *worker = &work->context->workers[seat];
    const hx_box *box = hx_frames_box(call, call->pairs[first].frame);
    const real3 *positions = worker->trial_positions;
    if (!load_frame(call, call->pairs[first].frame, worker)) {
        for (int32_t pair = first; pair < end; pair++)
            give_up(call, pair, worker);
        return;
    }
    if (call->energies)
        hx_cpu_forces_energies(worker->potential, positions, box, work->states + first, end - first,
                               call->energies + first);
    for (int32_t pair = first; call->energies && pair < end; pair++)
        if (fabs(call->energies[pair]) >= CLASH_ENERGY)
            call->energies[pair] = INFINITY;
    if (call->gradients) {
        hx_cpu_forces_evaluate(worker->potential, positions, box, work->states[first], worker->forces, NULL);
        store_gradients(call, first, worker);
    }
    if (call->du_dp)
        hx_cpu_du_dp_evaluate(work->du_dp[seat], positions, box, call->pairs[first].set,
                              call->du_dp + first * call->derivatives->width);
}

static void plan_work(hx_build *build, void *argument) {
    batch_work *work = argument;
    const hx_frames_call *call = work->call;
    const int threads = work->context->device->thread_count;
    work->run_starts = HX_KEEP(build, (size_t)call->count + 1, int32_t);
    for (int32_t next = 0; next < call->count;)
        work->run_starts[++work->run_count] = next += hx_frames_run_length(call, next, threads, 1);
    work->states = HX_KEEP(build, call->count, const hx_state *);
    for (int32_t pair = 0; pair < call->count; pair++)
        work->states[pair] = work->context->states.items[call->states[call->pairs[pair].set]];
    work->seat_count = work->run_count < threads ? work->run_count : threads;
    work->du_dp = HX_KEEP(build, work->seat_count, hx_cpu_du_dp *);
    for (int seat = 0; call->du_dp && seat < work->seat_count; seat++)
        work->du_dp[seat] = hx_cpu_du_dp_create(build, call->derivatives);
}

hx_status hx_cpu_evaluate_frames(hx_context *context, const hx_frames_call *call, hx_error *error) {
    batch_work work = {.context = (hx_cpu_context *)context, .call = call};
    hx_arena *arena = NULL;
    hx_status status = hx_build_run(plan_work, &work, &arena, error);
    while (status == HX_OK && work.context->worker_count < work.seat_count)
        status = hx_cpu_add_worker(work.context, error);
    if (status == HX_OK)
        hx_pool_run(work.context->device->pool, evaluate_run, &work, work.run_count, work.seat_count);
    hx_arena_free(arena);
    return status;
}

int32_t hx_cpu_frames_at_once(const hx_context *context) {
    return ((const hx_cpu_context *)context)->device->thread_count;
}
