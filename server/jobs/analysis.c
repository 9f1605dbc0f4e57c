#include "jobs/analysis.h"

#include "sampling/samplers/exchange.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* ---- Estimating ---- */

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
    const hx_analysis *analysis = context;
    if (!analysis->may_overdraw)
        return hx_charge_add(analysis->charge, analysis->budget, bytes, "estimating the free energies", error);
    hx_charge_force(analysis->charge, analysis->budget, bytes);
    return HX_OK;
}

hx_status hx_analysis_estimate(hx_analysis *analysis, hx_estimate *estimate, hx_error *error) {
    enum { WINDOWS_IN_A_BUDGET = 16 };
    const hx_job_record *record = analysis->record;
    const int32_t states = (int32_t)record->state_count;
    const hx_samples none = hx_samples_empty((int32_t)record->replicas, states, states);
    hx_sample_source source = hx_sample_source_of(&none);
    source.count = record->samples;
    source.window_bytes = MIN(source.window_bytes, (size_t)analysis->budget->limit / WINDOWS_IN_A_BUDGET);
    source.read = read_window;
    source.charge = charge_owner;
    source.context = analysis;
    source.is_cancelled = analysis->is_cancelled;
    const hx_status status = hx_estimate_from_source(&source, NULL, estimate, error);
    hx_sample_source_close(&source);
    return status;
}

/* ---- As JSON ---- */

static json_t *number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

/* Takes both references. NULL if either is. */
static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

/* Null if there are no values, or no scale. */
static json_t *numbers(const double *values, int32_t count, double scale) {
    if (!values || isnan(scale))
        return json_null();
    json_t *list = json_array();
    for (int32_t i = 0; i < count; i++)
        list = append(list, number(values[i] * scale));
    return list;
}

static json_t *last_of(const double *values, int32_t count, double scale) {
    return values ? number(values[count - 1] * scale) : json_null();
}

json_t *hx_estimate_to_json(const hx_estimate *estimate, double thermal_energy) {
    const int32_t count = estimate->state_count;
    json_t *warnings = json_array();
    for (int i = 0; i < estimate->warning_count; i++)
        warnings = append(warnings, json_string(estimate->warnings[i]));
    /* clang-format off */
    return json_pack("{ss? so so so so so so so so so}",
                     "estimator", estimate->estimator,
                     "free_energies", numbers(estimate->free_energies, count, thermal_energy),
                     "free_energy_errors", numbers(estimate->errors, count, thermal_energy),
                     "delta_g", last_of(estimate->free_energies, count, thermal_energy),
                     "delta_g_error", last_of(estimate->errors, count, thermal_energy),
                     "reduced_free_energies", numbers(estimate->free_energies, count, 1),
                     "reduced_free_energy_errors", numbers(estimate->errors, count, 1),
                     "acceptance", count > 1 ? numbers(estimate->acceptance, count - 1, 1) : json_array(),
                     "effective_samples", number(estimate->effective_samples),
                     "warnings", warnings);
    /* clang-format on */
}

/* ---- Ladders ---- */

json_t *hx_next_stored_state(const char **cursor, const char *end) {
    json_error_t parsed;
    *cursor += strspn(*cursor, "[, \n");
    json_t *state = json_loadb(*cursor, (size_t)(end - *cursor), JSON_DISABLE_EOF_CHECK, &parsed);
    if (state)
        *cursor += parsed.position;
    return state;
}

static double thermal_energy_of(const json_t *state) {
    return hx_thermal_energy(&(hx_state){.temperature = json_number_value(json_object_get(state, "temperature"))});
}

double hx_stored_thermal_energy(const char *states) {
    const char *end = states + strlen(states);
    double common = 0;
    for (json_t *state; !isnan(common) && (state = hx_next_stored_state(&states, end)); json_decref(state)) {
        const double own = thermal_energy_of(state);
        common = common == 0 || own == common ? own : NAN;
    }
    return common > 0 && strcmp(states, "]") == 0 ? common : NAN;
}
