#include "model/forces/long_range_du_dp.h"

#include "model/forces/long_range.h"

#include <math.h>
#include <string.h>

/* ---- NonbondedForce ---- */

enum { REPULSION = 12 };

static double inverse_power(void *context, double r) {
    return pow(r, -*(const int *)context);
}

/* Adds `factor` times the derivatives of the sum of sqrt(e_i e_j) ((s_i + s_j) / 2)^n over i <= j. An atom's share of
 * that sum is a polynomial in its own sigma, whose coefficients are moments of all the atoms. */
static void add_power_du_dp(const hx_charge_lj *particles, int32_t count, int n, double factor, hx_charge_lj *du_dp) {
    double coefficients[REPULSION + 1] = {0}; /* from the highest power of sigma down */
    for (int32_t atom = 0; atom < count; atom++) {
        double term = sqrt(particles[atom].epsilon);
        for (int k = 0; k <= n; k++) {
            coefficients[k] += term;
            term *= particles[atom].sigma;
        }
    }
    double binomial = ldexp(1, -n);
    for (int k = 0; k <= n; k++) {
        coefficients[k] *= binomial;
        binomial = binomial * (n - k) / (k + 1);
    }
    for (int32_t atom = 0; atom < count; atom++) {
        const double sigma = particles[atom].sigma, epsilon = particles[atom].epsilon, root = sqrt(epsilon);
        if (!(epsilon > 0))
            continue;
        double share = 0, share_derivative = 0;
        for (int k = 0; k <= n; k++) {
            share_derivative = share_derivative * sigma + share;
            share = share * sigma + coefficients[k];
        }
        const double lower_power = pow(sigma, n - 1);
        du_dp[atom].sigma += factor * (root * share_derivative + n * epsilon * lower_power / 2);
        du_dp[atom].epsilon += factor * (share / root + sigma * lower_power) / 2;
    }
}

void hx_dispersion_du_dp(hx_build *build, const hx_state *state, hx_charge_lj *by_particles) {
    const hx_system *system = state->system;
    const hx_nonbonded_force *force = &system->forces[system->nonbonded_index].nonbonded;
    hx_state at_defaults = *state;
    at_defaults.globals = HX_SCRATCH(build, system->global_count, double);
    for (int global = 0; global < system->global_count; global++)
        at_defaults.globals[global] = system->globals[global].default_value;
    hx_charge_lj *particles = HX_SCRATCH(build, system->atom_count, hx_charge_lj);
    hx_state_particles(&at_defaults, particles);
    for (int n = REPULSION / 2; n <= REPULSION; n += REPULSION / 2) {
        double points = 0;
        const double integral = hx_missing_integral(inverse_power, &n, force->cutoff, force->switch_distance, &points);
        const double factor = (n == REPULSION ? 4 : -4) * hx_long_range_pair_weight(system->atom_count) * integral;
        add_power_du_dp(particles, system->atom_count, n, factor, by_particles);
    }
}

/* ---- CustomNonbondedForce ----
 * The formula is symmetric, so an atom's derivatives are those of its own side of each pair that it is in; and a
 * global's is half the sum of what the atoms find so, since each pair has two. */

enum { REMEMBERED_POINTS = 256 };

/* Formula operations that one state's derivatives may take: a few seconds' worth. */
static const double max_work = 3e9;

typedef struct {
    hx_build *build;
    const hx_pair_force *force;
    const hx_formula *formula;
    hx_atom_classes classes;
    int variable_count, column_count; /* the variables that are wanted: columns, and then globals */
    int *derivative_of;               /* each one's, among the formula's */
    double *sums;                     /* [atom_count][variable_count] */
    double work;
    /* The pair being integrated. The variables take mostly the same points, so the formula runs once for each. */
    hx_formula_inputs inputs;
    double *parameters, *scratch;
    int32_t order; /* its own class less its partner's. The lower is particle 1, so both ends break a tie alike */
    int variable, du_dp_count;
    double radii[REMEMBERED_POINTS];
    double *du_dp; /* [REMEMBERED_POINTS][du_dp_count] */
} tail;

static double derivative_at(void *context, double r) {
    tail *t = context;
    uint64_t bits;
    memcpy(&bits, &r, sizeof bits);
    const size_t place = (bits * 0x9E3779B97F4A7C15 >> 32) % REMEMBERED_POINTS;
    double *du_dp = t->du_dp + place * t->du_dp_count;
    if (t->radii[place] != r) {
        t->radii[place] = r;
        t->inputs.measures = &t->radii[place];
        hx_formula_evaluate(t->formula, &t->inputs, du_dp, t->scratch);
        t->work += (double)hx_formula_scratch_size(t->formula);
    }
    const int derivative = t->derivative_of[t->variable];
    if (t->variable >= t->column_count)
        return du_dp[derivative];
    const double first = du_dp[derivative], second = du_dp[t->column_count + derivative];
    return t->order < 0 ? first : t->order > 0 ? second : (first + second) / 2;
}

/* An inert partner makes the energy zero whatever the parameters; an inert atom, whatever the globals. */
static void add_integrals(tail *t, int32_t own, int32_t partner, double factor, double *sums) {
    const size_t row_bytes = t->force->parameter_count * sizeof(double);
    if (t->classes.inert[partner])
        return;
    t->order = own - partner;
    memcpy(t->parameters, t->classes.rows.keys[own < partner ? own : partner].bytes, row_bytes);
    memcpy(t->parameters + t->force->parameter_count, t->classes.rows.keys[own < partner ? partner : own].bytes,
           row_bytes);
    memset(t->radii, 0, sizeof t->radii);
    const int count = t->classes.inert[own] ? t->column_count : t->variable_count;
    for (t->variable = 0; t->variable < count; t->variable++) {
        sums[t->variable] +=
            factor * hx_missing_integral(derivative_at, t, t->force->cutoff, t->force->switch_distance, &t->work);
        if (t->work > max_work)
            hx_build_fail(t->build, HX_LIMIT_EXCEEDED,
                          "the derivatives of the long-range correction are past the limit of %.0f operations: there "
                          "are too many distinct sets of per-particle parameters for this expression",
                          max_work);
    }
}

typedef struct {
    const int32_t *atoms; /* NULL: all */
    int32_t count;
} atom_set;

static int32_t member(atom_set set, int32_t i) {
    return set.atoms ? set.atoms[i] : i;
}

static double *count_classes(tail *t, atom_set set) {
    double *counts = HX_SCRATCH(t->build, t->classes.rows.count, double);
    for (int32_t i = 0; i < set.count; i++)
        counts[t->classes.of_atom[member(set, i)]]++;
    t->work += set.count + t->classes.rows.count;
    return counts;
}

/* Gives each atom of `own` `factor` times its pairs with all of `partners`, and `self` times its pair with itself. */
static void add_set(tail *t, atom_set own, atom_set partners, double factor, double self) {
    const hx_arena *mark = t->build->scratch;
    const int32_t class_count = t->classes.rows.count;
    const double *own_counts = count_classes(t, own), *partner_counts = count_classes(t, partners);
    double *of_class = HX_SCRATCH(t->build, (size_t)class_count * t->variable_count, double);
    for (int32_t a = 0; a < class_count; a++)
        for (int32_t b = 0; own_counts[a] > 0 && b < class_count; b++)
            if (partner_counts[b] > 0)
                add_integrals(t, a, b, factor * partner_counts[b] + (a == b) * self,
                              of_class + (size_t)a * t->variable_count);
    for (int32_t i = 0; i < own.count; i++) {
        const size_t atom = member(own, i), of = t->classes.of_atom[atom];
        for (int v = 0; v < t->variable_count; v++)
            t->sums[atom * t->variable_count + v] += of_class[of * t->variable_count + v];
    }
    hx_scratch_release(t->build, mark);
}

/* The product of the two sets holds the pairs of the atoms in both twice, and those atoms with themselves. */
static void add_group(tail *t, const hx_interaction_group *group) {
    const atom_set first = {group->sets[0], group->sizes[0]}, second = {group->sets[1], group->sizes[1]};
    int32_t *in_both = HX_SCRATCH(t->build, first.count, int32_t);
    atom_set both = {in_both, 0};
    for (int32_t i = 0, j = 0; i < first.count && j < second.count;) {
        const int32_t a = group->sets[0][i], b = group->sets[1][j];
        if (a == b)
            in_both[both.count++] = a;
        i += a <= b;
        j += b <= a;
    }
    add_set(t, first, second, 1, 0);
    add_set(t, second, first, 1, 0);
    add_set(t, both, both, -1, -1);
}

static hx_atom_classes classes_in_state(hx_build *build, const hx_state *state, const hx_pair_force *force) {
    const int32_t atom_count = state->system->atom_count;
    hx_pair_force changed = *force;
    changed.parameters = HX_SCRATCH(build, (size_t)atom_count * force->parameter_count, double);
    hx_state_table(state, &force->table, changed.parameters);
    hx_atom_classes classes = hx_find_atom_classes(build, atom_count, &changed);
    classes.inert = HX_SCRATCH(build, classes.rows.count, bool);
    for (int32_t atom = 0; atom < atom_count; atom++)
        classes.inert[classes.of_atom[atom]] |= force->inert[atom];
    return classes;
}

void hx_long_range_du_dp(hx_build *build, const hx_state *state, const hx_derived_force *derived, double *by_table,
                         const ptrdiff_t *global_places, double *by_globals) {
    const int32_t atom_count = state->system->atom_count;
    const hx_pair_force *force = &state->system->forces[derived->table->force].pairs;
    const int first_global = 2 * force->parameter_count;
    tail t = {.build = build,
              .force = force,
              .formula = derived->formula,
              .classes = classes_in_state(build, state, force),
              .column_count = by_table ? force->parameter_count : 0,
              .parameters = HX_SCRATCH(build, first_global, double),
              .scratch = HX_SCRATCH(build, hx_formula_scratch_size(derived->formula), double),
              .du_dp_count = first_global + derived->global_count};
    t.inputs = (hx_formula_inputs){.parameters = t.parameters, .globals = state->globals};
    t.du_dp = HX_SCRATCH(build, (size_t)REMEMBERED_POINTS * t.du_dp_count, double);
    t.derivative_of = HX_SCRATCH(build, t.du_dp_count, int);
    for (int column = 0; column < t.column_count; column++)
        t.derivative_of[t.variable_count++] = column;
    for (int i = 0; by_globals && i < derived->global_count; i++)
        if (global_places[derived->globals[i]] != HX_NOT_WANTED)
            t.derivative_of[t.variable_count++] = first_global + i;
    t.sums = HX_SCRATCH(build, (size_t)atom_count * t.variable_count, double);

    if (force->group_count == 0)
        add_set(&t, (atom_set){NULL, atom_count}, (atom_set){NULL, atom_count}, 1, 1);
    for (int g = 0; g < force->group_count; g++)
        add_group(&t, &force->groups[g]);

    const double weight = hx_long_range_pair_weight(atom_count), *sum = t.sums;
    for (size_t atom = 0; atom < (size_t)atom_count; atom++) {
        for (int v = 0; v < t.column_count; v++)
            by_table[atom * t.column_count + v] += weight * *sum++;
        for (int v = t.column_count; v < t.variable_count; v++)
            by_globals[global_places[derived->globals[t.derivative_of[v] - first_global]]] += weight * *sum++ / 2;
    }
}
