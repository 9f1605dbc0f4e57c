/* A step's cost is a sum over the forces of counts times rates. */
#include "scheduler/cost.h"

#include "model/expression/program.h"
#include "model/forces/atm.h"
#include "model/forces/force_kinds.h"
#include "model/forces/velocity_force.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Seconds for one of each. */
typedef struct {
    double atom;
    double constraint; /* in a network */
    double term;       /* without its expression */
    double pair;       /* of a NonbondedForce */
    double custom_pair;
    double operation;    /* an addition or a product, in an expression */
    double grid_point;   /* for each unit of the sum of the prime factors of the grid's sizes */
    double scanned_atom; /* in one of a move's scans */
} rates;

/* One core of a server. Proteins, membranes and solvated ligands take from about half to twice the estimate. */
static const rates cpu_rates = {300e-9, 1e-6, 50e-9, 7e-9, 20e-9, 0.5e-9, 1e-9, 3e-9};

/* About a quarter of an H100's speed in mixed precision (docs/performance.md), so that lesser cards are covered. */
static const rates gpu_rates = {1e-9, 50e-9, 0.2e-9, 20e-12, 20e-12, 0.5e-12, 1e-12, 50e-12};
static const double gpu_double_factor = 3;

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

static int32_t operations_of(const hx_force_load *load) {
    return load->formula ? load->formula->instruction_count : 0;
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

static double pair_seconds(const estimate *sum, const hx_force_load *load) {
    if (load->pairs.seconds_each > 0)
        return load->pairs.seconds_each;
    return load->formula ? sum->rates->custom_pair + formula_seconds(sum, load->formula) : sum->rates->pair;
}

static void add_pairs(estimate *sum, const char *type, const hx_force_load *load) {
    const double seconds_each = pair_seconds(sum, load);
    const hx_pair_method method = load->pairs.ignores_cutoff ? HX_NO_CUTOFF : load->pairs.method;
    hx_cost_item all = {0};
    for (int i = 0; i < MAX(1, load->pairs.group_count); i++) {
        const double earlier = all.count;
        all = count_pairs(sum, method, load->pairs.cutoff, load->pairs.group_count ? &load->pairs.groups[i] : NULL,
                          seconds_each);
        all.count += earlier;
    }
    all.force = type;
    all.operations = operations_of(load);
    if (load->pairs.ignores_cutoff)
        all.cause = HX_COST_PAIRS_DESPITE_CUTOFF;
    add(sum, all, seconds_each, load->varying_share);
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

/* ---- The whole ---- */

static void add_grid(estimate *sum, const char *type, const hx_force_load *load) {
    const hx_cost_item points = {load->grid.is_ewald_sum ? HX_COST_EWALD_GRID : HX_COST_PME_GRID, type,
                                 .count = load->count};
    const double before = sum->cost.step_seconds;
    add(sum, points, load->weight * sum->rates->grid_point, load->varying_share);
    sum->cost.row_seconds += load->grid.extra_solutions * (sum->cost.step_seconds - before);
}

static void add_load(estimate *sum, const char *type, const hx_force_load *load) {
    switch (load->kind) {
    case HX_LOAD_TERMS:
        add(sum, (hx_cost_item){HX_COST_TERMS, type, load->count, .operations = operations_of(load)},
            sum->rates->term * load->weight + (load->formula ? formula_seconds(sum, load->formula) : 0),
            load->varying_share);
        break;
    case HX_LOAD_PAIRS:
        add_pairs(sum, type, load);
        break;
    case HX_LOAD_ATOMS:
        add(sum, (hx_cost_item){HX_COST_ATOMS, .count = load->count}, load->weight * sum->rates->term,
            load->varying_share);
        break;
    case HX_LOAD_GRID:
        add_grid(sum, type, load);
        break;
    }
}

static void count_pair_sums(estimate *sum, const char *type, const hx_force_load *load) {
    (void)type;
    if (load->kind == HX_LOAD_PAIRS && load->formula)
        sum->pair_sums += MAX(1, load->pairs.group_count);
}

static void visit_loads(estimate *sum, bool in_atm,
                        void (*visit)(estimate *, const char *type, const hx_force_load *)) {
    const hx_system *system = sum->system;
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++) {
        const hx_model_force_ops *ops = hx_model_ops_of(force);
        hx_force_load loads[HX_MAX_FORCE_LOADS];
        const int count =
            ops->list_loads && force->in_atm == in_atm ? ops->list_loads(system, force, sum->model->is_gpu, loads) : 0;
        for (int i = 0; i < count; i++)
            visit(sum, force->type, &loads[i]);
    }
}

/* The frame's positions as doubles, with room after them for as many more. NULL if memory ran out. */
static double *copy_positions(const hx_coordinates_view *frame, size_t count) {
    double *positions = calloc(2 * count, sizeof *positions);
    if (positions && !frame->is_single)
        memcpy(positions, frame->positions, count * sizeof *positions);
    for (size_t i = 0; positions && frame->is_single && i < count; i++) {
        float position;
        memcpy(&position, (const char *)frame->positions + i * sizeof position, sizeof position);
        positions[i] = position;
    }
    return positions;
}

/* An ATMForce's inner forces, in each of its frames: displacements may crowd atoms that were far apart. */
static void add_inner_forces(estimate *sum) {
    const hx_coordinates_view *frame = sum->frame;
    const size_t count = 3 * (size_t)sum->system->atom_count;
    double *positions = frame ? copy_positions(frame, count) : NULL;
    hx_coordinates_view displaced;
    for (int which = 0; which < HX_ATM_FRAMES; which++) {
        if (positions) {
            hx_atm_displace(sum->system, which, positions, positions + count);
            displaced = (hx_coordinates_view){.positions = positions + count, .box = frame->box};
            sum->frame = &displaced;
        }
        visit_loads(sum, true, add_load);
    }
    sum->frame = frame;
    free(positions);
}

hx_cost hx_cost_estimate(const hx_cost_model *model, const hx_system *system, const hx_coordinates_view *frame) {
    estimate sum = {.model = model, .system = system, .frame = frame, .rates = rates_of(model), .pair_sums = 1};
    visit_loads(&sum, false, count_pair_sums);
    visit_loads(&sum, true, count_pair_sums);
    const hx_lists *networks = &system->constraints.networks;
    add(&sum, (hx_cost_item){HX_COST_ATOMS, .count = system->atom_count}, sum.rates->atom, 0);
    if (networks->count > 0)
        add(&sum, (hx_cost_item){HX_COST_TERMS, "constraints", .count = networks->starts[networks->count]},
            sum.rates->constraint, 0);
    visit_loads(&sum, false, add_load);
    if (system->atm)
        add_inner_forces(&sum);
    if (system->velocity_force)
        add_velocity_force(&sum, system->velocity_force);
    return sum.cost;
}

double hx_cost_of_row(const hx_cost *cost, const hx_workload *workload) {
    if (workload->row_states <= 1)
        return cost->step_seconds;
    return cost->step_seconds + cost->row_seconds + (workload->row_states - 1) * cost->state_seconds;
}

double hx_cost_of_move(const hx_cost_model *model, const hx_system *system, const hx_cost *cost, const hx_move *move) {
    const hx_move_cost *each = &move->type->cost;
    const double steps = each->fixed_steps + move->call_size * each->unit_steps * (model->is_gpu ? each->gpu_share : 1);
    return steps * cost->step_seconds +
           move->call_size * each->unit_scans * rates_of(model)->scanned_atom * system->atom_count;
}
