#include "model/forces/long_range.h"

#include "model/expression/program.h"

#include <string.h>

enum { MAX_CLASSES = 2048, MAX_BISECTIONS = 70, LEAST_POINTS = 24, MAX_POINTS = 50000 };

/* Formula operations that one coefficient may take: a few seconds' worth. */
static const double max_work = 3e9;

/* ---- The integral of r^2 U(r) over what is left out ---- */

typedef struct {
    double (*energy)(void *context, double r);
    void *context;
    double cutoff;
    double switch_distance;
    bool in_switch; /* which of the two stretches is being integrated */
    int points;     /* how many the integral has taken */
} integrand;

/* x runs from 0 to 1: across the switch, or else as cutoff / r. */
static double integrand_at(integrand *f, double x) {
    if (f->in_switch) {
        const double width = f->cutoff - f->switch_distance, r = f->switch_distance + x * width;
        return x * x * x * (10 + x * (6 * x - 15)) * r * r * width * f->energy(f->context, r);
    }
    const double r = f->cutoff / x;
    return r * r * r / x * f->energy(f->context, r);
}

/* Eight-point Gauss-Legendre. Adds the integral of the magnitude to `magnitude`. */
static double gauss(integrand *f, double low, double high, double *magnitude) {
    static const double nodes[] = {0.1834346424956498, 0.5255324099163290, 0.7966664774136267, 0.9602898564975363};
    static const double weights[] = {0.3626837833783620, 0.3137066458778873, 0.2223810344533745, 0.1012285362903763};
    const double middle = (low + high) / 2, radius = (high - low) / 2;
    double sum = 0;
    for (int i = 0; i < 8; i++) {
        const double term =
            radius * weights[i / 2] * integrand_at(f, middle + (i % 2 ? radius : -radius) * nodes[i / 2]);
        sum += term;
        *magnitude += fabs(term);
    }
    f->points += 8;
    return sum;
}

/* Halves the interval until that changes nothing. NaN if it never settles. */
static double refine(integrand *f, double low, double high, double estimate, double tolerance, int depth) {
    const double middle = (low + high) / 2;
    double magnitude = 0;
    const double left = gauss(f, low, middle, &magnitude), right = gauss(f, middle, high, &magnitude);
    if (fabs(left + right - estimate) <= fmax(tolerance, 1e-9 * magnitude))
        return left + right;
    if (depth == MAX_BISECTIONS || f->points > MAX_POINTS || !isfinite(magnitude))
        return NAN;
    const double first = refine(f, low, middle, left, tolerance, depth + 1);
    return isnan(first) ? first : first + refine(f, middle, high, right, tolerance, depth + 1);
}

static double missing_integral(integrand *f) {
    double total = 0;
    f->points = 0;
    for (int stretch = 0; stretch <= (f->switch_distance >= 0); stretch++) {
        f->in_switch = stretch;
        double magnitude = 0;
        const double estimate = gauss(f, 0, 1, &magnitude);
        total += refine(f, 0, 1, estimate, 1e-9 * magnitude + 1e-18, 0);
    }
    return total;
}

double hx_missing_integral(double (*energy)(void *context, double r), void *context, double cutoff,
                           double switch_distance, double *points) {
    integrand f = {energy, context, cutoff, switch_distance, .points = 0};
    const double total = missing_integral(&f);
    *points += f.points;
    return total;
}

/* OpenMM averages over N (N + 1) / 2 pairs. */
double hx_long_range_pair_weight(int32_t atom_count) {
    return 4 * M_PI * atom_count / (atom_count + 1.0);
}

/* ---- NonbondedForce ---- */

static double inverse_power(void *context, double r) {
    return pow(r, -*(const int *)context);
}

/* The sum of sqrt(e_i e_j) ((s_i + s_j) / 2)^n over i <= j. The binomial theorem makes it linear in the atoms. */
static double sum_over_pairs(const hx_charge_lj *particles, int32_t count, int n) {
    double moments[13] = {0}, diagonal = 0;
    for (int32_t atom = 0; atom < count; atom++) {
        const double root = sqrt(particles[atom].epsilon);
        double term = root;
        for (int k = 0; k < n; k++) {
            moments[k] += term;
            term *= particles[atom].sigma;
        }
        moments[n] += term;
        diagonal += root * term;
    }
    double all = 0, binomial = 1;
    for (int k = 0; k <= n; k++) {
        all += binomial * moments[k] * moments[n - k];
        binomial = binomial * (n - k) / (k + 1);
    }
    return (ldexp(all, -n) + diagonal) / 2;
}

double hx_dispersion_coefficient(hx_build *build, const hx_system *system, const hx_nonbonded_force *force) {
    hx_charge_lj *particles = HX_SCRATCH(build, system->atom_count, hx_charge_lj);
    memcpy(particles, force->particles, system->atom_count * sizeof *particles);
    for (int32_t i = 0; i < force->particle_offset_count; i++) {
        const hx_offset *offset = &force->particle_offsets[i];
        particles[offset->target].sigma += system->globals[offset->global].default_value * offset->scale.sigma;
        particles[offset->target].epsilon += system->globals[offset->global].default_value * offset->scale.epsilon;
    }
    double sum = 0;
    for (int n = 6; n <= 12; n += 6) {
        integrand f = {inverse_power, &n, force->cutoff, force->switch_distance, .points = 0};
        sum += (n == 6 ? -4 : 4) * sum_over_pairs(particles, system->atom_count, n) * missing_integral(&f);
    }
    if (!isfinite(sum))
        hx_build_fail(build, HX_BAD_INPUT,
                      "the dispersion correction is not finite: is the switching distance 0, or an epsilon negative "
                      "once its offsets are added?");
    return hx_long_range_pair_weight(system->atom_count) * sum;
}

/* ---- CustomNonbondedForce ---- */

typedef struct {
    int32_t classes[2];
    double weight;
} class_pair;

struct hx_long_range {
    double *parameters; /* [class][parameter_count] */
    int32_t pair_count;
    class_pair *pairs;
    bool is_constant; /* the formula reads no global */
    double coefficient;
};

hx_atom_classes hx_find_atom_classes(hx_build *build, int32_t atom_count, const hx_pair_force *force) {
    const int count = force->parameter_count;
    bool *is_read = HX_SCRATCH(build, count, bool);
    for (int32_t i = 0; i < force->formula->parameters.count; i++)
        is_read[force->formula->parameters.indices[i] % count] = true;
    double *row = HX_SCRATCH(build, count, double);
    hx_atom_classes classes = {.of_atom = HX_SCRATCH(build, atom_count, int32_t)};
    for (int32_t atom = 0; atom < atom_count; atom++) {
        for (int i = 0; i < count; i++)
            row[i] = is_read[i] ? force->parameters[(size_t)atom * count + i] : 0;
        classes.of_atom[atom] = hx_keys_add(build, &classes.rows, row, count * sizeof *row);
    }
    return classes;
}

/* How many atoms of each class a set holds. */
typedef struct {
    double *counts;
    int32_t *present;
    int32_t present_count;
} census;

static void count_atom(census *counted, const hx_atom_classes *classes, int32_t atom) {
    const int32_t class_index = classes->of_atom[atom];
    if (!classes->inert[class_index] && counted->counts[class_index]++ == 0)
        counted->present[counted->present_count++] = class_index;
}

/* Adds `factor` times the ordered pairs from two sets, and `self` times the first set's atoms, to the upper triangle.
 */
static void add_pairs(double *pairs, size_t class_count, const census *a, const census *b, double factor, double self) {
    for (int32_t i = 0; i < a->present_count; i++) {
        const size_t p = (size_t)a->present[i];
        pairs[p * class_count + p] += self * a->counts[p];
        for (int32_t j = 0; j < b->present_count; j++) {
            const size_t q = (size_t)b->present[j];
            pairs[p < q ? p * class_count + q : q * class_count + p] += factor * a->counts[p] * b->counts[q];
        }
    }
}

/* The `censuses` are for the two sets and for the atoms in both, whose pairs the sets' product holds twice. */
static void count_group(const hx_interaction_group *group, const hx_atom_classes *classes, census censuses[3]) {
    for (census *counted = censuses; counted < censuses + 3; counted++)
        while (counted->present_count > 0)
            counted->counts[counted->present[--counted->present_count]] = 0;
    for (int side = 0; side < 2; side++)
        for (int32_t i = 0; i < group->sizes[side]; i++)
            count_atom(&censuses[side], classes, group->sets[side][i]);
    for (int32_t i = 0, j = 0; i < group->sizes[0] && j < group->sizes[1];) {
        const int32_t a = group->sets[0][i], b = group->sets[1][j];
        if (a == b)
            count_atom(&censuses[2], classes, a);
        i += a <= b;
        j += b <= a;
    }
}

static _Noreturn void fail_too_costly(hx_build *build) {
    hx_build_fail(build, HX_LIMIT_EXCEEDED,
                  "the long-range correction is past the limit of %.0f operations: there are too many distinct sets of "
                  "per-particle parameters for this expression",
                  max_work);
}

static double *count_pairs(hx_build *build, int32_t atom_count, const hx_pair_force *force,
                           const hx_atom_classes *classes) {
    const size_t count = (size_t)classes->rows.count;
    double *pairs = HX_SCRATCH(build, count * count, double), work = 0;
    census censuses[3];
    for (int i = 0; i < 3; i++)
        censuses[i] = (census){HX_SCRATCH(build, count, double), HX_SCRATCH(build, count, int32_t), 0};
    if (force->group_count == 0) {
        for (int32_t atom = 0; atom < atom_count; atom++)
            count_atom(&censuses[0], classes, atom);
        add_pairs(pairs, count, &censuses[0], &censuses[0], 0.5, 0.5);
    }
    for (int g = 0; g < force->group_count; g++) {
        count_group(&force->groups[g], classes, censuses);
        work += 2.0 * censuses[0].present_count * censuses[1].present_count;
        if (work > max_work)
            fail_too_costly(build);
        add_pairs(pairs, count, &censuses[0], &censuses[1], 1, 0);
        add_pairs(pairs, count, &censuses[2], &censuses[2], -0.5, -0.5);
    }
    return pairs;
}

const hx_long_range *hx_long_range_prepare(hx_build *build, const hx_system *system, const hx_pair_force *force,
                                           const hx_atom_classes *classes) {
    const int32_t count = classes->rows.count;
    if (count > MAX_CLASSES)
        hx_build_fail(build, HX_LIMIT_EXCEEDED,
                      "the long-range correction has %d distinct sets of per-particle parameters, past the limit of %d",
                      count, MAX_CLASSES);
    hx_long_range *range = HX_KEEP(build, 1, hx_long_range);
    range->parameters = HX_KEEP(build, count * force->parameter_count, double);
    for (int32_t c = 0; c < count; c++)
        memcpy(range->parameters + c * force->parameter_count, classes->rows.keys[c].bytes, classes->rows.keys[c].size);

    const double *pairs = count_pairs(build, system->atom_count, force, classes);
    for (int32_t i = 0; i < count * count; i++)
        range->pair_count += pairs[i] != 0;
    if ((double)range->pair_count * LEAST_POINTS * (double)hx_formula_scratch_size(force->formula) > max_work)
        fail_too_costly(build);
    class_pair *next = range->pairs = HX_KEEP(build, range->pair_count, class_pair);
    for (int32_t i = 0; i < count * count; i++)
        if (pairs[i] != 0)
            *next++ = (class_pair){{i / count, i % count}, pairs[i] * hx_long_range_pair_weight(system->atom_count)};

    if (force->formula->globals.count == 0) {
        hx_pair_force prepared = *force;
        prepared.long_range = range;
        range->coefficient = hx_long_range_coefficient(build, &prepared, NULL);
        range->is_constant = true;
    }
    return range;
}

typedef struct {
    const hx_formula *formula;
    const double *parameters;
    const double *globals;
    double *scratch;
} pair_context;

static double pair_energy(void *context, double r) {
    const pair_context *pair = context;
    double derivative;
    return hx_formula_evaluate(pair->formula, &(hx_formula_inputs){&r, pair->parameters, pair->globals}, &derivative,
                               pair->scratch);
}

double hx_long_range_coefficient(hx_build *build, const hx_pair_force *force, const double *globals) {
    const hx_long_range *range = force->long_range;
    if (range->is_constant)
        return range->coefficient;
    const size_t size = hx_formula_scratch_size(force->formula), row = (size_t)force->parameter_count;
    double *parameters = HX_SCRATCH(build, 2 * row, double);
    pair_context context = {force->formula, parameters, globals, HX_SCRATCH(build, size, double)};
    integrand f = {pair_energy, &context, force->cutoff, force->switch_distance, .points = 0};
    double sum = 0, work = 0;
    for (const class_pair *pair = range->pairs; pair < range->pairs + range->pair_count; pair++) {
        for (int side = 0; side < 2; side++)
            memcpy(parameters + side * row, range->parameters + pair->classes[side] * row, row * sizeof(double));
        sum += pair->weight * missing_integral(&f);
        work += f.points * (double)size;
        if (work > max_work)
            fail_too_costly(build);
        if (!isfinite(sum))
            hx_build_fail(build, HX_BAD_INPUT,
                          "the long-range correction does not converge: beyond the cutoff, the energy must be finite "
                          "and fall faster than 1/r^3");
    }
    return sum;
}

double hx_long_range_coefficient_with(hx_build *build, const hx_system *system, const hx_pair_force *force,
                                      double *parameters, const double *globals) {
    hx_pair_force changed = *force;
    changed.parameters = parameters;
    hx_atom_classes classes = hx_find_atom_classes(build, system->atom_count, &changed);
    classes.inert = HX_SCRATCH(build, classes.rows.count, bool);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        classes.inert[classes.of_atom[atom]] |= force->inert[atom];
    changed.long_range = hx_long_range_prepare(build, system, &changed, &classes);
    return hx_long_range_coefficient(build, &changed, globals);
}
