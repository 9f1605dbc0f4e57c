/* A track is one end state of one repeat, as in samples.h, so even tracks switch forwards. Each has `overlapping`
 * companions, which its switches take in turn. */
#include "sampling/switching/sampler.h"

#include "engine/switching.h"
#include "sampling/driver/companions.h"
#include "sampling/samplers/exchange.h"
#include "sampling/samplers/replica_exchange.h"
#include "sampling/switching/protocol.h"

#include <math.h>

typedef struct {
    hx_switch_protocol protocol;
    hx_state_id *paths[HX_END_STATES]; /* [moves + 1]: from each end state to the other */
    int32_t inner_count;               /* of the states between those, how many are in the context */
    /* Of the companions that are stepping, in their order: */
    hx_replica_id *ids;
    double *work;
} switching_sampler;

static switching_sampler *sampler_of(const hx_run *run) {
    return run->companions.sampler_data;
}

/* ---- Opening and closing ---- */

static hx_sampler_size size(const hx_run_spec *spec) {
    const hx_switch_protocol protocol = hx_switch_protocol_of(&spec->options);
    hx_sampler_size ends = hx_replica_exchange.size(spec);
    ends.companions = (int32_t)(spec->replica_count * protocol.overlapping);
    ends.companion_states = protocol.moves - 1;
    ends.companion_evaluations = 2.0 / protocol.hold;
    return ends;
}

static hx_status open_sampler(hx_run *run, hx_error *error) {
    HX_TRY(hx_replica_exchange.open(run, error));
    switching_sampler *sampler = run->companions.sampler_data = hx_run_allocate(run, 1, sizeof *sampler);
    HX_TRY(hx_run_check_memory(run, error));
    sampler->protocol = hx_switch_protocol_of(&run->spec.options);
    const int32_t moves = sampler->protocol.moves;
    hx_state_id *forward = HX_RUN_ALLOCATE(run, sampler->paths[0], moves + 1);
    hx_state_id *reverse = HX_RUN_ALLOCATE(run, sampler->paths[1], moves + 1);
    HX_RUN_ALLOCATE(run, sampler->ids, run->companions.count);
    HX_RUN_ALLOCATE(run, sampler->work, run->companions.count);
    HX_TRY(hx_run_check_memory(run, error));
    forward[0] = run->state_ids[0];
    forward[moves] = run->state_ids[1];
    for (; sampler->inner_count < moves - 1; sampler->inner_count++)
        HX_TRY(hx_context_add_state(run->context, run->spec.path[sampler->inner_count],
                                    &forward[sampler->inner_count + 1], error));
    for (int32_t i = 0; i <= moves; i++)
        reverse[i] = forward[moves - i];
    return HX_OK;
}

static void close_sampler(hx_run *run) {
    const switching_sampler *sampler = sampler_of(run);
    for (int32_t i = 0; sampler && i < sampler->inner_count; i++)
        hx_context_remove_state(run->context, sampler->paths[0][i + 1]);
}

/* ---- Switches ---- */

static hx_status direct_companion(hx_run *run, int32_t index, hx_error *error) {
    const switching_sampler *sampler = sampler_of(run);
    const hx_companion *companion = &run->companions.items[index];
    const hx_schedule schedule = {{companion->first_step, sampler->protocol.hold, sampler->protocol.moves},
                                  sampler->paths[index % HX_END_STATES]};
    return hx_context_set_schedule(run->context, companion->id, &schedule, error);
}

static hx_status measure_companions(hx_run *run, hx_error *error) {
    const switching_sampler *sampler = sampler_of(run);
    int32_t count = 0;
    for (int32_t i = 0; i < run->companions.count; i++)
        if (run->companions.items[i].stage == HX_COMPANION_STEPPING)
            sampler->ids[count++] = run->companions.items[i].id;
    return hx_context_read_work(run->context, sampler->ids, count, sampler->work, error);
}

/* The last sample's row of the series, with no switch in it yet. */
static hx_status open_row(hx_run *run, double **row, hx_error *error) {
    hx_samples *samples = &run->gathered.samples;
    if (!hx_samples_find(samples, HX_WORK_SERIES))
        HX_TRY(hx_samples_add_series(samples, HX_WORK_SERIES, run->spec.replica_count * sizeof(double), error));
    *row = hx_series_row(hx_samples_find(samples, HX_WORK_SERIES), samples->count - 1);
    for (int32_t track = 0; track < run->spec.replica_count; track++)
        (*row)[track] = NAN;
    return HX_OK;
}

/* The first of the companions that set out with this sample, one for each track; or HX_NONE. */
static int32_t first_to_start(const hx_run *run) {
    const hx_switch_protocol *protocol = &sampler_of(run)->protocol;
    const int64_t origin = hx_run_next_sample(run) - 1;
    if (origin < 0 || origin % protocol->spacing != 0)
        return HX_NONE;
    return (int32_t)(origin / protocol->spacing % protocol->overlapping) * run->spec.replica_count;
}

/* A switch that has blown up stops at once, and is recorded when it would have ended. */
static void end_switches(hx_run *run, double *row) {
    const switching_sampler *sampler = sampler_of(run);
    const int32_t tracks = run->spec.replica_count, first_restarted = first_to_start(run);
    const int64_t due = hx_run_step(run) - sampler->protocol.duration * run->spec.steps_per_iteration;
    const double *next_work = sampler->work;
    for (int32_t i = 0; i < run->companions.count; i++) {
        const hx_companion *companion = &run->companions.items[i];
        if (companion->stage == HX_COMPANION_IDLE)
            continue;
        const double work = companion->stage == HX_COMPANION_STEPPING ? *next_work++ : INFINITY;
        if (isinf(work))
            hx_run_stop_companion(run, i, HX_COMPANION_FAULTED);
        if (companion->first_step != due)
            continue;
        row[i % tracks] = work / hx_thermal_energy(run->states[0]);
        if (i - i % tracks != first_restarted)
            hx_run_stop_companion(run, i, HX_COMPANION_IDLE);
    }
}

static hx_status start_switches(hx_run *run, hx_error *error) {
    const int32_t first = first_to_start(run);
    for (int32_t i = 0; first != HX_NONE && i < run->walker_count; i++) {
        const hx_saved_walker *walker = &run->saved.walkers[i];
        if (walker->replica != HX_NONE)
            HX_TRY(hx_run_start_companion(run, first + hx_walker_track(walker, HX_END_STATES), i, error));
    }
    return HX_OK;
}

static hx_status end_iteration(hx_run *run, hx_error *error) {
    HX_TRY(hx_replica_exchange.end_iteration(run, error));
    if (hx_run_next_sample(run) < 0)
        return HX_OK;
    double *row = NULL;
    HX_TRY(open_row(run, &row, error));
    end_switches(run, row);
    return start_switches(run, error);
}

hx_sampler_type hx_switching_sampler(void) {
    hx_sampler_type type = hx_replica_exchange;
    type.size = size;
    type.open = open_sampler;
    type.close = close_sampler;
    type.end_iteration = end_iteration;
    type.direct_companion = direct_companion;
    type.measure_companions = measure_companions;
    return type;
}
