#include "jobs/estimate_json.h"

#include <math.h>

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

static json_t *repeat_delta_g(const hx_estimate *estimate, double thermal_energy) {
    if (!estimate->repeat_free_energies || isnan(thermal_energy))
        return json_null();
    json_t *list = json_array();
    for (size_t repeat = 0; repeat < (size_t)estimate->repeat_count; repeat++)
        list = append(list, last_of(estimate->repeat_free_energies + repeat * estimate->state_count,
                                    estimate->state_count, thermal_energy));
    return list;
}

/* ---- Slow motions ---- */

/* From [row_count][wells]. */
static json_t *rows_of(const double *shares, int32_t row_count, int32_t wells) {
    json_t *list = json_array();
    for (size_t row = 0; row < (size_t)row_count; row++)
        list = append(list, numbers(shares + row * wells, wells, 1));
    return list;
}

static json_t *rows_of_each_repeat(const double *shares, int32_t repeat_count, int32_t row_count, int32_t wells) {
    json_t *list = json_array();
    for (size_t repeat = 0; repeat < (size_t)repeat_count; repeat++)
        list = append(list, rows_of(shares + repeat * row_count * wells, row_count, wells));
    return list;
}

static json_t *motion_to_json(const hx_populations *all, int32_t index, const json_t *description) {
    const hx_motion_populations *motion = &all->of_motion[index];
    const int32_t wells = all->motions[index].well_count;
    /* clang-format off */
    json_t *found = json_pack("{sb sI so so so}",
        "converged", motion->verdict == HX_MOTION_CONVERGED,
        "transitions", (json_int_t)motion->transitions,
        "populations", rows_of(motion->pooled, all->state_count, wells),
        "repeat_populations", rows_of_each_repeat(motion->by_state, all->repeat_count, all->state_count, wells),
        "populations_over_time", rows_of_each_repeat(motion->by_period, all->repeat_count, all->period_count, wells));
    /* clang-format on */
    json_t *whole = json_deep_copy(description);
    if (json_object_update_new(whole, found) == 0)
        return whole;
    json_decref(whole);
    return NULL;
}

double hx_populations_json_bytes(const hx_populations *populations) {
    enum { BYTES_FOR_A_SHARE = 200 }; /* as a JSON value, as text, and in the reply */
    const double rows = (populations->repeat_count + 1.0) * (populations->state_count + populations->period_count);
    double wells = 0;
    for (int32_t i = 0; i < populations->motion_count; i++)
        wells += populations->motions[i].well_count;
    return BYTES_FOR_A_SHARE * rows * wells;
}

/* ---- The whole ---- */

json_t *hx_estimate_to_json(const hx_estimate *estimate, const json_t *motions, hx_thermal_energies thermal) {
    const int32_t count = estimate->state_count;
    json_t *warnings = json_array();
    for (int i = 0; i < estimate->warning_count; i++)
        warnings = append(warnings, json_string(estimate->warnings[i]));
    json_t *followed = json_array();
    for (int32_t i = 0; i < estimate->populations.motion_count; i++)
        followed = append(followed, motion_to_json(&estimate->populations, i, json_array_get(motions, (size_t)i)));
    /* clang-format off */
    return json_pack("{ss? so so so so so so so so so sI so so}",
                     "estimator", estimate->estimator,
                     "free_energies", numbers(estimate->free_energies, count, thermal.of_all),
                     "free_energy_errors", numbers(estimate->errors, count, thermal.of_all),
                     "delta_g", last_of(estimate->free_energies, count, thermal.of_ends),
                     "delta_g_error", last_of(estimate->errors, count, thermal.of_ends),
                     "repeat_delta_g", repeat_delta_g(estimate, thermal.of_ends),
                     "reduced_free_energies", numbers(estimate->free_energies, count, 1),
                     "reduced_free_energy_errors", numbers(estimate->errors, count, 1),
                     "acceptance", count > 1 ? numbers(estimate->acceptance, count - 1, 1) : json_array(),
                     "effective_samples", number(estimate->effective_samples),
                     "dropped_samples", (json_int_t)estimate->dropped_samples,
                     "motions", followed,
                     "warnings", warnings);
    /* clang-format on */
}

json_t *hx_switch_counts_to_json(const hx_switch_counts *counts, hx_thermal_energies thermal) {
    return json_pack("{sI sI sI so}", "ended", (json_int_t)counts->ended, "used", (json_int_t)counts->used, "blown_up",
                     (json_int_t)counts->blown_up, "mean_work",
                     numbers(counts->mean_work, HX_END_STATES, thermal.of_ends));
}

/* Sets `key` from the last item of the list `reduced_key`. */
static int set_from_reduced(json_t *fields, const char *key, const char *reduced_key, double thermal_energy) {
    const json_t *list = json_object_get(fields, reduced_key);
    const json_t *last = json_array_get(list, json_array_size(list) - 1);
    return json_object_set_new(fields, key,
                               number(json_is_number(last) ? json_number_value(last) * thermal_energy : NAN));
}

json_t *hx_kept_estimate_to_json(const char *kept, hx_thermal_energies thermal) {
    json_t *fields = hx_estimate_to_json(&(hx_estimate){0}, NULL, thermal);
    if (!kept)
        return fields;
    /* The first release kept a ΔG only where all states had one temperature. */
    if (json_object_update_new(fields, json_loads(kept, 0, NULL)) == 0 &&
        set_from_reduced(fields, "delta_g", "reduced_free_energies", thermal.of_ends) == 0 &&
        set_from_reduced(fields, "delta_g_error", "reduced_free_energy_errors", thermal.of_ends) == 0)
        return fields;
    json_decref(fields);
    return NULL;
}
