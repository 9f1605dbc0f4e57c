#include "sampling/samplers/hidden_states.h"

#include "sampling/samplers/exchange.h"
#include "sampling/scout/flattening.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

/* Neighbours get bridges until each link should swap at least this often; or the second, in room that twins have left.
 */
static const double POOR_ACCEPTANCE = 0.08, FAIR_ACCEPTANCE = 0.2;

/* A mean chance below this says only that a gap is very wide. */
static const double LEAST_ACCEPTANCE = 1e-20;
enum { MOST_IN_A_GAP = 4 };

/* With fewer iterations to go by, a poor pair cannot be told from bad luck. */
enum { LEAST_WATCHED_ITERATIONS = 4 };

/* In kT. The bounds keep one overlap of atoms, or a few lucky swaps, from deciding where bridges go. */
static const double MOST_SWAP_COST = 100, LEAST_MEAN_SWAP_COST = 0.1;

static const hx_enhancement *enhancement_of(const hx_run *run) {
    return run->spec.enhancement;
}

static size_t curve_count(const hx_run *run) {
    return (size_t)enhancement_of(run)->twins.count * (size_t)enhancement_of(run)->motions.count;
}

static hx_curve *biases_of(const hx_run *run, const hx_hidden_states *hidden, int32_t twin) {
    return hidden->biases + (size_t)twin * enhancement_of(run)->motions.count;
}

void hx_hidden_states_allocate(hx_run *run, hx_hidden_states *hidden) {
    HX_RUN_ALLOCATE(run, hidden->states, hidden->count);
    HX_RUN_ALLOCATE(run, hidden->biases, curve_count(run));
    HX_RUN_ALLOCATE(run, hidden->swap_chances, run->spec.sampled_count - 1);
    HX_RUN_ALLOCATE(run, hidden->swap_costs, hidden->count);
}

static hx_status make_state(hx_run *run, const hx_hidden_states *hidden, int32_t index, hx_error *error) {
    const hx_hidden_state *place = &hidden->states[index];
    hx_state *const *lower = run->states + place->lower;
    hx_state *state = NULL;
    if (index < enhancement_of(run)->twins.count)
        HX_TRY(hx_twin_state(&enhancement_of(run)->twins.items[index], *lower, run->system,
                             &enhancement_of(run)->motions, biases_of(run, hidden, index), &state, error));
    else
        HX_TRY(hx_state_between(lower[0], lower[1], place->share, &state, error));
    return hx_run_set_state(run, hidden->first_state + index, state, error);
}

/* The walker that this repeat had in a state at the last sample, or HX_NONE. */
static int32_t last_occupant(const hx_run *run, const hx_hidden_states *hidden, int32_t state) {
    const int32_t first = hidden->first_walker - run->spec.sampled_count;
    for (int32_t walker = first; walker < hidden->first_walker + hidden->count; walker++)
        if (run->saved.walkers[walker].state == state)
            return walker;
    return HX_NONE;
}

/* ---- Twins ---- */

static void flatten(const hx_run *run, const hx_hidden_states *hidden, int32_t index) {
    const hx_enhancement *enhancement = enhancement_of(run);
    const hx_twin *twin = &enhancement->twins.items[index];
    hx_curve free_energies[HX_MOST_MOTIONS];
    for (int motion = 0; motion < enhancement->motions.count; motion++)
        free_energies[motion] = hx_enhancement_profiles(enhancement, index)[motion].free_energy;
    hx_flatten(&enhancement->motions, free_energies, hx_thermal_energy(run->states[twin->state]), twin->time_in_wells,
               biases_of(run, hidden, index));
}

hx_status hx_hidden_states_start(hx_run *run, hx_hidden_states *hidden, hx_error *error) {
    const hx_enhancement *enhancement = enhancement_of(run);
    const bool has_twins = hx_enhancement_has_bias(enhancement);
    for (int32_t i = 0; i < hidden->count; i++) {
        hidden->states[i].lower = HX_NONE;
        if (i >= enhancement->twins.count || !has_twins)
            continue;
        hidden->states[i].lower = enhancement->twins.items[i].state;
        flatten(run, hidden, i);
        HX_TRY(make_state(run, hidden, i, error));
        hx_saved_walker *walker = &run->saved.walkers[hidden->first_walker + i];
        walker->state = walker->next_state = hidden->first_state + i;
        hx_counters_add(&run->saved.counters, "twins", 1);
    }
    return HX_OK;
}

/* It goes by the last sample, whose positions are on the host already. */
static hx_status relieve_twin(hx_run *run, hx_hidden_states *hidden, int32_t twin, hx_error *error) {
    const hx_motions *motions = &enhancement_of(run)->motions;
    const int32_t walker = last_occupant(run, hidden, hidden->first_state + twin);
    if (walker == HX_NONE)
        return HX_OK;
    const hx_replica_data *data = &run->saved.walkers[walker].data;
    const double thermal_energy = hx_thermal_energy(run->states[hidden->first_state + twin]);
    for (int motion = 0; motion < motions->count; motion++) {
        const double angle =
            hx_motion_value(&motions->items[motion], data->positions, run->system->periodic ? &data->box : NULL);
        hx_relieve_bias(&biases_of(run, hidden, twin)[motion], angle, thermal_energy);
    }
    return make_state(run, hidden, twin, error);
}

/* ---- Bridges ---- */

/* What the walker in state `from` would cost in state `to`, in kT. */
static double work(const hx_ladder_energies *energies, int32_t from, int32_t to) {
    const double *row = energies->matrix + (size_t)energies->rows[from] * energies->columns;
    return row[to] - row[from];
}

static double swap_cost(const hx_ladder_energies *energies, int32_t a, int32_t b) {
    if (energies->rows[a] == HX_NONE || energies->rows[b] == HX_NONE)
        return INFINITY;
    return work(energies, a, b) + work(energies, b, a);
}

static void watch_swaps(const hx_run *run, hx_hidden_states *hidden, const hx_ladder_energies *energies) {
    for (int32_t k = 0; k + 1 < run->spec.sampled_count; k++) {
        const double cost = swap_cost(energies, k, k + 1);
        hidden->swap_chances[k] += cost <= 0 ? 1 : cost < INFINITY ? exp(-cost) : 0;
    }
}

/* Acceptance falls about as exp(-width^2), and widths add up along a path. */
static double width_of(double acceptance) {
    return sqrt(-log(fmin(1, fmax(acceptance, LEAST_ACCEPTANCE))));
}

/* Each bridge in turn goes to the gap whose links are widest, until all reach that acceptance. It writes the number in
 * each gap, and returns their sum. */
static int32_t share_out_bridges(const hx_run *run, const hx_hidden_states *hidden, int64_t watched, double acceptance,
                                 int32_t *counts) {
    memset(counts, 0, run->spec.sampled_count * sizeof *counts);
    for (int32_t bridge = 0; bridge < enhancement_of(run)->most_bridges; bridge++) {
        int32_t widest = HX_NONE;
        double widest_link = width_of(acceptance);
        for (int32_t k = 0; k + 1 < run->spec.sampled_count; k++) {
            const double link = width_of(hidden->swap_chances[k] / (double)watched) / (counts[k] + 1);
            if (link > widest_link && counts[k] < MOST_IN_A_GAP) {
                widest = k;
                widest_link = link;
            }
        }
        if (widest == HX_NONE)
            return bridge;
        counts[widest]++;
    }
    return enhancement_of(run)->most_bridges;
}

/* Where replicas cannot cross the ladder, the poses that twins find stay wherever they first fit, and only add noise.
 */
static void retire_twins(hx_run *run, hx_hidden_states *hidden) {
    const int32_t twins = enhancement_of(run)->twins.count, first = hidden->first_walker - run->spec.sampled_count;
    for (int32_t walker = first; walker < hidden->first_walker + hidden->count; walker++) {
        int32_t *next_state = &run->incoming.walkers[walker].next_state;
        if (*next_state < hidden->first_state || *next_state >= hidden->first_state + twins)
            continue;
        *next_state = HX_NONE;
        hx_run_remove_walker(run, walker);
        hx_counters_add(&run->saved.counters, "retired_twins", 1);
    }
}

static hx_status open_bridges(hx_run *run, hx_hidden_states *hidden, int64_t watched,
                              const hx_ladder_energies *energies, hx_error *error) {
    int32_t *counts = NULL;
    HX_RUN_ALLOCATE(run, counts, run->spec.sampled_count);
    HX_TRY(hx_run_check_memory(run, error));
    const hx_enhancement *enhancement = enhancement_of(run);
    const int32_t needed = share_out_bridges(run, hidden, watched, POOR_ACCEPTANCE, counts);
    if (enhancement->twins_give_way && needed > enhancement->most_bridges - enhancement->twins.count) {
        retire_twins(run, hidden);
        share_out_bridges(run, hidden, watched, FAIR_ACCEPTANCE, counts);
    }
    for (int32_t k = 0, index = enhancement->twins.count; k + 1 < run->spec.sampled_count; k++) {
        /* A bridge starts from the end whose walker the other end minds less: the other may have atoms that overlap. */
        const bool from_upper = work(energies, k + 1, k) < work(energies, k, k + 1);
        for (int32_t i = 0; i < counts[k]; i++, index++) {
            hidden->states[index] = (hx_hidden_state){.share = (i + 1.0) / (counts[k] + 1), .lower = k};
            HX_TRY(make_state(run, hidden, index, error));
            HX_TRY(hx_run_clone_walker(run, hidden->first_walker + index, last_occupant(run, hidden, k + from_upper),
                                       hidden->first_state + index, error));
            hx_counters_add(&run->saved.counters, "bridges", 1);
        }
    }
    return HX_OK;
}

/* The number of bridges in the gap whose first is at this index. */
static int32_t bridges_in_gap(const hx_hidden_states *hidden, int32_t first) {
    int32_t end = first;
    while (end < hidden->count && hidden->states[end].lower == hidden->states[first].lower)
        end++;
    return end - first;
}

static void watch_links(const hx_run *run, hx_hidden_states *hidden, int32_t first,
                        const hx_ladder_energies *energies) {
    const int32_t lower = hidden->states[first].lower, count = bridges_in_gap(hidden, first);
    for (int32_t i = 0; i < count; i++) {
        const int32_t column = run->spec.state_count + first + i;
        double *sums = hidden->swap_costs[first + i];
        sums[0] += fmin(MOST_SWAP_COST, swap_cost(energies, column, i == 0 ? lower : column - 1));
        sums[1] += fmin(MOST_SWAP_COST, swap_cost(energies, column, i == count - 1 ? lower + 1 : column + 1));
    }
}

/* A gap is seldom equally hard all the way, so its bridges move to where its links would be equally wide. The mean cost
 * of a swap is the square of a width, and is known sooner than the mean chance. */
static hx_status even_out_links(hx_run *run, hx_hidden_states *hidden, int32_t first, int64_t watched,
                                hx_error *error) {
    const int32_t count = bridges_in_gap(hidden, first);
    double shares[MOST_IN_A_GAP + 2] = {0}, distances[MOST_IN_A_GAP + 2] = {0};
    for (int32_t node = 1; node <= count + 1; node++) {
        const bool is_end = node > count;
        const double cost = is_end ? hidden->swap_costs[first + count - 1][1] : hidden->swap_costs[first + node - 1][0];
        shares[node] = is_end ? 1 : hidden->states[first + node - 1].share;
        distances[node] = distances[node - 1] + sqrt(fmax(LEAST_MEAN_SWAP_COST, cost / (double)watched));
    }
    memset(hidden->swap_costs + first, 0, count * sizeof *hidden->swap_costs);
    for (int32_t i = 0, node = 1; i < count; i++) {
        const double wanted = distances[count + 1] * (i + 1) / (count + 1);
        while (distances[node] < wanted)
            node++;
        const double part = (wanted - distances[node - 1]) / (distances[node] - distances[node - 1]);
        hidden->states[first + i].share = shares[node - 1] + part * (shares[node] - shares[node - 1]);
        HX_TRY(make_state(run, hidden, first + i, error));
    }
    return HX_OK;
}

/* The first eighth of equilibration is too near the start to go by. Bridges open at its half, then move after each
 * further eighth, and have the last to settle in. */
static hx_status adapt_bridges(hx_run *run, hx_hidden_states *hidden, const hx_ladder_energies *energies,
                               hx_error *error) {
    const int64_t done = run->saved.iterations + 1, total = run->spec.equilibration_iterations;
    const int64_t skipped = total / 8, opening = total / 2, period = MAX(total / 8, LEAST_WATCHED_ITERATIONS);
    if (opening - skipped < LEAST_WATCHED_ITERATIONS || done <= skipped)
        return HX_OK;
    if (done <= opening) {
        watch_swaps(run, hidden, energies);
        return done == opening ? open_bridges(run, hidden, opening - skipped, energies, error) : HX_OK;
    }
    for (int32_t first = enhancement_of(run)->twins.count;
         first < hidden->count && hidden->states[first].lower != HX_NONE; first += bridges_in_gap(hidden, first)) {
        watch_links(run, hidden, first, energies);
        if ((done - opening) % period == 0 && done + period <= total)
            HX_TRY(even_out_links(run, hidden, first, period, error));
    }
    return HX_OK;
}

hx_status hx_hidden_states_adapt(hx_run *run, hx_hidden_states *hidden, const hx_ladder_energies *energies,
                                 hx_error *error) {
    const hx_twins *twins = &enhancement_of(run)->twins;
    for (int32_t twin = 0; twin < twins->count && !twins->in_vacuum && run->saved.iterations > 0; twin++)
        HX_TRY(relieve_twin(run, hidden, twin, error));
    return adapt_bridges(run, hidden, energies, error);
}

/* ---- Faults ---- */

hx_status hx_hidden_states_take_fault(hx_run *run, hx_hidden_states *hidden, int32_t walker, bool *retries,
                                      hx_error *error) {
    hx_hidden_state *state = &hidden->states[run->saved.walkers[walker].next_state - hidden->first_state];
    *retries &= state->faults++ < run->spec.max_retries;
    hx_counters_add(&run->saved.counters, *retries ? "hidden_retries" : "hidden_given_up", 1);
    if (*retries)
        return HX_OK;
    if (state->share > 0)
        return hx_warnings_add(&run->gathered.warnings, error,
                               "a hidden replica between states %d and %d blew up and was given up, so replicas may "
                               "seldom cross there: add states between them",
                               state->lower, state->lower + 1);
    return hx_warnings_add(&run->gathered.warnings, error,
                           "the hidden replica that helps state %d over its barriers blew up and was given up, so slow "
                           "motions may be poorly sampled there: try a shorter time step",
                           state->lower);
}

/* ---- In a checkpoint ---- */

typedef struct {
    char tag[HX_TAG_BYTES];
    void *data;
    size_t size;
} saved_array;

enum { SAVED_ARRAYS = 4 };

static void list_arrays(const hx_run *run, const hx_hidden_states *hidden, saved_array arrays[SAVED_ARRAYS]) {
    static const char *const names[SAVED_ARRAYS] = {"hidden", "biases", "swaps", "swap costs"};
    arrays[0] = (saved_array){.data = hidden->states, .size = hidden->count * sizeof *hidden->states};
    arrays[1] = (saved_array){.data = hidden->biases, .size = curve_count(run) * sizeof *hidden->biases};
    arrays[2] = (saved_array){.data = hidden->swap_chances, .size = (run->spec.sampled_count - 1) * sizeof(double)};
    arrays[3] = (saved_array){.data = hidden->swap_costs, .size = hidden->count * sizeof *hidden->swap_costs};
    for (int i = 0; i < SAVED_ARRAYS; i++)
        (void)snprintf(arrays[i].tag, HX_TAG_BYTES, "%s %d", names[i], hidden->repeat);
}

hx_status hx_hidden_states_save(const hx_run *run, const hx_hidden_states *hidden, hx_sections *sections,
                                hx_error *error) {
    saved_array arrays[SAVED_ARRAYS];
    list_arrays(run, hidden, arrays);
    for (int i = 0; i < SAVED_ARRAYS; i++)
        HX_TRY(hx_sections_add(sections, arrays[i].tag, arrays[i].data, arrays[i].size, error));
    return HX_OK;
}

hx_status hx_hidden_states_restore(hx_run *run, hx_hidden_states *hidden, const hx_sections *sections,
                                   hx_error *error) {
    saved_array arrays[SAVED_ARRAYS];
    list_arrays(run, hidden, arrays);
    for (int i = 0; i < SAVED_ARRAYS; i++)
        if (!hx_sections_copy(sections, arrays[i].tag, arrays[i].data, arrays[i].size))
            return hx_run_refuse_checkpoint(error);
    for (int32_t i = 0; i < hidden->count; i++) {
        const hx_hidden_state *state = &hidden->states[i];
        if (state->lower == HX_NONE)
            continue;
        const bool is_bridge = i >= enhancement_of(run)->twins.count;
        if (state->lower < 0 || state->lower >= run->spec.sampled_count - is_bridge ||
            (state->share > 0) != is_bridge || (is_bridge && bridges_in_gap(hidden, i) > MOST_IN_A_GAP))
            return hx_run_refuse_checkpoint(error);
        HX_TRY(make_state(run, hidden, i, error));
    }
    return HX_OK;
}
