#include "jobs/analysis.h"

#include "jobs/stored_enhancement.h"
#include "jobs/stored_spec.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* ---- The source of samples ---- */

/* Each window has a reader of its own: one that lasted for all of MBAR would let the write-ahead log grow meanwhile. */
static hx_status read_window(void *context, int64_t start, int64_t count, hx_samples *samples, hx_error *error) {
    const hx_analysis *analysis = context;
    hx_store *reader = NULL;
    hx_job_record now;
    HX_TRY(hx_store_borrow_reader(analysis->store, &reader, error));
    hx_status status = hx_store_read_job(reader, analysis->record->id, &now, error);
    if (status == HX_OK && now.samples < start + count)
        status = hx_fail(error, HX_CONFLICT, "job %" PRId64 " has just gone back to a checkpoint: ask again", now.id);
    if (status == HX_OK)
        status = hx_store_read_samples(reader, analysis->record, start, count, samples, error);
    hx_store_return_reader(analysis->store, reader);
    return status;
}

static hx_status charge_owner(void *context, double bytes, hx_error *error) {
    hx_analysis *analysis = context;
    if (!analysis->may_overdraw)
        return hx_charge_add(&analysis->charge, analysis->budget, bytes, "estimating the free energies", error);
    hx_charge_force(&analysis->charge, analysis->budget, bytes);
    return HX_OK;
}

/* ---- What the job's spec and its scout say ---- */

/* Choosing the samples that give the least error calls for the wider error bar, even with plain sampling. */
bool hx_allows_for_slow_modes(const hx_run_options *options) {
    return options->find_equilibration || strcmp(options->sampling, "plain") != 0;
}

static hx_status read_method(hx_analysis *analysis, hx_store *reader, hx_estimate_options *method, hx_error *error) {
    hx_run_options options = {0};
    const hx_status status = hx_stored_spec_read_options(reader, analysis->record, &options, error);
    if (status == HX_OK) {
        method->finds_equilibration = options.find_equilibration;
        method->left_out = hx_iterations_in(&options, options.leave_out);
        method->allows_for_slow_modes = hx_allows_for_slow_modes(&options);
        if (hx_is_switching(&options))
            analysis->protocol = hx_switch_protocol_of(&options);
    }
    hx_run_options_close(&options);
    return status;
}

/* The mean share of a well in the scouted states from `first` to before `end`. */
static double mean_share(const json_t *states, int32_t well, size_t first, size_t end) {
    double sum = 0;
    for (size_t i = first; i < end; i++)
        sum += json_number_value(json_array_get(json_object_get(json_array_get(states, i), "shares"), (size_t)well));
    return sum / (double)(end - first);
}

static double with_odds_raised(double share, double exponent) {
    return share / (share + (1 - share) * exp(-exponent));
}

/* The scout's weight of a well differs by up to this many kT between runs of one state of TYK2's ligands. */
static const double SCOUT_NOISE = 2;

/* So each end of the ladder takes the mean of a third of the states, and the two are drawn together by its noise. */
static void read_shares(const json_t *states, int32_t well, hx_slow_motion *motion) {
    const size_t count = json_array_size(states), third = (count + 2) / 3;
    if (count == 0)
        return;
    const double first = mean_share(states, well, 0, third), last = mean_share(states, well, count - third, count);
    const json_t *fuller = json_array_get(states, first > last ? 0 : count - 1);
    const double noise = SCOUT_NOISE / sqrt((double)third);
    motion->wells[well].least_share = with_odds_raised(fmin(first, last), noise);
    motion->wells[well].most_share = with_odds_raised(fmax(first, last), -noise);
    motion->wells[well].fullest_state = (int32_t)json_integer_value(json_object_get(fuller, "state"));
}

static bool read_motion(json_t *description, hx_slow_motion *motion) {
    json_t *wells = NULL;
    int32_t *atoms = motion->atoms;
    if (json_unpack(description, "{ss s[iiii] so}", "kind", &motion->kind, "atoms", &atoms[0], &atoms[1], &atoms[2],
                    &atoms[3], "wells", &wells) != 0 ||
        json_array_size(wells) < 1 || json_array_size(wells) > HX_POPULATION_WELLS)
        return false;
    motion->well_count = (int32_t)json_array_size(wells);
    for (int32_t i = 0; i < motion->well_count; i++) {
        if (json_unpack(json_array_get(wells, (size_t)i), "{sF sF}", "from", &motion->wells[i].from, "to",
                        &motion->wells[i].to) != 0)
            return false;
        read_shares(json_object_get(description, "states"), i, motion);
    }
    return true;
}

static hx_status read_motions(hx_analysis *analysis, hx_store *reader, int32_t count, hx_error *error) {
    hx_piece text;
    HX_TRY(hx_store_read_finding(reader, analysis->record->id, HX_MOTIONS_FINDING, &text, error));
    analysis->motions = json_loadb(text.data, text.size, 0, NULL);
    free(text.data);
    analysis->slow_motions = calloc((size_t)count, sizeof *analysis->slow_motions);
    if (!analysis->slow_motions)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for %d slow motions", count);
    for (int32_t i = 0; i < count; i++)
        if (!read_motion(json_array_get(analysis->motions, (size_t)i), &analysis->slow_motions[i]))
            return hx_fail(error, HX_STORAGE_FAILED, "the stored description of slow motion %d cannot be read", i);
    return HX_OK;
}

static hx_status read_options(hx_analysis *analysis, int32_t motion_count, hx_estimate_options *options,
                              hx_error *error) {
    hx_store *reader = NULL;
    HX_TRY(hx_store_borrow_reader(analysis->store, &reader, error));
    hx_status status = read_method(analysis, reader, options, error);
    if (status == HX_OK && motion_count > 0)
        status = read_motions(analysis, reader, motion_count, error);
    hx_store_return_reader(analysis->store, reader);
    options->motions = analysis->slow_motions;
    return status;
}

/* ---- The whole ---- */

/* The first sample shows how many repeats, walkers and slow motions there are. */
hx_status hx_analysis_open_source(hx_analysis *analysis, hx_sample_source *source, hx_error *error) {
    enum { WINDOWS_IN_A_BUDGET = 16 };
    const hx_job_record *record = analysis->record;
    HX_TRY(charge_owner(analysis, (double)hx_sample_bytes((int32_t)record->replicas, (int32_t)record->state_count),
                        error));
    hx_samples first = {0};
    const hx_status status = read_window(analysis, 0, 1, &first, error);
    if (status == HX_OK)
        *source = hx_sample_source_of(&first);
    hx_samples_close(&first);
    HX_TRY(status);
    source->window = (hx_samples){0};
    source->range.length = record->samples;
    source->window_bytes = MIN(source->window_bytes, (size_t)analysis->budget->limit / WINDOWS_IN_A_BUDGET);
    source->read = read_window;
    source->charge = charge_owner;
    source->context = analysis;
    source->is_cancelled = analysis->is_cancelled;
    return HX_OK;
}

hx_status hx_analysis_estimate(hx_analysis *analysis, hx_error *error) {
    hx_sample_source source = {0};
    hx_estimate_options options = {0};
    HX_TRY(hx_analysis_open_source(analysis, &source, error));
    HX_TRY(read_options(analysis, source.motion_count, &options, error));
    const hx_status status = analysis->protocol.moves > 0
                                 ? hx_estimate_from_switches(&source, &analysis->protocol, &options,
                                                             &analysis->estimate, &analysis->switches, error)
                                 : hx_estimate_from_source(&source, &options, &analysis->estimate, error);
    hx_sample_source_close(&source);
    return status;
}

void hx_analysis_close(hx_analysis *analysis) {
    hx_estimate_close(&analysis->estimate);
    free(analysis->slow_motions);
    json_decref(analysis->motions);
    hx_charge_release(&analysis->charge);
}
