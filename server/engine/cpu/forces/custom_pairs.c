/* CustomNonbondedForce. Interaction groups become bits of each atom, so that one search serves up to 64 of them; the
 * smaller set of each group leads it. */
#include "engine/cpu/forces/force_kinds.h"
#include "engine/cpu/forces/formula_batch.h"
#include "engine/cpu/forces/pair_search.h"
#include "physics/pair.h"

enum { LAYER_GROUPS = 64 };

typedef struct {
    hx_search *search;
    uint64_t (*sides)[2]; /* for each atom, the groups whose first and second set hold it; NULL: all pairs */
} layer;

typedef struct {
    int32_t first, second;
    real3 d;
    double inverse_r;
    double weight_over_r; /* the weight's derivative by r, over r */
} queued_pair;

typedef struct {
    hx_formula_batch batch;
    queued_pair items[HX_FORMULA_BATCH];
} pair_queue;

typedef struct {
    const hx_pair_force *force;
    int layer_count;
    layer *layers;
    pair_queue queues[2]; /* the second takes the pairs of atoms that vary, which each state evaluates anew */
    /* While a pass runs: */
    const hx_pass *pass;
    const layer *current;
} hx_cpu_pairs;

static void add_group(const hx_interaction_group *group, int bit, layer *into, uint8_t *roles) {
    if (group->sizes[0] == 0 || group->sizes[1] == 0)
        return;
    const int smaller = group->sizes[1] < group->sizes[0];
    for (int side = 0; side < 2; side++) {
        for (int32_t i = 0; i < group->sizes[side]; i++) {
            const int32_t atom = group->sets[side][i];
            into->sides[atom][side] |= (uint64_t)1 << bit;
            if (roles[atom] != HX_ROLE_LEADER)
                roles[atom] = side == smaller ? HX_ROLE_LEADER : HX_ROLE_FOLLOWER;
        }
    }
}

static layer create_layer(hx_build *build, int32_t atom_count, const hx_pair_force *force, int first_group) {
    layer made = {0};
    uint8_t *roles = HX_SCRATCH(build, atom_count, uint8_t);
    if (force->group_count > 0)
        made.sides = hx_keep(build, atom_count, sizeof *made.sides);
    for (int bit = 0; bit < LAYER_GROUPS && first_group + bit < force->group_count; bit++)
        add_group(&force->groups[first_group + bit], bit, &made, roles);
    for (int32_t atom = 0; atom < atom_count; atom++)
        if (force->inert[atom] || !made.sides)
            roles[atom] = force->inert[atom] ? HX_ROLE_ABSENT : HX_ROLE_LEADER;
    made.search = hx_search_create(build, atom_count, roles, force->method, force->cutoff, &force->exclusions);
    return made;
}

static void *create_pairs(hx_build *build, const hx_system *system, const hx_force *any) {
    const hx_pair_force *force = &any->pairs;
    hx_cpu_pairs *pairs = HX_KEEP(build, 1, hx_cpu_pairs);
    pairs->force = force;
    pairs->layer_count = force->group_count ? (force->group_count + LAYER_GROUPS - 1) / LAYER_GROUPS : 1;
    pairs->layers = HX_KEEP(build, pairs->layer_count, layer);
    for (int i = 0; i < pairs->layer_count; i++)
        pairs->layers[i] = create_layer(build, system->atom_count, force, i * LAYER_GROUPS);
    for (int q = 0; q <= (force->table.varying_count > 0); q++)
        pairs->queues[q].batch = hx_formula_batch_create(build, system, force->formula, 1, &force->table, 2);
    return pairs;
}

static void flush(const hx_cpu_pairs *pairs, pair_queue *queue) {
    hx_formula_batch *batch = &queue->batch;
    hx_formula_batch_evaluate(batch, pairs->pass);
    for (int item = 0; pairs->pass->forces && item < batch->count; item++) {
        const queued_pair *pair = &queue->items[item];
        const double du_dr_over_r = batch->weights[item] * batch->derivatives[0][item] * pair->inverse_r +
                                    pair->weight_over_r * batch->energies[item];
        hx_pass_add_pair_force(pairs->pass, pair->first, pair->second, pair->d, -du_dr_over_r);
    }
    batch->count = 0;
}

static void queue_pair(hx_cpu_pairs *pairs, int32_t first, int32_t second, real3 d, double r2, int group_count) {
    const hx_pair_force *force = pairs->force;
    pair_queue *queue = &pairs->queues[hx_row_varies(&force->table, first) || hx_row_varies(&force->table, second)];
    hx_formula_batch *batch = &queue->batch;
    const int item = batch->count++;
    const double r = sqrt(r2), inverse_r = r > 0 ? 1 / r : 0;
    hx_pair_term weight = {group_count, 0};
    if (force->method != HX_NO_CUTOFF && force->switch_distance >= 0 && r > force->switch_distance)
        weight =
            hx_switched(weight, r, inverse_r, force->switch_distance, 1 / (force->cutoff - force->switch_distance));
    queue->items[item] = (queued_pair){first, second, d, inverse_r, -weight.force_over_r};
    batch->weights[item] = weight.energy;
    batch->measures[0][item] = r;
    batch->rows[0][item] = first;
    batch->rows[1][item] = second;
    if (batch->count == HX_FORMULA_BATCH)
        flush(pairs, queue);
}

/* A formula should be symmetric. If it is not, particle 1 is the one from the first set, or else the lower. */
static void visit_pair(void *argument, int32_t i, int32_t j, real3 d, double r2) {
    hx_cpu_pairs *pairs = argument;
    const int32_t low = i < j ? i : j, high = i < j ? j : i;
    const real3 from_high = i < j ? d : hx_negate(d);
    uint64_t(*sides)[2] = pairs->current->sides;
    const uint64_t forward = sides ? sides[low][0] & sides[high][1] : 1;
    const uint64_t backward = sides ? sides[high][0] & sides[low][1] & ~forward : 0;
    if (forward)
        queue_pair(pairs, low, high, from_high, r2, __builtin_popcountll(forward));
    if (backward)
        queue_pair(pairs, high, low, hx_negate(from_high), r2, __builtin_popcountll(backward));
}

static void add_pairs(void *evaluator, const hx_pass *pass) {
    hx_cpu_pairs *pairs = evaluator;
    pairs->pass = pass;
    for (int i = 0; i < pairs->layer_count; i++) {
        pairs->current = &pairs->layers[i];
        hx_search_sort(pairs->current->search, pass->positions, &pass->pbc);
        hx_search_pairs(pairs->current->search, HX_PAIRS_WITH_LEADER, visit_pair, pairs);
    }
    for (int q = 0; q < 2; q++)
        if (pairs->queues[q].batch.count > 0)
            flush(pairs, &pairs->queues[q]);
}

const hx_cpu_force_ops hx_cpu_pairs_ops = {create_pairs, add_pairs};
