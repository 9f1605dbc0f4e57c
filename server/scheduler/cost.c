/* A step's cost is a sum over the forces of counts times rates. */
#include "scheduler/cost.h"

#include "model/expression/program.h"
#include "model/forces/velocity_force.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Seconds for one of each. */
typedef struct {
    double atom;
    double constraint; /* in a network */
    double term;       /* without its expression */
    double pair;       /* of a NonbondedForce */
    double custom_pair;
    double gbsa_pair;
    double operation;  /* an addition or a product, in an expression */
    double grid_point; /* for each unit of the sum of the prime factors of the grid's sizes */
    double water_atom; /* for each proposal */
} rates;

/* One core of a server. Proteins, membranes and solvated ligands take from about half to twice the estimate. */
static const rates cpu_rates = {300e-9, 1e-6, 50e-9, 7e-9, 20e-9, 100e-9, 0.5e-9, 1e-9, 3e-9};

/* About a quarter of an H100's speed in mixed precision (docs/performance.md), so that lesser cards are covered. */
static const rates gpu_rates = {1e-9, 50e-9, 0.2e-9, 20e-12, 20e-12, 150e-12, 0.5e-12, 1e-12, 50e-12};
static const double gpu_double_factor = 3;
static const double gpu_local_step_share = 0.5;

/* Pairs that would cost less than this in all are counted as near without a look at the frame. */
static const double negligible_seconds = 200e-6;
/* The sample is large enough to have 64 atoms of any clump whose pairs would take this long. */
static const double noticed_seconds = 0.010;
enum { NOTICED_ATOMS = 64, LEAST_SAMPLE = 32, MOST_SAMPLED_ATOMS = 16384 };

typedef struct {
    const hx_cost_model *model;
    const hx_system *system;
    const hx_coordinates_view *frame;
    const rates *rates;
    double pair_sums; /* the forces and interaction groups that may each need a sample */
    hx_cost cost;
} estimate;

static const rates *rates_of(const hx_cost_model *model) {
    return model->is_gpu ? &gpu_rates : &cpu_rates;
}

/* `varying_share` of the item is evaluated anew in each state. */
static void add(estimate *sum, hx_cost_item item, double seconds_each, double varying_share) {
    item.seconds = item.count * seconds_each * (sum->model->is_gpu && sum->model->is_double ? gpu_double_factor : 1);
    sum->cost.step_seconds += item.seconds;
    sum->cost.state_seconds += item.seconds * fmin(1, varying_share);
    if (item.seconds > sum->cost.largest.seconds)
        sum->cost.largest = item;
}

/* ---- Expressions ---- */

static double operation_weight(hx_op op) {
    enum { FUNCTION = 30, QUOTIENT = 4 };
    if ((op >= HX_OP_POWER && op <= HX_OP_ERFC) || op == HX_OP_CBRT)
        return FUNCTION;
    return (op >= HX_OP_LOOKUP && op <= HX_OP_RSQRT && op != HX_OP_NEGATE && op != HX_OP_SUBTRACT) ||
                   op == HX_OP_LIKELY_POWER
               ? QUOTIENT
               : 1;
}

static double formula_seconds(const estimate *sum, const hx_formula *formula) {
    double weight = formula->parameters.count;
    for (int32_t i = 0; i < formula->instruction_count; i++)
        weight += formula->instructions[i].is_uniform ? 0 : operation_weight(formula->instructions[i].op);
    return weight * sum->rates->operation;
}

static double varying_share(const hx_formula *formula, const hx_parameter_table *table, int rows_each) {
    return formula->globals.count > 0 ? 1 : (double)rows_each * table->varying_count / MAX(1, table->row_count);
}

static void add_terms(estimate *sum, const char *type, const hx_term_force *force) {
    if (force->count > 0)
        add(sum, (hx_cost_item){HX_COST_TERMS, type, force->count, .operations = force->formula->instruction_count},
            sum->rates->term * MAX(1, force->measure_count) + formula_seconds(sum, force->formula),
            varying_share(force->formula, &force->table, 1));
}

/* ---- Pairs ---- */

/* `group` is NULL for the pairs of all atoms. */
static hx_cost_item count_pairs(const estimate *sum, hx_pair_method method, double cutoff,
                                const hx_interaction_group *group, double seconds_each) {
    const int32_t atoms = sum->system->atom_count;
    const double pairs = group ? (double)group->sizes[0] * group->sizes[1] : atoms * (atoms - 1.0) / 2;
    if (method == HX_NO_CUTOFF)
        return (hx_cost_item){.cause = HX_COST_ALL_PAIRS, .count = pairs};
    hx_cost_item item = {.cause = HX_COST_NEAR_PAIRS, .count = sum->frame ? pairs : 0, .cutoff = cutoff};
    if (item.count * seconds_each < negligible_seconds / sum->pair_sums)
        return item;
    const double wanted = NOTICED_ATOMS * sqrt(pairs * seconds_each / noticed_seconds);
    const hx_crowding_query query = {
        .sets = {group ? group->sets[0] : NULL, group ? group->sets[1] : NULL},
        .sizes = {group ? group->sizes[0] : atoms, group ? group->sizes[1] : 0},
        .cutoff = cutoff,
        .is_periodic = method != HX_CUTOFF_NONPERIODIC,
        .has_bounded_grid = !sum->model->is_gpu,
        .sample_size = (int32_t)fmax(LEAST_SAMPLE, fmin(wanted, MOST_SAMPLED_ATOMS / sum->pair_sums)),
    };
    item.count *= hx_crowding_share(sum->frame, &query);
    return item;
}

static void add_custom_pairs(estimate *sum, const char *type, const hx_pair_force *force) {
    enum { GROUPS_IN_A_SEARCH = 64 };
    const double seconds_each = sum->rates->custom_pair + formula_seconds(sum, force->formula);
    hx_cost_item all = {0};
    for (int i = 0; i < MAX(1, force->group_count); i++) {
        const double earlier = all.count;
        all =
            count_pairs(sum, force->method, force->cutoff, force->group_count ? &force->groups[i] : NULL, seconds_each);
        all.count += earlier;
    }
    all.force = type;
    all.operations = force->formula->instruction_count;
    add(sum, all, seconds_each, varying_share(force->formula, &force->table, 2));
    const double searches = 1 + floor((double)force->group_count / GROUPS_IN_A_SEARCH);
    add(sum, (hx_cost_item){HX_COST_ATOMS, .count = sum->system->atom_count}, searches * sum->rates->term, 0);
}

static void add_gbsa(estimate *sum, const char *type, const hx_gbsa_force *force) {
    hx_cost_item item =
        count_pairs(sum, sum->model->is_gpu ? HX_NO_CUTOFF : force->method, force->cutoff, NULL, sum->rates->gbsa_pair);
    item.force = type;
    if (sum->model->is_gpu)
        item.cause = HX_COST_GBSA_PAIRS;
    add(sum, item, sum->rates->gbsa_pair, 0);
}

static void add_velocity_force(estimate *sum, const hx_velocity_force *force) {
    enum { EVALUATIONS_IN_A_STEP = 2 };
    static const char type[] = "velocity force";
    if (force->body.formula)
        add(sum,
            (hx_cost_item){HX_COST_TERMS, type, sum->system->atom_count,
                           .operations = force->body.formula->instruction_count},
            EVALUATIONS_IN_A_STEP * formula_seconds(sum, force->body.formula), 0);
    if (!force->pair.formula)
        return;
    const double seconds_each =
        EVALUATIONS_IN_A_STEP * (sum->rates->custom_pair + formula_seconds(sum, force->pair.formula));
    hx_cost_item item = count_pairs(sum, force->periodic ? HX_CUTOFF_PERIODIC : HX_CUTOFF_NONPERIODIC, force->cutoff,
                                    NULL, seconds_each);
    item.force = type;
    item.operations = force->pair.formula->instruction_count;
    add(sum, item, seconds_each, 0);
}

/* ---- NonbondedForce ---- */

static int sum_of_prime_factors(int number) {
    int sum = 0;
    for (int factor = 2; number > 1; factor++)
        for (; number % factor == 0; number /= factor)
            sum += factor;
    return sum;
}

/* Each costs the energy matrix a solution of the grid. */
static int count_charging_globals(const hx_system *system, const hx_nonbonded_force *force) {
    bool *is_counted = calloc((size_t)system->global_count + 1, sizeof *is_counted);
    int count = is_counted ? 0 : system->global_count;
    for (int32_t i = 0; is_counted && i < force->particle_offset_count; i++) {
        const hx_offset *offset = &force->particle_offsets[i];
        count += offset->scale.charge != 0 && !is_counted[offset->global];
        is_counted[offset->global] |= offset->scale.charge != 0;
    }
    free(is_counted);
    return count;
}

static void add_nonbonded(estimate *sum, const char *type, const hx_nonbonded_force *force) {
    enum { MOST_GPU_CHARGING_GLOBALS = 8 }; /* with more, the CUDA engine evaluates each state in full */
    const int32_t atoms = sum->system->atom_count;
    const int charging = force->method == HX_PME ? count_charging_globals(sum->system, force) : 0;
    const bool all_varies = sum->model->is_gpu && charging > MOST_GPU_CHARGING_GLOBALS;
    const double varying_atoms =
        all_varies ? atoms : force->particle_offset_count + force->particle_table.varying_count;
    hx_cost_item pairs = count_pairs(sum, force->method, force->cutoff, NULL, sum->rates->pair);
    pairs.force = type;
    add(sum, pairs, sum->rates->pair, 2 * varying_atoms / atoms);
    add(sum, (hx_cost_item){HX_COST_TERMS, type, .count = force->exception_count}, sum->rates->term,
        varying_atoms / atoms);
    if (force->method != HX_PME)
        return;
    const int *grid = force->grid;
    const int factors = sum_of_prime_factors(grid[0]) + sum_of_prime_factors(grid[1]) + sum_of_prime_factors(grid[2]);
    const hx_cost_item points = {force->wave_limits[0] > 0 ? HX_COST_EWALD_GRID : HX_COST_PME_GRID, type,
                                 .count = (double)grid[0] * grid[1] * grid[2]};
    const bool grid_varies = all_varies || force->particle_table.varying_count > 0;
    const double before = sum->cost.step_seconds;
    add(sum, points, factors * sum->rates->grid_point, grid_varies);
    sum->cost.row_seconds += grid_varies ? 0 : charging * (sum->cost.step_seconds - before);
}

/* ---- The whole ---- */

static void add_force(estimate *sum, const hx_force *force) {
    switch (force->kind) {
    case HX_FORCE_TERMS:
        add_terms(sum, force->type, &force->terms);
        break;
    case HX_FORCE_NONBONDED:
        add_nonbonded(sum, force->type, &force->nonbonded);
        break;
    case HX_FORCE_PAIRS:
        add_custom_pairs(sum, force->type, &force->pairs);
        break;
    case HX_FORCE_CENTROIDS:
        add_terms(sum, force->type, &force->centroids.terms);
        break;
    case HX_FORCE_GBSA:
        add_gbsa(sum, force->type, &force->gbsa);
        break;
    case HX_FORCE_NO_ENERGY:
        break;
    }
}

hx_cost hx_cost_estimate(const hx_cost_model *model, const hx_system *system, const hx_coordinates_view *frame) {
    estimate sum = {.model = model, .system = system, .frame = frame, .rates = rates_of(model), .pair_sums = 1};
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++)
        sum.pair_sums += force->kind == HX_FORCE_PAIRS ? MAX(1, force->pairs.group_count) : 0;
    const hx_lists *networks = &system->constraints.networks;
    add(&sum, (hx_cost_item){HX_COST_ATOMS, .count = system->atom_count}, sum.rates->atom, 0);
    if (networks->count > 0)
        add(&sum, (hx_cost_item){HX_COST_TERMS, "constraints", .count = networks->starts[networks->count]},
            sum.rates->constraint, 0);
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++)
        add_force(&sum, force);
    if (system->velocity_force)
        add_velocity_force(&sum, system->velocity_force);
    return sum.cost;
}

double hx_cost_of_row(const hx_cost *cost, const hx_workload *workload) {
    if (workload->row_states <= 1)
        return cost->step_seconds;
    return cost->step_seconds + cost->row_seconds + (workload->row_states - 1) * cost->state_seconds;
}

double hx_cost_of_local_move(const hx_cost_model *model, const hx_cost *cost, const hx_workload *workload) {
    return workload->local_steps * cost->step_seconds * (model->is_gpu ? gpu_local_step_share : 1);
}

double hx_cost_of_water_chain(const hx_cost_model *model, const hx_system *system, const hx_cost *cost,
                              const hx_workload *workload) {
    if (workload->water_proposals == 0)
        return 0;
    return 2 * cost->step_seconds + workload->water_proposals * rates_of(model)->water_atom * system->atom_count;
}
