#include "sampling/driver/profile.h"

#include <sys/param.h>

/* The stretches may take this share of the run's time. Each is reckoned at several times its ordinary length, plus the
 * making of its graph. */
static const double SHARE = 0.0015;
static const double SLOWDOWN = 4;
static const double SET_UP_SECONDS = 0.003;

/* A run that is new may spend ahead on its first stretch, so that it has a profile from its first sample on. */
static bool is_due(const hx_run *run) {
    const hx_run_profiler *profiler = &run->profiler;
    const hx_run_spec *spec = &run->spec;
    const int64_t step = hx_run_step(run);
    if (!spec->is_profiled || profiler->pending_steps > 0 || hx_run_next_sample(run) < 0 || profiler->began == 0 ||
        step <= profiler->first_step || run->active.count < run->live.count)
        return false;
    const double step_seconds = (run->clock - profiler->began) / (double)(step - profiler->first_step);
    const double stretch_seconds = SET_UP_SECONDS + SLOWDOWN * profiler->quantum * step_seconds;
    const bool spends_ahead = profiler->is_new && profiler->stretches == 0;
    const int64_t horizon = spends_ahead ? hx_run_total_steps(run) : step;
    return (profiler->stretches + 1) * stretch_seconds <=
           SHARE * step_seconds * (double)(horizon - profiler->first_step);
}

/* A whole quantum runs as ordinary steps do, and holds each phase in its true proportion. */
void hx_run_offer_profile(const hx_run *run, hx_run_work *work) {
    if (work->kind != HX_WORK_STEPS || !is_due(run))
        return;
    const int32_t quantum = run->profiler.quantum;
    const int32_t longest = run->moves.plain_steps;
    const int32_t to_boundary = longest < 2 * quantum ? 0 : (int32_t)((quantum - work->step % quantum) % quantum);
    if (work->amount < MIN(to_boundary + quantum, longest))
        return;
    work->kind = to_boundary > 0 ? HX_WORK_STEPS : HX_WORK_PROFILE;
    work->amount = MAX(to_boundary, 1);
}

hx_status hx_run_queue_profile(hx_run *run, hx_error *error) {
    hx_run_profiler *profiler = &run->profiler;
    const int32_t steps = MIN(profiler->quantum, run->moves.plain_steps);
    const hx_status status =
        hx_context_profile(run->context, run->active.ids, run->active.count, steps, &profiler->pending, error);
    if (status == HX_UNSUPPORTED) {
        run->spec.is_profiled = false;
        return HX_OK;
    }
    HX_TRY(status);
    profiler->stretches++;
    profiler->pending_steps = steps;
    hx_run_stepped(run, steps);
    return HX_OK;
}

static void blend(double *mean, double value, double weight) {
    *mean += weight * (value - *mean);
}

void hx_run_collect_profile(hx_run *run, bool is_sound) {
    hx_run_profiler *profiler = &run->profiler;
    if (profiler->began == 0) { /* only now, since the first iteration may have waited for kernels or for memory */
        profiler->began = run->clock;
        profiler->first_step = hx_run_step(run);
        profiler->is_new = hx_run_next_sample(run) <= 0;
        profiler->quantum = MAX(hx_context_describe(run->context).step_quantum, 1);
    }
    if (profiler->pending_steps > 0 && is_sound) {
        profiler->steps += profiler->pending_steps;
        const double weight = (double)profiler->pending_steps / (double)profiler->steps;
        for (int phase = 0; phase < HX_PHASES; phase++)
            blend(&profiler->mean.microseconds[phase], profiler->pending.microseconds[phase], weight);
        blend(&profiler->mean.pairs_evaluated, profiler->pending.pairs_evaluated, weight);
        blend(&profiler->mean.pairs_inside, profiler->pending.pairs_inside, weight);
        blend(&profiler->mean.list_builds, profiler->pending.list_builds, weight);
    }
    profiler->pending_steps = 0;
}
