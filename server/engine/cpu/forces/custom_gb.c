/* CustomGBForce, in the three passes of model/forces/gb_formulas.h. */
#include "engine/cpu/forces/force_kinds.h"
#include "engine/cpu/forces/formula_batch.h"
#include "engine/cpu/forces/pair_search.h"
#include "model/forces/gb_formulas.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Added to r^2, as on a GPU: atoms at one point then take the limit of a formula that has one, and exert no force. */
static const double softening = 1e-60;

/* Pairs that wait for their formula. */
typedef struct {
    int count;
    int32_t atoms[2][HX_FORMULA_BATCH];
    real3 d[HX_FORMULA_BATCH]; /* from the second atom to the first */
    hx_batch_values measures[HX_GB_PAIR_MEASURES];
} pair_queue;

typedef struct {
    const hx_custom_gb_force *force;
    int32_t atom_count;
    hx_search *search;
    double (*measures)[HX_GB_ATOM_MEASURES]; /* by atom: the sums of the passes are made here */
    double *terms;                           /* [atom][the pass's term_count] */
    pair_queue queues[2];                    /* of near pairs, and of far ones */
    hx_batch_values *pair_terms;
    double *scratch;
    /* While a pass runs: */
    const hx_pass *call;
    hx_gb_pass_id id;
    const hx_gb_pass *pass;
    double energy;
} hx_cpu_custom_gb;

static void *create_custom_gb(hx_build *build, const hx_system *system, const hx_force *any) {
    const hx_custom_gb_force *force = &any->custom_gb;
    size_t most_terms = 0, most_scratch = 0;
    for (const hx_gb_pass *pass = force->formulas->passes; pass < force->formulas->passes + HX_GB_PASSES; pass++) {
        const hx_formula *const formulas[] = {pass->of_atom, pass->of_pair, pass->of_far_pair};
        most_terms = MAX(most_terms, (size_t)pass->term_count);
        for (size_t i = 0; i < sizeof formulas / sizeof *formulas; i++)
            most_scratch = MAX(most_scratch, hx_formula_scratch_size(formulas[i]));
    }
    uint8_t *roles = memset(HX_SCRATCH(build, system->atom_count, uint8_t), HX_ROLE_FOLLOWER, system->atom_count);
    hx_cpu_custom_gb *gb = HX_KEEP(build, 1, hx_cpu_custom_gb);
    gb->force = force;
    gb->atom_count = system->atom_count;
    gb->search = hx_search_create(build, system->atom_count, roles, force->method, force->cutoff, NULL);
    gb->measures = hx_keep(build, system->atom_count, sizeof *gb->measures);
    gb->terms = HX_KEEP(build, system->atom_count * most_terms + 1, double);
    gb->pair_terms = HX_KEEP(build, 2 * most_terms, hx_batch_values);
    gb->scratch = hx_keep(build, most_scratch, sizeof(hx_batch_values));
    return gb;
}

static void run_atoms(hx_cpu_custom_gb *gb, const double *globals) {
    const int count = gb->pass->term_count;
    for (int32_t atom = 0; atom < gb->atom_count; atom++) {
        double outputs[HX_GB_FIRST_TERM + HX_GB_MOST_TERMS];
        const hx_formula_inputs inputs = {gb->measures[atom],
                                          gb->force->parameters + (size_t)atom * gb->force->parameter_count, globals};
        gb->energy += hx_formula_evaluate(gb->pass->of_atom, &inputs, outputs, gb->scratch);
        memcpy(gb->terms + (size_t)atom * count, outputs + HX_GB_FIRST_TERM, count * sizeof(double));
        if (gb->id == HX_GB_CHAIN)
            gb->call->forces[atom] = hx_add(gb->call->forces[atom], hx_real3(outputs[0], outputs[1], outputs[2]));
    }
}

static void add_pair_energy(hx_cpu_custom_gb *gb, const pair_queue *queue, int item, double energy,
                            hx_batch_values *derivatives) {
    gb->energy += energy;
    if (!gb->call->forces)
        return;
    hx_pass_add_pair_force(gb->call, queue->atoms[0][item], queue->atoms[1][item], queue->d[item],
                           derivatives[0][item]);
    for (int k = 0; k < 2 * gb->force->formulas->carried_count; k++)
        gb->measures[queue->atoms[k % 2][item]][HX_GB_DU_DVALUES + k / 2] += derivatives[1 + k][item];
}

static void flush(hx_cpu_custom_gb *gb, bool is_far) {
    pair_queue *queue = &gb->queues[is_far];
    const int term_count = gb->pass->term_count;
    for (int side = 0; side < 2; side++)
        for (int item = 0; item < queue->count; item++)
            for (int t = 0; t < term_count; t++)
                gb->pair_terms[2 * t + side][item] = gb->terms[(size_t)queue->atoms[side][item] * term_count + t];
    hx_batch_values values, derivatives[1 + 2 * HX_GB_MOST_CARRIED_VALUES];
    hx_formula_evaluate_batch(is_far ? gb->pass->of_far_pair : gb->pass->of_pair,
                              &(hx_formula_inputs){(double *)queue->measures, (double *)gb->pair_terms, NULL},
                              queue->count, values, (double *)derivatives, gb->scratch);
    for (int item = 0; item < queue->count; item++) {
        if (gb->id == HX_GB_SCREENING)
            gb->measures[queue->atoms[0][item]][HX_GB_SUM] += values[item];
        else if (gb->id == HX_GB_ENERGY)
            add_pair_energy(gb, queue, item, values[item], derivatives);
        else
            hx_pass_add_pair_force(gb->call, queue->atoms[0][item], queue->atoms[1][item], queue->d[item],
                                   values[item]);
    }
    queue->count = 0;
}

static bool is_excluded(const hx_lists *exclusions, int32_t i, int32_t j) {
    const int32_t first = exclusions->starts[i], count = exclusions->starts[i + 1] - first;
    return count > 0 && bsearch(&j, exclusions->items + first, count, sizeof j, hx_compare_indices);
}

/* An energy should be symmetric. If it is not, particle 1 is the lower. The other passes take a pair both ways. */
static void visit_pair(void *argument, int32_t i, int32_t j, real3 d, double r2) {
    hx_cpu_custom_gb *gb = argument;
    r2 += softening;
    const double r = sqrt(r2), inverse_r = 1 / r;
    const bool is_far = r >= gb->force->formulas->far_distance;
    const bool included = !gb->pass->has_exclusions || !is_excluded(&gb->force->exclusions, i, j);
    pair_queue *queue = &gb->queues[is_far];
    for (int way = 0; way < (gb->id == HX_GB_ENERGY ? 1 : 2); way++) {
        const bool i_is_first = (i < j) == (way == 0);
        const int item = queue->count++;
        queue->atoms[!i_is_first][item] = i;
        queue->atoms[i_is_first][item] = j;
        queue->d[item] = i_is_first ? d : hx_negate(d);
        queue->measures[HX_GB_R2][item] = r2;
        queue->measures[HX_GB_R][item] = r;
        queue->measures[HX_GB_INVERSE_R][item] = inverse_r;
        queue->measures[HX_GB_INCLUDED][item] = included;
        if (queue->count == HX_FORMULA_BATCH)
            flush(gb, is_far);
    }
}

static double evaluate(hx_cpu_custom_gb *gb, const hx_state *state) {
    memset(gb->measures, 0, gb->atom_count * sizeof *gb->measures);
    for (int32_t atom = 0; atom < gb->atom_count; atom++)
        memcpy(&gb->measures[atom][HX_GB_POSITION], &gb->call->positions[atom], sizeof(real3));
    gb->energy = 0;
    for (gb->id = 0; gb->id < (gb->call->forces ? HX_GB_PASSES : HX_GB_CHAIN); gb->id++) {
        gb->pass = &gb->force->formulas->passes[gb->id];
        run_atoms(gb, state->globals);
        if (gb->pass->has_pairs)
            hx_search_pairs(gb->search, HX_PAIRS_ALL, visit_pair, gb);
        for (int is_far = 0; is_far < 2; is_far++)
            if (gb->queues[is_far].count > 0)
                flush(gb, is_far);
    }
    return gb->energy;
}

static bool differ_for(const hx_gb_formulas *formulas, const hx_state *a, const hx_state *b) {
    for (int global = 0; global < a->system->global_count; global++)
        if (a->globals[global] != b->globals[global] && hx_gb_reads_global(formulas, global))
            return true;
    return false;
}

static void add_custom_gb(void *evaluator, const hx_pass *call) {
    hx_cpu_custom_gb *gb = evaluator;
    gb->call = call;
    hx_search_sort(gb->search, call->positions, &call->pbc);
    double energy = 0;
    for (int32_t s = 0; s < call->state_count; s++) {
        if (s == 0 || differ_for(gb->force->formulas, call->states[s - 1], call->states[s]))
            energy = evaluate(gb, call->states[s]);
        call->energies[s] += energy;
    }
}

const hx_cpu_force_ops hx_cpu_custom_gb_ops = {create_custom_gb, add_custom_gb};
