#include "jobs/surfaces.h"

#include "jobs/stored_ladder.h"
#include "jobs/stored_spec.h"
#include "proto/requests.h"
#include "sampling/estimators/surface.h"
#include "sampling/recording/quantity.h"

#include <math.h>
#include <string.h>

/* Along each axis, by the number of axes. */
static const int32_t usual_bins[HX_SURFACE_AXES + 1] = {[1] = 60, [2] = 36};

typedef struct {
    hx_analysis *analysis;
    const char *states;
    hx_run_options options;
    hx_quantity quantities[HX_MOST_LISTED_TEXTS];
    hx_sample_source source;
    hx_mbar mbar;
    bool is_solved;
} surveying;

/* ---- The job ---- */

static hx_status read_quantities(surveying *work, hx_error *error) {
    const hx_analysis *analysis = work->analysis;
    hx_store *reader = NULL;
    HX_TRY(hx_store_borrow_reader(analysis->store, &reader, error));
    const hx_status status = hx_stored_spec_read_options(reader, analysis->record, &work->options, error);
    hx_store_return_reader(analysis->store, reader);
    HX_TRY(status);
    for (int i = 0; i < work->options.record.count; i++)
        HX_TRY(hx_quantity_parse(work->options.record.texts[i], &work->quantities[i], error));
    return HX_OK;
}

static bool has_mbar(const surveying *work) {
    return strcmp(work->analysis->estimate.estimator, "mbar") == 0;
}

/* For the samples that the estimate kept. */
static hx_status solve(surveying *work, hx_error *error) {
    const hx_estimate *estimate = &work->analysis->estimate;
    hx_sample_source *source = &work->source;
    HX_TRY(hx_analysis_open_source(work->analysis, source, error));
    if (source->variable_count != work->options.record.count)
        return hx_fail(error, HX_DAMAGED, "the job's samples lack what it was to record");
    source->range = hx_sample_range_without_first(source->range, estimate->dropped_samples);
    const double bytes = hx_sample_source_bytes(source) + hx_mbar_bytes(source->sampled_count, source->range.length);
    HX_TRY(hx_sample_source_charge(source, bytes, error));
    HX_TRY(hx_mbar_solve(source, estimate->converged ? estimate->free_energies : NULL, &work->mbar, error));
    work->is_solved = true;
    return HX_OK;
}

static void close_surveying(surveying *work) {
    if (work->is_solved)
        hx_mbar_close(&work->mbar);
    hx_sample_source_close(&work->source);
    hx_run_options_close(&work->options);
}

/* ---- One surface ---- */

static hx_surface usual_surface(const surveying *work, const int *variables, int axis_count) {
    hx_surface surface = {.axis_count = axis_count, .allows_for_slow_modes = hx_allows_for_slow_modes(&work->options)};
    for (int axis = 0; axis < axis_count; axis++) {
        const double edge = work->quantities[variables[axis]].atom_count == HX_TORSION_ATOMS ? M_PI : NAN;
        surface.axes[axis] = (hx_surface_axis){variables[axis], usual_bins[axis_count], -edge, edge};
    }
    return surface;
}

static int32_t usual_state(const surveying *work) {
    return work->source.has_unbiased_energies ? HX_WITHOUT_UMBRELLAS : 0;
}

/* Null where a value is not finite. NULL if memory ran out. */
static json_t *bins_to_json(const double *values, int32_t count, double scale, bool are_whole) {
    json_t *list = json_array();
    for (int32_t bin = 0; bin < count; bin++) {
        json_t *item = are_whole               ? json_integer((json_int_t)values[bin])
                       : isfinite(values[bin]) ? json_real(scale * values[bin])
                                               : json_null();
        if (json_array_append_new(list, item) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *axis_to_json(const surveying *work, const hx_surface_axis *axis) {
    static const char *const units[HX_TORSION_ATOMS + 1] = {[2] = "nm", "rad", "rad"};
    const hx_quantity *quantity = &work->quantities[axis->variable];
    return json_pack("{ss ss? sf sf si}", "name", quantity->name, "unit", units[quantity->atom_count], "lower",
                     axis->lower, "upper", axis->upper, "bins", axis->bin_count);
}

static json_t *surface_to_json(const surveying *work, const hx_surface *surface) {
    const bool is_unbiased = surface->state == HX_WITHOUT_UMBRELLAS;
    const double thermal_energy = hx_stored_thermal_energy(work->states, is_unbiased ? 0 : surface->state);
    const int32_t bins = hx_surface_bins(surface);
    /* clang-format off */
    return json_pack("{s[oo*] so so so so so}",
                     "axes", axis_to_json(work, &surface->axes[0]),
                             surface->axis_count > 1 ? axis_to_json(work, &surface->axes[1]) : NULL,
                     "state", is_unbiased ? json_null() : json_integer(surface->state),
                     "reference", surface->reference < 0 ? json_null() : json_integer(surface->reference),
                     "free_energies", bins_to_json(surface->free_energies, bins, thermal_energy, false),
                     "errors", bins_to_json(surface->errors, bins, thermal_energy, false),
                     "counts", bins_to_json(surface->counts, bins, 1, true));
    /* clang-format on */
}

static hx_status estimate_as_json(surveying *work, hx_surface surface, json_t **json, hx_error *error) {
    enum { BYTES_FOR_A_BIN = 400 }; /* three numbers, as JSON values, as text and in the reply */
    HX_TRY(hx_sample_source_charge(&work->source, (double)BYTES_FOR_A_BIN * hx_surface_bins(&surface), error));
    HX_TRY(hx_surface_estimate(&work->mbar, &surface, error));
    *json = surface_to_json(work, &surface);
    hx_surface_close(&surface);
    return *json ? HX_OK : hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a free-energy surface");
}

/* ---- A result's ---- */

static hx_status add_usual(surveying *work, const int *variables, int axis_count, json_t *list, hx_error *error) {
    hx_surface surface = usual_surface(work, variables, axis_count);
    surface.state = usual_state(work);
    json_t *json = NULL;
    HX_TRY(estimate_as_json(work, surface, &json, error));
    if (json_array_append_new(list, json) != 0)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a free-energy surface");
    return HX_OK;
}

static hx_status add_defaults(surveying *work, json_t *result, hx_error *error) {
    HX_TRY(read_quantities(work, error));
    const int count = work->options.record.count;
    if (count == 0 || !has_mbar(work))
        return HX_OK;
    HX_TRY(solve(work, error));
    json_object_set_new(result, "surfaces", json_array());
    json_t *list = json_object_get(result, "surfaces");
    for (int i = 0; i < count; i++)
        HX_TRY(add_usual(work, &i, 1, list, error));
    return count > 1 ? add_usual(work, (const int[]){0, 1}, 2, list, error) : HX_OK;
}

hx_status hx_add_default_surfaces(hx_analysis *analysis, const char *states, json_t *result, hx_error *error) {
    surveying work = {.analysis = analysis, .states = states};
    const hx_status status = add_defaults(&work, result, error);
    close_surveying(&work);
    return status;
}

/* ---- A request's ---- */

static hx_status find_quantity(const surveying *work, const hx_value *given, int *index, hx_error *error) {
    char name[HX_NAME_BYTES];
    hx_copy_text(given, name, sizeof name);
    for (*index = 0; *index < work->options.record.count; ++*index)
        if (strcmp(work->quantities[*index].name, name) == 0)
            return HX_OK;
    return hx_fail_field(error, HX_BAD_INPUT, "variables", "the job did not record %s", name);
}

static hx_status read_bins(const hx_value *list, hx_surface *surface, hx_error *error) {
    if (!list)
        return HX_OK;
    if (hx_list_size(list) != (size_t)surface->axis_count)
        return hx_fail_field(error, HX_BAD_INPUT, "bins", "it needs a number for each variable");
    double total = 1;
    for (int axis = 0; axis < surface->axis_count; axis++) {
        const int64_t bins = hx_as_int(hx_list_item(list, axis), 0);
        total *= (double)bins;
        if (bins < 1 || total > HX_MOST_SURFACE_BINS)
            return hx_fail_field(error, HX_BAD_INPUT, "bins", "a surface has from 1 to %d", HX_MOST_SURFACE_BINS);
        surface->axes[axis].bin_count = (int32_t)bins;
    }
    return HX_OK;
}

/* `field` maps names to one end of their ranges. */
static hx_status read_ends(const surveying *work, const hx_value *fields, const char *field, hx_surface *surface,
                           hx_error *error) {
    const hx_value *map = hx_find(fields, field);
    uint32_t used = 0;
    for (hx_surface_axis *axis = surface->axes; map && axis < surface->axes + surface->axis_count; axis++) {
        const hx_value *given = hx_find(map, work->quantities[axis->variable].name);
        double *end = strcmp(field, "lower") == 0 ? &axis->lower : &axis->upper;
        *end = hx_as_real(given, *end);
        used += given != NULL;
    }
    if (map && used != map->via.map.size)
        return hx_fail_field(error, HX_BAD_INPUT, field, "it names what is not among the variables");
    return HX_OK;
}

static hx_status read_request(const surveying *work, const hx_value *fields, hx_surface *surface, hx_error *error) {
    const hx_value *names = hx_find(fields, "variables");
    const size_t axis_count = hx_list_size(names);
    int variables[HX_SURFACE_AXES] = {0};
    if (axis_count < 1 || axis_count > HX_SURFACE_AXES)
        return hx_fail_field(error, HX_BAD_INPUT, "variables", "a surface is over one or two");
    for (size_t axis = 0; axis < axis_count; axis++)
        HX_TRY(find_quantity(work, hx_list_item(names, axis), &variables[axis], error));
    if (axis_count == 2 && variables[0] == variables[1])
        return hx_fail_field(error, HX_BAD_INPUT, "variables", "%s is given twice", work->quantities[*variables].name);
    if (hx_as_int(hx_find(fields, "state"), 0) >= work->analysis->record->state_count)
        return hx_fail_field(error, HX_BAD_INPUT, "state", "the job's are 0 to %d",
                             (int)work->analysis->record->state_count - 1);
    *surface = usual_surface(work, variables, (int)axis_count);
    HX_TRY(read_bins(hx_find(fields, "bins"), surface, error));
    HX_TRY(read_ends(work, fields, "lower", surface, error));
    HX_TRY(read_ends(work, fields, "upper", surface, error));
    for (const hx_surface_axis *axis = surface->axes; axis < surface->axes + axis_count; axis++)
        if (axis->lower >= axis->upper || isinf(axis->upper - axis->lower))
            return hx_fail_field(error, HX_BAD_INPUT, "upper", "the range from %g to %g is empty or too wide",
                                 axis->lower, axis->upper);
    return HX_OK;
}

static hx_status answer(surveying *work, const hx_value *fields, json_t **json, hx_error *error) {
    hx_surface surface = {0};
    HX_TRY(read_quantities(work, error));
    HX_TRY(read_request(work, fields, &surface, error));
    HX_TRY(hx_analysis_estimate(work->analysis, error));
    if (!has_mbar(work))
        return hx_fail(error, HX_UNSUPPORTED,
                       "a surface needs each sample's energy in every state: run without nearby_states or switch_time");
    HX_TRY(solve(work, error));
    surface.state = (int32_t)hx_as_int(hx_find(fields, "state"), usual_state(work));
    return estimate_as_json(work, surface, json, error);
}

hx_status hx_requested_surface(hx_analysis *analysis, const char *states, const hx_value *fields, json_t **surface,
                               hx_error *error) {
    surveying work = {.analysis = analysis, .states = states};
    const hx_status status = answer(&work, fields, surface, error);
    close_surveying(&work);
    return status;
}
