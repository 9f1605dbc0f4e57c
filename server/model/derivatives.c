#include "model/derivatives.h"

#include "model/expression/program.h"
#include "model/forces/atm.h"
#include "model/forces/force_kinds.h"
#include "model/forces/ljpme.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of the derivatives of long-range corrections by tables, over all states. */
static const double max_forceless_bytes = 1 << 30;

/* The derivatives of a state's volume_coefficients. */
struct hx_forceless_du_dp {
    double *by_globals;       /* as in a row */
    const double **by_tables; /* by force, or NULL; states with the same values share one */
    double by_any_charge;     /* of the background */
};

static const hx_nonbonded_force *nonbonded_of(const hx_system *system) {
    return system->nonbonded_index < 0 ? NULL : &system->forces[system->nonbonded_index].nonbonded;
}

/* ---- Formulas ---- */

/* Its `formula` is still the energy's, not the derived one. */
static hx_derived_force describe_force(const hx_force *force) {
    const hx_model_force_ops *ops = hx_model_ops_of(force);
    hx_derived_force described = ops->formula ? ops->formula(force) : (hx_derived_force){0};
    if (!described.formula)
        return described;
    described.global_count = described.formula->globals.count;
    described.globals = described.formula->globals.indices;
    return described;
}

hx_derived_force hx_derive_force(hx_build *build, const hx_system *system, int force) {
    hx_derived_force derived = describe_force(&system->forces[force]);
    if (!derived.formula || derived.table->column_count + derived.global_count == 0)
        return (hx_derived_force){0};
    const hx_formula_variables by = {derived.sides * derived.table->column_count, derived.global_count,
                                     derived.globals};
    const hx_arena *mark = build->scratch;
    derived.formula = hx_formula_derive(build, derived.formula, &by, system);
    hx_scratch_release(build, mark);
    return derived;
}

/* ---- The row ---- */

typedef struct {
    hx_derivatives *made;
    const hx_wanted_parameters *wanted;
    const hx_state *const *states;
    double forceless_bytes;
} making;

static void check_derivative_by(hx_build *build, const hx_system *system, int global) {
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++)
        if (hx_model_ops_of(force)->lacks_derivative_by && hx_model_ops_of(force)->lacks_derivative_by(force, global))
            hx_build_fail(build, HX_UNSUPPORTED,
                          "there is no derivative by %.80s, since the System's %s reads it. Take a difference of the "
                          "energies in two states",
                          system->globals[global].name, force->type);
}

static void place_globals(hx_build *build, const hx_wanted_parameters *wanted, hx_derivatives *made) {
    const hx_system *system = made->system;
    made->global_places = HX_KEEP(build, system->global_count, ptrdiff_t);
    for (int global = 0; global < system->global_count; global++)
        made->global_places[global] = HX_NOT_WANTED;
    for (int i = 0; i < wanted->global_count; i++) {
        const int global = wanted->globals[i];
        if (global < 0 || global >= system->global_count)
            hx_build_fail(build, HX_BAD_INPUT, "the System has no global parameter %d", global);
        if (made->global_places[global] != HX_NOT_WANTED)
            hx_build_fail(build, HX_BAD_INPUT, "the derivative by %.80s is asked for twice",
                          system->globals[global].name);
        check_derivative_by(build, system, global);
        made->global_places[global] = (ptrdiff_t)made->width++;
    }
}

static size_t size_of(const hx_parameter_table *table) {
    return (size_t)table->row_count * table->column_count;
}

static void place_tables(hx_build *build, const hx_wanted_parameters *wanted, hx_derivatives *made) {
    const hx_system *system = made->system;
    made->demands = HX_KEEP(build, system->force_count, hx_demand);
    for (int f = 0; f < system->force_count; f++)
        made->demands[f].table_at = HX_NOT_WANTED;
    made->of_exceptions.table_at = HX_NOT_WANTED;
    for (int i = 0; i < wanted->table_count; i++) {
        if (wanted->tables[i] < 0 || wanted->tables[i] >= system->parameter_table_count)
            hx_build_fail(build, HX_BAD_INPUT, "the System has no parameter table %d", wanted->tables[i]);
        const hx_parameter_table *table = system->parameter_tables[wanted->tables[i]];
        const bool of_exceptions =
            table->force == system->nonbonded_index && table == &nonbonded_of(system)->exception_table;
        hx_demand *demand = of_exceptions ? &made->of_exceptions : &made->demands[table->force];
        if (demand->table_at != HX_NOT_WANTED)
            hx_build_fail(build, HX_BAD_INPUT, "the derivative by %.80s is asked for twice", table->name);
        demand->table_at = (ptrdiff_t)made->width;
        made->width += size_of(table);
    }
}

static bool moves_any(const hx_derivatives *made, const hx_offset *offsets, int32_t count) {
    for (int32_t i = 0; i < count; i++)
        if (made->global_places[offsets[i].global] != HX_NOT_WANTED)
            return true;
    return false;
}

static void derive_formulas(hx_build *build, hx_derivatives *made) {
    const hx_system *system = made->system;
    made->derived = HX_KEEP(build, system->force_count, hx_derived_force);
    for (int f = 0; f < system->force_count; f++) {
        const hx_derived_force described = describe_force(&system->forces[f]);
        for (int i = 0; i < described.global_count; i++)
            made->demands[f].by_globals |= made->global_places[described.globals[i]] != HX_NOT_WANTED;
        build->place = system->forces[f].name;
        if (hx_is_demanded(made->demands[f]))
            made->derived[f] = hx_derive_force(build, system, f);
    }
    const hx_nonbonded_force *force = nonbonded_of(system);
    if (!force)
        return;
    made->demands[system->nonbonded_index].by_globals =
        moves_any(made, force->particle_offsets, force->particle_offset_count);
    made->of_exceptions.by_globals = moves_any(made, force->exception_offsets, force->exception_offset_count);
    if (hx_is_ljpme(force) &&
        (hx_is_demanded(made->demands[system->nonbonded_index]) || hx_is_demanded(made->of_exceptions))) {
        build->place = system->forces[system->nonbonded_index].name;
        hx_build_fail(build, HX_UNSUPPORTED, "there is no du/dp by the parameters of a force with the LJPME method");
    }
}

/* ---- The terms that exert no force ---- */

static bool has_same_rows(const hx_state *a, const hx_state *b, const hx_parameter_table *table) {
    const size_t at = table->first_varying_value, count = (size_t)table->varying_count * table->column_count;
    return count == 0 || memcmp(a->parameters + at, b->parameters + at, count * sizeof(double)) == 0;
}

static bool has_same_globals(const hx_state *a, const hx_state *b, const hx_derived_force *derived) {
    for (int i = 0; i < derived->global_count; i++)
        if (a->globals[derived->globals[i]] != b->globals[derived->globals[i]])
            return false;
    return true;
}

/* Returns the array to fill, or NULL if the table is not wanted or the last state's serves. */
static double *add_by_table(hx_build *build, making *m, int32_t set, const hx_parameter_table *table) {
    const hx_derivatives *made = m->made;
    const double **du_dp = &made->forceless[set].by_tables[table->force];
    if (made->demands[table->force].table_at == HX_NOT_WANTED)
        return NULL;
    if (set > 0 && has_same_rows(m->states[set], m->states[set - 1], table) &&
        has_same_globals(m->states[set], m->states[set - 1], &made->derived[table->force])) {
        *du_dp = made->forceless[set - 1].by_tables[table->force];
        return NULL;
    }
    m->forceless_bytes += (double)size_of(table) * sizeof(double);
    if (m->forceless_bytes > max_forceless_bytes)
        hx_build_fail(build, HX_LIMIT_EXCEEDED,
                      "the derivatives of its long-range correction in %d states are past the limit of %.0f bytes",
                      made->state_count, max_forceless_bytes);
    double *fresh = HX_KEEP(build, size_of(table), double);
    *du_dp = fresh;
    return fresh;
}

static void add_forceless(hx_build *build, making *m, int32_t set, int f) {
    const hx_derivatives *made = m->made;
    const hx_force *force = &made->system->forces[f];
    const hx_model_force_ops *ops = hx_model_ops_of(force);
    if (!ops->add_volume_du_dp)
        return;
    const hx_parameter_table *table = ops->long_range_table(force);
    const hx_volume_du_dp into = {
        .derived = &made->derived[f],
        .global_places = made->global_places,
        .by_table = table ? add_by_table(build, m, set, table) : NULL,
        .by_globals = made->demands[f].by_globals ? made->forceless[set].by_globals : NULL,
        .by_any_charge = &made->forceless[set].by_any_charge,
    };
    ops->add_volume_du_dp(build, m->states[set], force, &into);
}

static void make_derivatives(hx_build *build, void *argument) {
    making *m = argument;
    hx_derivatives *made = m->made;
    const hx_system *system = made->system;
    place_globals(build, m->wanted, made);
    place_tables(build, m->wanted, made);
    derive_formulas(build, made);
    made->states = hx_keep_copy(build, m->states, made->state_count, sizeof(const hx_state *));
    made->forceless = HX_KEEP(build, made->state_count, hx_forceless_du_dp);
    for (int32_t set = 0; set < made->state_count; set++) {
        made->forceless[set].by_globals = HX_KEEP(build, m->wanted->global_count, double);
        made->forceless[set].by_tables = HX_KEEP(build, system->force_count, const double *);
        for (int f = 0; f < system->force_count; f++) {
            const hx_arena *mark = build->scratch;
            build->place = system->forces[f].name;
            if (hx_is_demanded(made->demands[f]))
                add_forceless(build, m, set, f);
            hx_scratch_release(build, mark);
        }
    }
}

hx_status hx_derivatives_create(const hx_system *system, const hx_wanted_parameters *wanted,
                                const hx_state *const *states, int32_t state_count, hx_derivatives **derivatives,
                                hx_error *error) {
    *derivatives = NULL;
    HX_TRY(hx_refuse_atm(system, "du/dp", error));
    making m = {.made = calloc(1, sizeof *m.made), .wanted = wanted, .states = states};
    if (!m.made)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    *m.made = (hx_derivatives){.system = system, .state_count = state_count};
    const hx_status status = hx_build_run(make_derivatives, &m, &m.made->arena, error);
    if (status == HX_OK)
        *derivatives = m.made;
    else
        free(m.made);
    return status;
}

void hx_derivatives_free(hx_derivatives *derivatives) {
    if (derivatives)
        hx_arena_free(derivatives->arena);
    free(derivatives);
}

size_t hx_derivatives_width(const hx_derivatives *derivatives) {
    return derivatives->width;
}

/* ---- Finishing a row ---- */

/* A derivative that an offset does not move may be infinite. */
static double share(double scale, double derivative) {
    return scale == 0 ? 0 : scale * derivative;
}

typedef struct {
    hx_demand demand;
    const hx_charge_lj *du_dp;
    int32_t count;
    const hx_offset *offsets;
    int32_t offset_count;
    double by_any_charge;
} nonbonded_rows;

static void add_nonbonded_rows(const hx_derivatives *derivatives, nonbonded_rows rows, double *row) {
    for (int32_t i = 0; rows.demand.table_at != HX_NOT_WANTED && i < rows.count; i++) {
        double *values = row + rows.demand.table_at + 3 * (size_t)i;
        values[0] = rows.du_dp[i].charge + rows.by_any_charge;
        values[1] = rows.du_dp[i].sigma;
        values[2] = rows.du_dp[i].epsilon;
    }
    for (int32_t i = 0; i < rows.offset_count; i++) {
        const hx_offset *offset = &rows.offsets[i];
        const ptrdiff_t place = derivatives->global_places[offset->global];
        if (place == HX_NOT_WANTED)
            continue;
        const hx_charge_lj derivative = rows.du_dp[offset->target];
        row[place] += share(offset->scale.charge, derivative.charge + rows.by_any_charge) +
                      share(offset->scale.sigma, derivative.sigma) + share(offset->scale.epsilon, derivative.epsilon);
    }
}

static void add_volume_terms(const hx_derivatives *derivatives, const hx_forceless_du_dp *forceless,
                             double inverse_volume, double *row) {
    const hx_system *system = derivatives->system;
    for (int global = 0; global < system->global_count; global++) {
        const ptrdiff_t place = derivatives->global_places[global];
        if (place != HX_NOT_WANTED)
            row[place] += forceless->by_globals[place] * inverse_volume;
    }
    for (int f = 0; f < system->force_count; f++) {
        if (!forceless->by_tables[f])
            continue;
        const size_t size = size_of(hx_model_ops_of(&system->forces[f])->long_range_table(&system->forces[f]));
        double *values = row + derivatives->demands[f].table_at;
        for (size_t i = 0; i < size; i++)
            values[i] += forceless->by_tables[f][i] * inverse_volume;
    }
}

void hx_derivatives_finish(const hx_derivatives *derivatives, int32_t set, double volume,
                           const hx_nonbonded_du_dp *nonbonded, double *row) {
    const hx_system *system = derivatives->system;
    const hx_forceless_du_dp *forceless = &derivatives->forceless[set];
    const hx_nonbonded_force *force = nonbonded_of(system);
    const double inverse_volume = volume > 0 ? 1 / volume : 0;
    if (force) {
        add_nonbonded_rows(derivatives,
                           (nonbonded_rows){derivatives->demands[system->nonbonded_index], nonbonded->by_particles,
                                            system->atom_count, force->particle_offsets, force->particle_offset_count,
                                            forceless->by_any_charge * inverse_volume},
                           row);
        add_nonbonded_rows(derivatives,
                           (nonbonded_rows){derivatives->of_exceptions, nonbonded->by_exceptions,
                                            force->exception_count, force->exception_offsets,
                                            force->exception_offset_count, 0},
                           row);
    }
    add_volume_terms(derivatives, forceless, inverse_volume, row);
    for (size_t i = 0; i < derivatives->width; i++)
        row[i] = isfinite(row[i]) ? row[i] : (double)NAN;
}
