#include "sampling/switching/estimate.h"

#include "sampling/estimators/correlation.h"
#include "sampling/walker_series.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The samples that switches started from, with their work for energies. */
typedef struct {
    hx_samples samples;
    int64_t *numbers; /* of each, among the run's samples */
} start_list;

static const char *const WALKER_SERIES[] = {HX_WALKER_STATES_SERIES, HX_MOTION_ANGLES_SERIES};

static hx_status no_memory(hx_error *error) {
    return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the work of the switches");
}

/* ---- Gathering ---- */

/* Brings a sample into the source's window, and gives its row there; or -1 after a failure. */
static int64_t find_row(hx_sample_source *source, int64_t number) {
    hx_sample unused;
    const int64_t index = (number - source->range.first) * source->range.repeat_count;
    return hx_sample_source_get(source, index, 1, &unused) ? number - source->window.first : -1;
}

static hx_status open_list(hx_sample_source *source, int64_t most, start_list *starts, hx_error *error) {
    const int32_t replicas = source->repeat_count * HX_END_STATES;
    const size_t each = hx_sample_bytes(replicas, HX_END_STATES) + sizeof(int64_t) +
                        hx_series_bytes((int64_t)source->repeat_count * source->walker_count, source->motion_count);
    HX_TRY(hx_sample_source_charge(source, hx_sample_source_bytes(source) + (double)most * (double)each, error));
    starts->samples = hx_samples_empty(replicas, HX_END_STATES, HX_END_STATES);
    if (find_row(source, source->range.first) < 0)
        return hx_sample_source_status(source, error);
    for (size_t i = 0; i < sizeof WALKER_SERIES / sizeof *WALKER_SERIES; i++) {
        const hx_series *series = hx_samples_find(&source->window, WALKER_SERIES[i]);
        if (series)
            HX_TRY(hx_samples_add_series(&starts->samples, series->name, series->row_bytes, error));
    }
    HX_TRY(hx_samples_reserve(&starts->samples, most, error));
    return (starts->numbers = calloc((size_t)most + 1, sizeof(int64_t))) ? HX_OK : no_memory(error);
}

static hx_status refuse_sample(int64_t number, hx_error *error) {
    return hx_fail(error, HX_STORAGE_FAILED, "sample %lld is not that of a run with switches", (long long)number);
}

/* NULL unless the window has such a series, with rows of that size. */
static const void *series_row(const hx_samples *window, const char *name, size_t row_bytes, int64_t row) {
    const hx_series *series = hx_samples_find(window, name);
    return series && series->row_bytes == row_bytes ? hx_series_row(series, row) : NULL;
}

/* The first pass lists the starts of the switches that have ended, which a run that lost its engine part has fewer of.
 * It leaves their work, by track, where the potential energies belong. */
static hx_status gather_work(hx_sample_source *source, const hx_switch_protocol *protocol, start_list *starts,
                             hx_error *error) {
    hx_samples *list = &starts->samples;
    const size_t row_bytes = list->replica_count * sizeof(double);
    for (int64_t start = 0; start + 1 + protocol->duration < source->range.length; start += protocol->spacing) {
        const int64_t row = find_row(source, start + 1 + protocol->duration);
        HX_TRY(hx_sample_source_status(source, error));
        const double *work = series_row(&source->window, HX_WORK_SERIES, row_bytes, row);
        if (!work)
            return refuse_sample(start + 1 + protocol->duration, error);
        if (isnan(work[0]))
            continue;
        memcpy(list->potential_energies + list->count * list->replica_count, work, row_bytes);
        starts->numbers[list->count++] = start;
    }
    return HX_OK;
}

static const double *work_of(const hx_samples *list, int64_t index) {
    return list->potential_energies + index * list->replica_count;
}

static bool copy_start(const hx_samples *window, int64_t row, hx_samples *list, int64_t index) {
    for (int32_t replica = 0; replica < list->replica_count; replica++) {
        const int32_t end = window->states[row * list->replica_count + replica];
        if (end != 0 && end != 1)
            return false;
        double *energies = list->reduced_energies + (index * list->replica_count + replica) * HX_END_STATES;
        list->states[index * list->replica_count + replica] = end;
        energies[end] = 0;
        energies[1 - end] = work_of(list, index)[replica - replica % HX_END_STATES + end];
    }
    list->swaps_proposed[index] = list->swaps_accepted[index] = 0;
    for (const hx_series *series = list->series; series < list->series + list->series_count; series++) {
        const void *values = series_row(window, series->name, series->row_bytes, row);
        if (!values)
            return false;
        memcpy(hx_series_row(series, index), values, series->row_bytes);
    }
    return true;
}

static hx_status gather(hx_sample_source *source, const hx_switch_protocol *protocol, start_list *starts,
                        hx_error *error) {
    HX_TRY(open_list(source, source->range.length / protocol->spacing + 1, starts, error));
    HX_TRY(gather_work(source, protocol, starts, error));
    for (int64_t index = 0; index < starts->samples.count; index++) {
        const int64_t row = find_row(source, starts->numbers[index]);
        HX_TRY(hx_sample_source_status(source, error));
        if (!copy_start(&source->window, row, &starts->samples, index))
            return refuse_sample(starts->numbers[index], error);
    }
    return HX_OK;
}

/* ---- The estimate ---- */

static hx_switch_counts count_switches(const hx_samples *list, int64_t dropped) {
    const int64_t repeats = list->replica_count / HX_END_STATES;
    hx_switch_counts counts = {.ended = repeats * list->count, .used = repeats * (list->count - dropped)};
    for (int32_t end = 0; end < HX_END_STATES; end++) {
        double sum = 0;
        int64_t finite = 0;
        for (int64_t i = 0; i < counts.used; i++) {
            const double work = work_of(list, dropped)[i * HX_END_STATES + end];
            sum += isfinite(work) ? work : 0;
            finite += isfinite(work);
        }
        counts.mean_work[end] = finite > 0 ? sum / (double)finite : NAN;
        counts.blown_up += counts.used - finite;
    }
    return counts;
}

/* The spread of a few switches is itself uncertain, and that of one is unknown. */
static void allow_for_few(const hx_switch_counts *counts, hx_estimate *estimate) {
    if (counts->used == 1)
        estimate->errors[1] = INFINITY;
    else if (counts->used > 1)
        estimate->errors[1] *= hx_student_factor((int32_t)MIN(counts->used - 1, INT32_MAX));
}

/* Infinite work is right for a switch that met a clash. If the time step was at fault instead, leaving out a share of
 * one direction's switches would move the free energy by about that share, in kT. */
static void allow_for_blow_ups(const hx_switch_counts *counts, hx_estimate *estimate) {
    if (counts->blown_up == 0)
        return;
    estimate->errors[1] = hypot(estimate->errors[1], (double)counts->blown_up / (double)counts->used);
    if (estimate->warning_count < HX_ESTIMATE_WARNINGS)
        (void)snprintf(estimate->warnings[estimate->warning_count++], HX_WARNING_BYTES,
                       "%lld of %lld switches blew up, and count as infinite work: try a shorter time step, or longer "
                       "switches",
                       (long long)counts->blown_up, (long long)counts->used * HX_END_STATES);
}

static hx_status estimate_nothing(hx_estimate *estimate, hx_error *error) {
    enum { OVERLAP_AT = 3 * HX_END_STATES, VALUES = OVERLAP_AT + HX_END_STATES * HX_END_STATES };
    double *values = malloc(VALUES * sizeof *values);
    if (!values)
        return no_memory(error);
    for (int i = 0; i < VALUES; i++)
        values[i] = NAN;
    *estimate = (hx_estimate){.state_count = HX_END_STATES,
                              .free_energies = values,
                              .errors = values + HX_END_STATES,
                              .acceptance = values + OVERLAP_AT - HX_END_STATES,
                              .overlap = values + OVERLAP_AT,
                              .warning_count = 1,
                              .warnings = {"no switch has ended yet"}};
    return HX_OK;
}

static hx_status estimate_from_starts(const hx_sample_source *run, const start_list *starts,
                                      hx_estimate_options options, hx_estimate *estimate, hx_error *error) {
    if (starts->samples.count == 0)
        return estimate_nothing(estimate, error);
    hx_sample_source source = hx_sample_source_of(&starts->samples);
    source.charge = run->charge;
    source.context = run->context;
    source.is_cancelled = run->is_cancelled;
    options.is_of_switches = true;
    int64_t early_starts = 0;
    while (early_starts < starts->samples.count && starts->numbers[early_starts] < options.left_out)
        early_starts++;
    options.left_out = early_starts;
    return hx_estimate_from_source(&source, &options, estimate, error);
}

hx_status hx_estimate_from_switches(hx_sample_source *samples, const hx_switch_protocol *protocol,
                                    const hx_estimate_options *options, hx_estimate *estimate, hx_switch_counts *counts,
                                    hx_error *error) {
    start_list starts = {0};
    hx_status status = gather(samples, protocol, &starts, error);
    if (status == HX_OK)
        status = estimate_from_starts(samples, &starts, *options, estimate, error);
    if (status == HX_OK) {
        *counts = count_switches(&starts.samples, estimate->dropped_samples);
        allow_for_few(counts, estimate);
        allow_for_blow_ups(counts, estimate);
        estimate->estimator = "switching";
        estimate->acceptance[0] = NAN;
        if (estimate->dropped_samples > 0)
            estimate->dropped_samples = starts.numbers[estimate->dropped_samples];
    }
    hx_samples_close(&starts.samples);
    free(starts.numbers);
    return status;
}
