/* Batch evaluation. Each run of pairs is one item for the pool, and its frame lies in a workspace's scratch. */
#include "engine/cpu/context.h"
#include "engine/cpu/forces/du_dp.h"
#include "engine/cpu/forces/virtual_sites.h"
#include "engine/cpu/methods/methods.h"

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
    int thread_count;
    hx_cpu_du_dp **du_dp; /* by thread */
} batch_work;

/* False if the frame is not finite. */
static bool load_frame(const hx_frames_call *call, int32_t frame, hx_cpu_workspace *workspace) {
    const int32_t atom_count = workspace->system->atom_count;
    const size_t bytes = hx_vectors_bytes(atom_count, call->single_positions);
    const char *from = (const char *)call->positions + frame * bytes;
    real3 *positions = workspace->trial_positions;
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
    hx_cpu_place_sites(workspace->system, positions);
    return finite;
}

static void store_gradients(const hx_frames_call *call, int32_t pair, const hx_cpu_workspace *workspace) {
    const int32_t atom_count = workspace->system->atom_count;
    char *to = (char *)call->gradients + pair * hx_vectors_bytes(atom_count, call->single_gradients);
    for (int32_t atom = 0; atom < atom_count; atom++) {
        double wide[3] = {-workspace->forces[atom].x, -workspace->forces[atom].y, -workspace->forces[atom].z};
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

static void give_up(const hx_frames_call *call, int32_t pair, hx_cpu_workspace *workspace) {
    if (call->energies)
        call->energies[pair] = INFINITY;
    for (int32_t atom = 0; call->gradients && atom < workspace->system->atom_count; atom++)
        workspace->forces[atom] = hx_real3(NAN, NAN, NAN);
    if (call->gradients)
        store_gradients(call, pair, workspace);
    for (size_t i = 0; call->du_dp && i < call->derivatives->width; i++)
        call->du_dp[pair * call->derivatives->width + i] = NAN;
}

static void evaluate_run(void *argument, int32_t run, int thread) {
    const batch_work *work = argument;
    const hx_frames_call *call = work->call;
    const int32_t first = work->run_starts[run], end = work->run_starts[run + 1];
    hx_cpu_workspace *workspace = &work->context->workspaces[thread];
    const hx_box *box = hx_frames_box(call, call->pairs[first].frame);
    const real3 *positions = workspace->trial_positions;
    if (!load_frame(call, call->pairs[first].frame, workspace)) {
        for (int32_t pair = first; pair < end; pair++)
            give_up(call, pair, workspace);
        return;
    }
    if (call->energies)
        hx_cpu_forces_energies(workspace->potential, positions, box, work->states + first, end - first,
                               call->energies + first);
    for (int32_t pair = first; call->energies && pair < end; pair++)
        if (fabs(call->energies[pair]) >= CLASH_ENERGY)
            call->energies[pair] = INFINITY;
    if (call->gradients) {
        hx_cpu_forces_evaluate(workspace->potential, positions, box, work->states[first], workspace->forces, NULL);
        store_gradients(call, first, workspace);
    }
    if (call->du_dp)
        hx_cpu_du_dp_evaluate(work->du_dp[thread], positions, box, call->pairs[first].set,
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
    work->thread_count = work->run_count < threads ? work->run_count : threads;
    work->du_dp = HX_KEEP(build, work->thread_count, hx_cpu_du_dp *);
    for (int thread = 0; call->du_dp && thread < work->thread_count; thread++)
        work->du_dp[thread] = hx_cpu_du_dp_create(build, call->derivatives);
}

hx_status hx_cpu_evaluate_frames(hx_context *context, const hx_frames_call *call, hx_error *error) {
    batch_work work = {.context = (hx_cpu_context *)context, .call = call};
    hx_arena *arena = NULL;
    hx_status status = hx_build_run(plan_work, &work, &arena, error);
    while (status == HX_OK && work.context->workspace_count < work.thread_count)
        status = hx_cpu_add_workspace(work.context, error);
    if (status == HX_OK)
        hx_parallel_for(work.context->device->pool, evaluate_run, &work, work.run_count, work.thread_count);
    hx_arena_free(arena);
    return status;
}

int32_t hx_cpu_frames_at_once(const hx_context *context) {
    return ((const hx_cpu_context *)context)->device->thread_count;
}
