/* Each repeat has the same number of walkers and the same columns: the spec's states, then its own hidden ones. */
#include "sampling/samplers/replica_exchange.h"

#include "sampling/recording/recorder.h"
#include "sampling/samplers/exchange.h"
#include "sampling/samplers/hidden_states.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* An odd number with its bits well mixed, so that no two repeats exchange by the same random numbers. */
static const uint64_t REPEAT_SEED_STEP = 0x9E3779B97F4A7C15U;

typedef struct {
    int32_t repeats;
    int32_t replicas, hidden_count, walkers, columns; /* of one repeat */
    hx_hidden_states *hidden;                         /* of each repeat */
    int slow_count;
    int slow[HX_MOST_MOTIONS];
    hx_recorder *recorder; /* or NULL */

    /* [run->walker_count][columns]: the energies that each walker was asked for, and the ids of their states. Without
     * hidden states, the run's own list of ids serves. */
    double *energies;
    hx_state_id *row_ids;

    /* The exchange of one repeat. Its members are the walkers that are in use. */
    int32_t member_count;
    int32_t *members;
    int32_t *member_columns;
    double *reduced_energies; /* [members][columns] */
    int32_t *occupants;       /* [columns]: the member in each, or HX_NONE */
    int32_t *old_occupants;   /* likewise, before the exchange */
    int32_t *proposed, *accepted;
} exchange_sampler;

static exchange_sampler *sampler_of(const hx_run *run) {
    return run->sampler_data;
}

static int32_t column_of(const hx_run *run, int32_t state) {
    const int32_t own = state - run->spec.state_count;
    return own < 0 ? state : run->spec.state_count + own % sampler_of(run)->hidden_count;
}

static int32_t state_of(const hx_run *run, int32_t repeat, int32_t column) {
    return column < run->spec.state_count ? column : column + repeat * sampler_of(run)->hidden_count;
}

/* ---- Opening ---- */

static hx_sampler_size size(const hx_run_spec *spec) {
    const int32_t hidden = hx_enhancement_hidden_states(spec->enhancement);
    const int32_t nearby = spec->nearby_states;
    const bool is_banded = nearby > 0 && nearby < spec->state_count / 2;
    return (hx_sampler_size){
        .walkers = spec->replica_count + hx_run_spec_repeats(spec) * hidden,
        .own_states = hx_run_spec_repeats(spec) * hidden,
        .row_states = (is_banded ? 2 * nearby + 1 : spec->state_count) + hidden,
    };
}

static void allocate_arrays(hx_run *run, exchange_sampler *sampler) {
    const size_t columns = (size_t)sampler->columns, has_hidden = sampler->hidden_count > 0;
    HX_RUN_ALLOCATE(run, sampler->hidden, sampler->repeats);
    HX_RUN_ALLOCATE(run, sampler->energies, run->walker_count * columns);
    HX_RUN_ALLOCATE(run, sampler->row_ids, has_hidden * run->walker_count * columns);
    HX_RUN_ALLOCATE(run, sampler->members, sampler->walkers);
    HX_RUN_ALLOCATE(run, sampler->member_columns, sampler->walkers);
    HX_RUN_ALLOCATE(run, sampler->reduced_energies, sampler->walkers * columns);
    HX_RUN_ALLOCATE(run, sampler->occupants, columns);
    HX_RUN_ALLOCATE(run, sampler->old_occupants, columns);
    HX_RUN_ALLOCATE(run, sampler->proposed, columns);
    HX_RUN_ALLOCATE(run, sampler->accepted, columns);
}

static hx_status open_sampler(hx_run *run, hx_error *error) {
    const hx_run_spec *spec = &run->spec;
    if (hx_enhancement_needs_scout(spec->enhancement))
        return hx_fail(error, HX_INTERNAL, "a run with twins cannot begin before its scout");
    exchange_sampler *sampler = run->sampler_data = hx_run_allocate(run, 1, sizeof *sampler);
    HX_TRY(hx_run_check_memory(run, error));
    sampler->repeats = hx_run_spec_repeats(spec);
    sampler->replicas = spec->replica_count / sampler->repeats;
    sampler->hidden_count = hx_enhancement_hidden_states(spec->enhancement);
    sampler->walkers = sampler->replicas + sampler->hidden_count;
    sampler->columns = spec->state_count + sampler->hidden_count;
    sampler->slow_count = hx_enhancement_slow_motions(spec->enhancement, sampler->slow);
    HX_TRY(hx_recorder_open(spec, &run->arena, &sampler->recorder, error));
    allocate_arrays(run, sampler);
    HX_TRY(hx_run_check_memory(run, error));
    for (int32_t repeat = 0; repeat < sampler->repeats && sampler->hidden_count > 0; repeat++) {
        sampler->hidden[repeat] = (hx_hidden_states){
            .repeat = repeat,
            .count = sampler->hidden_count,
            .first_state = state_of(run, repeat, spec->state_count),
            .first_walker = repeat * sampler->walkers + sampler->replicas,
        };
        hx_hidden_states_allocate(run, &sampler->hidden[repeat]);
    }
    /* Copies, repeats and twins of a state share one minimum. */
    for (int32_t walker = 0; walker < run->walker_count; walker++) {
        const int32_t twin = walker % sampler->walkers - sampler->replicas;
        if (twin < 0)
            run->origins[walker] = walker % sampler->walkers % spec->sampled_count;
        else if (twin < spec->enhancement->twins.count)
            run->origins[walker] = spec->enhancement->twins.items[twin].state;
    }
    return hx_run_check_memory(run, error);
}

static hx_status start(hx_run *run, hx_error *error) {
    exchange_sampler *sampler = sampler_of(run);
    const int left_out = run->spec.enhancement ? run->spec.enhancement->motions.left_out : 0;
    if (left_out > 0)
        HX_TRY(hx_warnings_add(&run->gathered.warnings, error,
                               "the ladder acts on %d molecule%s whose slow motions are neither helped nor watched: "
                               "the search for them takes %d atoms and %d motions at most, and no dense mesh of rings",
                               left_out, left_out == 1 ? "" : "s", HX_MOST_MOTION_ATOMS, HX_MOST_MOTIONS));
    for (int32_t repeat = 0; repeat < sampler->repeats; repeat++) {
        for (int32_t i = 0; i < sampler->replicas; i++) {
            hx_saved_walker *walker = &run->saved.walkers[repeat * sampler->walkers + i];
            walker->state = walker->next_state = i % run->spec.sampled_count;
            walker->replica = walker->next_replica = repeat * sampler->replicas + i;
        }
        if (sampler->hidden_count > 0)
            HX_TRY(hx_hidden_states_start(run, &sampler->hidden[repeat], error));
    }
    return HX_OK;
}

/* ---- Checkpoints ---- */

/* Each of the user's states must have its share of the repeat's replicas, and each hidden one a walker at most. */
static bool is_seated(const hx_run *run, int32_t repeat, bool after_exchange) {
    const exchange_sampler *sampler = sampler_of(run);
    const int32_t sampled = run->spec.sampled_count, first_hidden = state_of(run, repeat, run->spec.state_count);
    int32_t *in_column = memset(sampler->occupants, 0, sampler->columns * sizeof(int32_t));
    int32_t *with_number = memset(sampler->members, 0, sampler->walkers * sizeof(int32_t));
    int32_t seated = 0;
    for (int32_t i = repeat * sampler->walkers; i < (repeat + 1) * sampler->walkers; i++) {
        const hx_saved_walker *walker = &run->saved.walkers[i];
        const int32_t state = after_exchange ? walker->next_state : walker->state;
        const int32_t replica = after_exchange ? walker->next_replica : walker->replica;
        if (replica == HX_NONE) {
            if (state != HX_NONE && (state < first_hidden || state >= first_hidden + sampler->hidden_count ||
                                     ++in_column[column_of(run, state)] > 1))
                return false;
        } else if (replica < 0 || replica / sampler->replicas != repeat ||
                   ++with_number[replica % sampler->replicas] > 1 || state < 0 || state >= sampled ||
                   ++in_column[state] > sampler->replicas / sampled) {
            return false;
        }
        seated += replica != HX_NONE;
    }
    return seated == sampler->replicas;
}

static hx_status restore(hx_run *run, const hx_sections *sections, hx_error *error) {
    exchange_sampler *sampler = sampler_of(run);
    for (int32_t repeat = 0; repeat < sampler->repeats; repeat++) {
        if (!is_seated(run, repeat, false) || !is_seated(run, repeat, true))
            return hx_run_refuse_checkpoint(error);
        if (sampler->hidden_count > 0)
            HX_TRY(hx_hidden_states_restore(run, &sampler->hidden[repeat], sections, error));
    }
    return HX_OK;
}

static hx_status save(const hx_run *run, hx_sections *sections, hx_error *error) {
    const exchange_sampler *sampler = sampler_of(run);
    for (int32_t repeat = 0; repeat < sampler->repeats && sampler->hidden_count > 0; repeat++)
        HX_TRY(hx_hidden_states_save(run, &sampler->hidden[repeat], sections, error));
    return HX_OK;
}

/* ---- Energies ---- */

/* What a walker is evaluated in: a range of the spec's states, then those of its repeat's hidden states that touch the
 * user's states from `lower` to `upper`. */
typedef struct {
    int32_t first, end;
    int32_t lower, upper;
    const hx_hidden_states *hidden;
} row_extent;

static row_extent extent_of(const hx_run *run, int32_t walker) {
    const hx_hidden_states *hidden = &sampler_of(run)->hidden[walker / sampler_of(run)->walkers];
    const int32_t state = run->saved.walkers[walker].next_state, count = run->spec.state_count;
    const int32_t nearby = run->spec.nearby_states;
    if (nearby == 0)
        return (row_extent){0, count, 0, count, hidden};
    const hx_hidden_state own =
        state < count ? (hx_hidden_state){.lower = state} : hidden->states[state - hidden->first_state];
    const int32_t upper = hx_hidden_state_upper(&own);
    return (row_extent){MAX(own.lower - nearby, 0), MIN(upper + nearby + 1, count), own.lower, upper, hidden};
}

static bool has_hidden_state(const row_extent *extent, int32_t index) {
    const hx_hidden_state *state = &extent->hidden->states[index];
    return state->lower != HX_NONE && state->lower <= extent->upper && hx_hidden_state_upper(state) >= extent->lower;
}

static hx_energy_row next_row(hx_run *run, int32_t walker) {
    const exchange_sampler *sampler = sampler_of(run);
    const row_extent extent = extent_of(run, walker);
    const size_t offset = (size_t)walker * sampler->columns;
    hx_energy_row row = {run->walker_ids[walker], extent.end - extent.first, run->state_ids + extent.first,
                         sampler->energies + offset};
    if (sampler->hidden_count == 0)
        return row;
    hx_state_id *ids = memcpy(sampler->row_ids + offset, row.states, row.state_count * sizeof *ids);
    for (int32_t i = 0; i < sampler->hidden_count; i++)
        if (has_hidden_state(&extent, i))
            ids[row.state_count++] = run->state_ids[extent.hidden->first_state + i];
    row.states = ids;
    return row;
}

/* Fills in every column, with NaN for those that were not asked for. */
static void reduce_row(const hx_run *run, int32_t walker, double *reduced) {
    const exchange_sampler *sampler = sampler_of(run);
    const row_extent extent = extent_of(run, walker);
    const bool has_surface = run->system->barostat.surface_tension != 0;
    const double surface = has_surface ? hx_surface_energy(run->system, &run->incoming.walkers[walker].data.box) : 0;
    const double *energy = sampler->energies + (size_t)walker * sampler->columns;
    for (int32_t column = 0; column < sampler->columns; column++) {
        const int32_t hidden = column - run->spec.state_count;
        const bool was_asked =
            hidden < 0 ? column >= extent.first && column < extent.end : has_hidden_state(&extent, hidden);
        const hx_state *state = run->states[state_of(run, walker / sampler->walkers, column)];
        reduced[column] = was_asked ? hx_reduced_energy(state, *energy++ + surface, run->reports[walker].volume) : NAN;
    }
}

static double *reduced_row(const exchange_sampler *sampler, int32_t member) {
    return sampler->reduced_energies + (size_t)member * sampler->columns;
}

static void add_member(hx_run *run, int32_t walker) {
    exchange_sampler *sampler = sampler_of(run);
    sampler->members[sampler->member_count] = walker;
    sampler->member_columns[sampler->member_count] = column_of(run, run->incoming.walkers[walker].state);
    reduce_row(run, walker, reduced_row(sampler, sampler->member_count++));
}

static void gather_members(hx_run *run, int32_t repeat) {
    exchange_sampler *sampler = sampler_of(run);
    sampler->member_count = 0;
    for (int32_t walker = repeat * sampler->walkers; walker < (repeat + 1) * sampler->walkers; walker++)
        if (run->incoming.walkers[walker].state != HX_NONE)
            add_member(run, walker);
}

/* ---- Samples. Each is written past the end of the gathered ones, and counted unless the run is equilibrating. ---- */

static hx_status make_room_for_sample(hx_run *run, hx_error *error) {
    const exchange_sampler *sampler = sampler_of(run);
    hx_samples *samples = &run->gathered.samples;
    const size_t walkers = (size_t)run->walker_count, pairs = (size_t)samples->sampled_count - 1;
    if (samples->series_count == 0 && sampler->hidden_count > 0) {
        HX_TRY(hx_samples_add_series(samples, HX_WALKER_STATES_SERIES, walkers * sizeof(int32_t), error));
        if (sampler->slow_count > 0)
            HX_TRY(hx_samples_add_series(samples, HX_MOTION_ANGLES_SERIES,
                                         walkers * sampler->slow_count * sizeof(float), error));
    }
    if (sampler->recorder)
        HX_TRY(hx_recorder_add_series(sampler->recorder, samples, error));
    HX_TRY(hx_samples_reserve(samples, samples->count + 1, error));
    memset(samples->swaps_proposed + samples->count * pairs, 0, pairs * sizeof(int32_t));
    memset(samples->swaps_accepted + samples->count * pairs, 0, pairs * sizeof(int32_t));
    return HX_OK;
}

static void record_replicas(hx_run *run) {
    const exchange_sampler *sampler = sampler_of(run);
    hx_samples *samples = &run->gathered.samples;
    for (int32_t member = 0; member < sampler->member_count; member++) {
        const int32_t walker = sampler->members[member];
        const hx_saved_walker *sampled = &run->incoming.walkers[walker];
        if (sampled->replica == HX_NONE)
            continue;
        const size_t row = (size_t)samples->count * samples->replica_count + sampled->replica;
        memcpy(samples->reduced_energies + row * samples->state_count, reduced_row(sampler, member),
               samples->state_count * sizeof(double));
        samples->states[row] = sampled->state;
        samples->potential_energies[row] =
            sampler->energies[(size_t)walker * sampler->columns + sampled->state - extent_of(run, walker).first];
        samples->kinetic_energies[row] = run->reports[walker].kinetic_energy;
        samples->volumes[row] = run->reports[walker].volume;
    }
}

static void record_angles(const hx_run *run, const hx_saved_walker *walker, float *angles) {
    const exchange_sampler *sampler = sampler_of(run);
    const hx_box *box = run->system->periodic ? &walker->data.box : NULL;
    for (int i = 0; i < sampler->slow_count; i++) {
        const hx_motion *motion = &run->spec.enhancement->motions.items[sampler->slow[i]];
        angles[i] = walker->state == HX_NONE ? NAN : (float)hx_motion_value(motion, walker->data.positions, box);
    }
}

static void record_variables(const hx_run *run) {
    const hx_saved_walker *walkers = run->saved.walkers;
    for (const hx_saved_walker *walker = walkers; walker < walkers + run->walker_count; walker++)
        if (walker->replica != HX_NONE)
            hx_recorder_record(sampler_of(run)->recorder, &run->gathered.samples, walker->replica, &walker->data);
}

/* Completes the last sample with the series that need the walkers' frames. */
static void observe(hx_run *run) {
    if (sampler_of(run)->recorder && run->gathered.samples.count > 0)
        record_variables(run);
    const hx_samples *samples = &run->gathered.samples;
    const hx_series *states = hx_samples_find(samples, HX_WALKER_STATES_SERIES);
    const hx_series *angles = hx_samples_find(samples, HX_MOTION_ANGLES_SERIES);
    for (int32_t i = 0; states && samples->count > 0 && i < run->walker_count; i++) {
        const hx_saved_walker *walker = &run->saved.walkers[i];
        ((int32_t *)hx_series_row(states, samples->count - 1))[i] = column_of(run, walker->state);
        if (angles)
            record_angles(run, walker,
                          (float *)hx_series_row(angles, samples->count - 1) + (size_t)i * sampler_of(run)->slow_count);
    }
}

/* ---- Exchanges ---- */

static void find_occupants(exchange_sampler *sampler) {
    for (int32_t column = 0; column < sampler->columns; column++)
        sampler->occupants[column] = HX_NONE;
    for (int32_t member = 0; member < sampler->member_count; member++)
        sampler->occupants[sampler->member_columns[member]] = member;
}

/* The column that a hidden state tries to swap with in this round, or HX_NONE if that one does the trying. A state's
 * twins form a chain from it. A gap's bridges form a chain between its ends, whose even and odd links take turns. */
static int32_t partner_of(const hx_run *run, const hx_hidden_states *hidden, int32_t index) {
    const hx_hidden_state *state = &hidden->states[index];
    if (state->share == 0)
        return index > 0 && state[-1].lower == state->lower ? run->spec.state_count + index - 1 : state->lower;
    int32_t before = 0; /* the gap's earlier bridges */
    while (before < index && state[-before - 1].share > 0 && state[-before - 1].lower == state->lower)
        before++;
    if ((before + run->saved.iterations) % 2 == 0)
        return before == 0 ? state->lower : HX_NONE;
    const bool is_last = index + 1 == hidden->count || state[1].lower != state->lower;
    return is_last ? state->lower + 1 : run->spec.state_count + index + 1;
}

/* Each hidden state makes one attempt, so no walker gets past the user's states that its own touches. The sweeps over
 * neighbours then start from there, and extent_of has every energy that either can need. */
static void exchange_nearby(hx_run *run, const hx_hidden_states *hidden, hx_exchange *attempts) {
    exchange_sampler *sampler = sampler_of(run);
    int32_t *occupants = sampler->occupants;
    hx_exchange uncounted = *attempts;
    uncounted.proposed = uncounted.accepted = NULL;
    find_occupants(sampler);
    for (int32_t i = 0; i < sampler->hidden_count; i++) {
        const int32_t own = occupants[run->spec.state_count + i];
        const int32_t partner = own == HX_NONE ? HX_NONE : partner_of(run, hidden, i);
        const int32_t other = partner == HX_NONE ? HX_NONE : occupants[partner];
        if (other == HX_NONE)
            continue;
        hx_exchange_pair(&uncounted, own, other, i, sampler->member_columns);
        occupants[sampler->member_columns[own]] = own;
        occupants[sampler->member_columns[other]] = other;
    }
    hx_exchange_neighbours(attempts, run->spec.sampled_count, run->spec.nearby_states, sampler->member_columns,
                           occupants);
}

static void exchange(hx_run *run, int32_t repeat) {
    exchange_sampler *sampler = sampler_of(run);
    const hx_samples *samples = &run->gathered.samples;
    const int32_t pairs = run->spec.sampled_count - 1;
    hx_exchange attempts = {
        .replica_count = sampler->member_count,
        .state_count = sampler->columns,
        .reduced_energies = sampler->reduced_energies,
        .seed = run->spec.seed + (uint64_t)repeat * REPEAT_SEED_STEP,
        .round = (uint64_t)run->saved.iterations,
        .proposed = memset(sampler->proposed, 0, sampler->columns * sizeof(int32_t)),
        .accepted = memset(sampler->accepted, 0, sampler->columns * sizeof(int32_t)),
    };
    if (run->spec.nearby_states > 0)
        exchange_nearby(run, &sampler->hidden[repeat], &attempts);
    else
        hx_exchange_states(&attempts, sampler->member_columns);
    for (int32_t k = 0; k < pairs; k++) {
        samples->swaps_proposed[samples->count * pairs + k] += sampler->proposed[k];
        samples->swaps_accepted[samples->count * pairs + k] += sampler->accepted[k];
    }
    for (int32_t member = 0; member < sampler->member_count; member++)
        run->incoming.walkers[sampler->members[member]].next_state =
            state_of(run, repeat, sampler->member_columns[member]);
}

/* The walkers that enter the user's states take the numbers of those that leave them. Both go in the order of the
 * states, so that a number stays where it was if it can. */
static void hand_over_numbers(hx_run *run) {
    exchange_sampler *sampler = sampler_of(run);
    const int32_t *old_occupants = sampler->old_occupants;
    hx_saved_walker *walkers = run->incoming.walkers;
    const int32_t sampled = run->spec.sampled_count;
    find_occupants(sampler);
    for (int32_t entered = 0, left = 0; entered < sampled; entered++) {
        hx_saved_walker *entering = &walkers[sampler->members[sampler->occupants[entered]]];
        if (entering->replica != HX_NONE)
            continue;
        while (sampler->member_columns[old_occupants[left]] < sampled)
            left++;
        hx_saved_walker *leaving = &walkers[sampler->members[old_occupants[left++]]];
        entering->next_replica = leaving->replica;
        leaving->next_replica = HX_NONE;
    }
}

static hx_status exchange_with_hidden_states(hx_run *run, int32_t repeat, hx_error *error) {
    exchange_sampler *sampler = sampler_of(run);
    find_occupants(sampler);
    memcpy(sampler->old_occupants, sampler->occupants, sampler->columns * sizeof(int32_t));
    exchange(run, repeat);
    hand_over_numbers(run);
    if (hx_run_next_sample(run) >= 0)
        return HX_OK;
    const hx_ladder_energies energies = {sampler->reduced_energies, sampler->columns, sampler->old_occupants};
    return hx_hidden_states_adapt(run, &sampler->hidden[repeat], &energies, error);
}

static hx_status end_iteration(hx_run *run, hx_error *error) {
    const exchange_sampler *sampler = sampler_of(run);
    HX_TRY(make_room_for_sample(run, error));
    for (int32_t repeat = 0; repeat < sampler->repeats; repeat++) {
        gather_members(run, repeat);
        record_replicas(run);
        if (sampler->hidden_count > 0)
            HX_TRY(exchange_with_hidden_states(run, repeat, error));
        else if (run->spec.sampled_count > 1 && strcmp(run->spec.options.sampling, "independent") != 0)
            exchange(run, repeat);
    }
    run->gathered.samples.count += hx_run_next_sample(run) >= 0;
    return HX_OK;
}

static hx_status take_fault(hx_run *run, int32_t walker, bool *retries, hx_error *error) {
    exchange_sampler *sampler = sampler_of(run);
    return hx_hidden_states_take_fault(run, &sampler->hidden[walker / sampler->walkers], walker, retries, error);
}

const hx_sampler_type hx_replica_exchange = {
    .size = size,
    .open = open_sampler,
    .start = start,
    .restore = restore,
    .save = save,
    .next_row = next_row,
    .end_iteration = end_iteration,
    .observe = observe,
    .take_fault = take_fault,
};
