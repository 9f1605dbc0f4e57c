#include "model/state.h"

#include "model/forces/force_kinds.h"
#include "model/overrides.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void hx_state_table(const hx_state *state, const hx_parameter_table *table, double *values) {
    const size_t row_bytes = table->column_count * sizeof *values;
    if (table->row_count > 0 && row_bytes > 0)
        memcpy(values, table->values, table->row_count * row_bytes);
    for (int32_t i = 0; i < table->varying_count; i++) {
        const int32_t row = table->varying_rows[i];
        memcpy(values + (size_t)row * table->column_count, hx_state_row(state, table, row), row_bytes);
    }
}

hx_override hx_state_override(const hx_state *state, int table) {
    static const int32_t no_rows[1];
    const hx_parameter_table *of = state->system->parameter_tables[table];
    return (hx_override){table, HX_ALL_COLUMNS, of->varying_count, of->varying_count > 0 ? of->varying_rows : no_rows,
                         state->parameters + of->first_varying_value};
}

bool hx_state_changes_table(const hx_state *state, const hx_parameter_table *table, int first_column) {
    for (int32_t i = 0; i < table->varying_count; i++) {
        const int32_t row = table->varying_rows[i];
        const double *own = hx_state_row(state, table, row);
        for (int column = first_column; column < table->column_count; column++)
            if (own[column] != table->values[(size_t)row * table->column_count + column])
                return true;
    }
    return false;
}

void *hx_state_scratch_table(hx_build *build, const hx_state *state, const hx_parameter_table *table) {
    double *values = HX_SCRATCH(build, (size_t)table->row_count * table->column_count, double);
    hx_state_table(state, table, values);
    return values;
}

/* ---- Making a state ---- */

static void fill_state(hx_build *build, void *argument) {
    hx_state *state = argument;
    const hx_system *system = state->system;
    if (!isfinite(state->temperature) || state->temperature <= 0)
        hx_build_fail(build, HX_BAD_INPUT, "the temperature is %g K, but must be positive", state->temperature);
    if (!isfinite(state->pressure))
        hx_build_fail(build, HX_BAD_INPUT, "the pressure is %g bar, but must be finite", state->pressure);
    for (int i = 0; i < system->global_count; i++)
        if (!isfinite(state->globals[i]))
            hx_build_fail(build, HX_BAD_INPUT, "%.80s is %g, but must be finite", system->globals[i].name,
                          state->globals[i]);
    for (int f = 0; f < system->force_count; f++) {
        const hx_force *force = &system->forces[f];
        build->place = force->type;
        if (hx_model_ops_of(force)->set_state_terms)
            hx_model_ops_of(force)->set_state_terms(build, state, f);
    }
}

static void copy_varying_rows(hx_state *state) {
    double *next = state->parameters;
    for (int t = 0; t < state->system->parameter_table_count; t++) {
        const hx_parameter_table *table = state->system->parameter_tables[t];
        for (int32_t i = 0; i < table->varying_count; i++, next += table->column_count)
            memcpy(next, table->values + (size_t)table->varying_rows[i] * table->column_count,
                   table->column_count * sizeof *next);
    }
}

static size_t number_count(const hx_system *system) {
    return system->global_count + 2 * (size_t)system->force_count + system->varying_value_count;
}

/* Its arrays are zero, and follow each other from `globals` on. NULL if memory ran out. */
static hx_state *allocate_state(const hx_system *system, double temperature, double pressure) {
    hx_state *made = calloc(1, sizeof *made + number_count(system) * sizeof(double));
    if (!made)
        return NULL;
    made->system = system;
    made->temperature = temperature;
    made->pressure = system->barostat.kind == HX_BAROSTAT_NONE ? 0 : pressure;
    made->globals = (double *)(made + 1);
    made->constant_energies = made->globals + system->global_count;
    made->volume_coefficients = made->constant_energies + system->force_count;
    made->parameters = made->volume_coefficients + system->force_count;
    return made;
}

hx_status hx_state_copy(const hx_state *state, const hx_system *system, hx_state **copy, hx_error *error) {
    *copy = allocate_state(system, state->temperature, state->pressure);
    if (!*copy)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    const hx_system *own = state->system;
    const size_t forces = MIN(own->force_count, system->force_count) * sizeof(double);
    (*copy)->net_charge = state->net_charge;
    memcpy((*copy)->globals, state->globals, system->global_count * sizeof(double));
    memcpy((*copy)->constant_energies, state->constant_energies, forces);
    memcpy((*copy)->volume_coefficients, state->volume_coefficients, forces);
    memcpy((*copy)->parameters, state->parameters,
           MIN(own->varying_value_count, system->varying_value_count) * sizeof(double));
    return HX_OK;
}

hx_status hx_state_create_with(const hx_system *system, double temperature, double pressure, const double *globals,
                               const hx_overrides *overrides, hx_state **state, hx_error *error) {
    *state = NULL;
    hx_state *made = allocate_state(system, temperature, pressure);
    if (!made)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    for (int i = 0; i < system->global_count; i++)
        made->globals[i] = globals[i];
    copy_varying_rows(made);
    hx_status status = hx_overrides_apply(system, overrides, made->parameters, error);
    if (status == HX_OK)
        status = hx_build_run(fill_state, made, NULL, error);
    if (status == HX_OK)
        *state = made;
    else
        free(made);
    return status;
}

hx_status hx_state_create(const hx_system *system, double temperature, double pressure, const double *globals,
                          hx_state **state, hx_error *error) {
    return hx_state_create_with(system, temperature, pressure, globals, &(hx_overrides){0}, state, error);
}

static double between(double a, double b, double share) {
    return share == 1 ? b : a + share * (b - a);
}

typedef struct {
    const hx_state *a, *b;
    double share;
    hx_state **made;
} segment;

static double *all_between(hx_build *build, const double *a, const double *b, size_t count, double share) {
    double *values = HX_SCRATCH(build, count, double);
    for (size_t i = 0; i < count; i++)
        values[i] = between(a[i], b[i], share);
    return values;
}

static void make_between(hx_build *build, void *argument) {
    const segment *on = argument;
    const hx_state *a = on->a, *b = on->b;
    const hx_system *system = a->system;
    const double *values = all_between(build, a->parameters, b->parameters, system->varying_value_count, on->share);
    hx_override *items = HX_SCRATCH(build, system->parameter_table_count, hx_override);
    for (int t = 0; t < system->parameter_table_count; t++) {
        items[t] = hx_state_override(a, t);
        items[t].values = values + system->parameter_tables[t]->first_varying_value;
    }
    hx_error error;
    if (hx_state_create_with(system, between(a->temperature, b->temperature, on->share),
                             between(a->pressure, b->pressure, on->share),
                             all_between(build, a->globals, b->globals, system->global_count, on->share),
                             &(hx_overrides){system->parameter_table_count, items}, on->made, &error))
        hx_build_fail(build, error.status, "%s", error.message);
}

hx_status hx_state_between(const hx_state *a, const hx_state *b, double share, hx_state **state, hx_error *error) {
    *state = NULL;
    return hx_build_run(make_between, &(segment){a, b, share, state}, NULL, error);
}

static bool all_equal(const double *a, const double *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

bool hx_states_equal(const hx_state *a, const hx_state *b) {
    return a->temperature == b->temperature && a->pressure == b->pressure &&
           all_equal(a->globals, b->globals, a->system->global_count) &&
           all_equal(a->parameters, b->parameters, a->system->varying_value_count);
}

void hx_state_free(hx_state *state) {
    free(state);
}
