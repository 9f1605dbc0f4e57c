/* A backend that stands in front of the engine's own. It keeps a ledger of the ids that the engine has given out, and
 * checks each call against that before it hands the call on. */
#include "engine/contracts.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* What the ledger knows of the state and of the replica that have one id. */
typedef struct {
    bool is_state, is_replica;
    int32_t occupants; /* replicas in the state */
    hx_state_id state; /* of the replica */
    bool is_written;
    bool has_schedule;
    bool needs_schedule; /* it had one when it was last written or restored */
    uint64_t named_in;   /* the last call that had the replica in its list */
} entry;

typedef struct {
    hx_backend checked; /* first, so that the context's backend leads here */
    const hx_backend *engine;
    const hx_system *system;
    entry *entries;
    int32_t entry_count;
    hx_mark last_mark;
    uint64_t call;
    atomic_bool in_use; /* relaxed: any ordering would hide the callers' races from ThreadSanitizer */
} ledger;

/* An engine's calls to itself, such as with its scratch replicas, are not checked. */
static _Thread_local int depth;

static void require(bool holds, const char *duty) {
    if (holds || depth > 1)
        return;
    fprintf(stderr, "broken contract of the engine: %s\n", duty);
    abort();
}

static ledger *enter(hx_context *context) {
    ledger *book = (ledger *)context->backend;
    if (++depth == 1) {
        require(!atomic_exchange_explicit(&book->in_use, true, memory_order_relaxed),
                "one thread at a time uses a context");
        book->call++;
    }
    return book;
}

static hx_status leave(ledger *book, hx_status status) {
    if (--depth == 0)
        atomic_store_explicit(&book->in_use, false, memory_order_relaxed);
    return status;
}

/* Not by calloc or reallocarray, which the tests make fail. */
static void *resize(void *memory, size_t bytes) {
    void *resized = realloc(memory, bytes);
    if (!resized)
        abort();
    return resized;
}

static entry *entry_of(ledger *book, int32_t id) {
    if (id >= book->entry_count) {
        book->entries = resize(book->entries, 2 * ((size_t)id + 1) * sizeof(entry));
        while (book->entry_count < 2 * (id + 1))
            book->entries[book->entry_count++] = (entry){0};
    }
    return &book->entries[id];
}

/* ---- Checks ---- */

static void check_state(const ledger *book, hx_state_id id) {
    require(id >= 0 && id < book->entry_count && book->entries[id].is_state, "a state's id is valid");
}

static void check_replica(const ledger *book, hx_replica_id id) {
    require(id >= 0 && id < book->entry_count && book->entries[id].is_replica, "a replica's id is valid");
}

static void check_written(const ledger *book, const hx_replica_id *ids, int32_t count) {
    require(count >= 0, "a count is not negative");
    for (int32_t i = 0; i < count; i++) {
        check_replica(book, ids[i]);
        require(book->entries[ids[i]].is_written, "a new replica is written or restored before any other use");
        require(!book->entries[ids[i]].needs_schedule, "a schedule is set again after a write or a restore");
    }
}

static void check_distinct(ledger *book, const hx_replica_id *ids, int32_t count) {
    check_written(book, ids, count);
    for (int32_t i = 0; i < count; i++) {
        require(book->entries[ids[i]].named_in != book->call, "a call names a replica once");
        book->entries[ids[i]].named_in = book->call;
    }
}

static void check_unscheduled(ledger *book, const hx_replica_id *ids, int32_t count) {
    check_distinct(book, ids, count);
    for (int32_t i = 0; i < count; i++)
        require(!book->entries[ids[i]].has_schedule, "only steps change a replica that has a schedule");
}

static void note_written(ledger *book, hx_replica_id id) {
    book->entries[id].is_written = true;
    book->entries[id].needs_schedule = book->entries[id].has_schedule;
}

static void check_dynamics(const hx_dynamics *dynamics) {
    require(isfinite(dynamics->timestep) && isfinite(dynamics->friction) && isfinite(dynamics->constraint_tolerance),
            "dynamics are finite");
    require(dynamics->retry < 1 << 16, "a retry is below 2^16");
}

static void check_vectors(const ledger *book, const double *vectors) {
    for (size_t i = 0; vectors && i < 3 * (size_t)book->system->atom_count; i++)
        require(isfinite(vectors[i]), "positions and velocities are finite");
}

static void check_box(const ledger *book, const hx_box *box) {
    hx_error error;
    require(hx_system_check_box(book->system, box, &error) == HX_OK, "a box has been checked");
}

/* ---- Contexts and marks ---- */

static void close_context(hx_context *context) {
    ledger *book = enter(context);
    book->engine->close(context);
    leave(book, HX_OK);
    free(book->entries);
    free(book);
}

static hx_status mark(hx_context *context, hx_mark *made, hx_error *error) {
    ledger *book = enter(context);
    const hx_status status = book->engine->mark(context, made, error);
    if (status == HX_OK)
        book->last_mark = *made;
    return leave(book, status);
}

static hx_status poll_mark(hx_context *context, hx_mark awaited, bool *reached, hx_error *error) {
    ledger *book = enter(context);
    require(awaited <= book->last_mark, "a mark is made before it is awaited");
    return leave(book, book->engine->poll(context, awaited, reached, error));
}

static hx_status wait_for_mark(hx_context *context, hx_mark awaited, hx_error *error) {
    ledger *book = enter(context);
    require(awaited <= book->last_mark, "a mark is made before it is awaited");
    return leave(book, book->engine->wait(context, awaited, error));
}

/* ---- States and replicas ---- */

static hx_status add_state(hx_context *context, const hx_state *state, hx_state_id *id, hx_error *error) {
    ledger *book = enter(context);
    const hx_status status = book->engine->add_state(context, state, id, error);
    if (status == HX_OK)
        entry_of(book, *id)->is_state = true;
    return leave(book, status);
}

static void remove_state(hx_context *context, hx_state_id id) {
    ledger *book = enter(context);
    check_state(book, id);
    require(book->entries[id].occupants == 0, "a state's id outlives every replica that is in it");
    book->entries[id].is_state = false;
    book->engine->remove_state(context, id);
    leave(book, HX_OK);
}

static hx_status add_replica(hx_context *context, hx_state_id state, const hx_dynamics *dynamics, hx_replica_id *id,
                             hx_error *error) {
    ledger *book = enter(context);
    check_state(book, state);
    check_dynamics(dynamics);
    const hx_status status = book->engine->add_replica(context, state, dynamics, id, error);
    if (status == HX_OK) {
        entry *replica = entry_of(book, *id);
        replica->is_replica = true;
        replica->is_written = replica->has_schedule = replica->needs_schedule = false;
        replica->state = state;
        book->entries[state].occupants++;
    }
    return leave(book, status);
}

static void remove_replica(hx_context *context, hx_replica_id id) {
    ledger *book = enter(context);
    check_replica(book, id);
    book->entries[id].is_replica = false;
    book->entries[book->entries[id].state].occupants--;
    book->engine->remove_replica(context, id);
    leave(book, HX_OK);
}

static hx_status set_dynamics(hx_context *context, hx_replica_id id, const hx_dynamics *dynamics, hx_error *error) {
    ledger *book = enter(context);
    check_replica(book, id);
    check_dynamics(dynamics);
    return leave(book, book->engine->set_dynamics(context, id, dynamics, error));
}

static hx_status write_replica(hx_context *context, hx_replica_id id, const hx_replica_data *data, hx_error *error) {
    ledger *book = enter(context);
    check_replica(book, id);
    check_vectors(book, data->positions);
    check_vectors(book, data->velocities);
    check_box(book, &data->box);
    note_written(book, id);
    return leave(book, book->engine->write(context, id, data, error));
}

static hx_status read_replica(hx_context *context, hx_replica_id id, hx_replica_data *data, hx_error *error) {
    ledger *book = enter(context);
    check_written(book, &id, 1);
    return leave(book, book->engine->read(context, id, data, error));
}

static hx_status save(hx_context *context, hx_replica_id id, void *snapshot, hx_error *error) {
    ledger *book = enter(context);
    check_written(book, &id, 1);
    return leave(book, book->engine->save(context, id, snapshot, error));
}

static hx_status restore(hx_context *context, hx_replica_id id, const void *snapshot, hx_error *error) {
    ledger *book = enter(context);
    check_replica(book, id);
    note_written(book, id);
    return leave(book, book->engine->restore(context, id, snapshot, error));
}

static hx_status assign(hx_context *context, const hx_replica_id *replicas, const hx_state_id *states, int32_t count,
                        hx_error *error) {
    ledger *book = enter(context);
    check_unscheduled(book, replicas, count);
    for (int32_t i = 0; i < count; i++)
        check_state(book, states[i]);
    const hx_status status = book->engine->assign(context, replicas, states, count, error);
    for (int32_t i = 0; status == HX_OK && i < count; i++) {
        entry *replica = &book->entries[replicas[i]];
        book->entries[replica->state].occupants--;
        replica->state = states[i];
        book->entries[replica->state].occupants++;
    }
    return leave(book, status);
}

static hx_status constrain(hx_context *context, const hx_replica_id *replicas, int32_t count, hx_error *error) {
    ledger *book = enter(context);
    check_distinct(book, replicas, count);
    return leave(book, book->engine->constrain(context, replicas, count, error));
}

static hx_status report(hx_context *context, const hx_replica_id *replicas, int32_t count, hx_replica_report *reports,
                        hx_error *error) {
    ledger *book = enter(context);
    check_written(book, replicas, count);
    return leave(book, book->engine->report(context, replicas, count, reports, error));
}

/* ---- Dynamics ---- */

static hx_status step(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                      hx_step_probe *probes, hx_error *error) {
    ledger *book = enter(context);
    check_distinct(book, replicas, count);
    require(steps >= 0, "a count is not negative");
    return leave(book, book->engine->step(context, replicas, count, steps, probes, error));
}

static hx_status profile(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t steps,
                         hx_profile *result, hx_error *error) {
    ledger *book = enter(context);
    check_distinct(book, replicas, count);
    require(count > 0 && steps > 0, "a profile has replicas and steps");
    return leave(book, book->engine->profile(context, replicas, count, steps, result, error));
}

static hx_status step_local(hx_context *context, const hx_replica_id *replicas, int32_t count,
                            const hx_local_move *move, int32_t *free_counts, hx_error *error) {
    ledger *book = enter(context);
    check_unscheduled(book, replicas, count);
    require(move->atom_count > 0 && move->steps > 0 && move->steps <= HX_LOCAL_MOST_STEPS, "a move has been checked");
    return leave(book, book->engine->step_local(context, replicas, count, move, free_counts, error));
}

static hx_status exchange_water(hx_context *context, const hx_replica_id *replicas, int32_t count,
                                const hx_water_chain *chain, const int32_t *numbers, hx_water_outcome *outcomes,
                                hx_error *error) {
    ledger *book = enter(context);
    check_unscheduled(book, replicas, count);
    require(chain->atom_count > 0 && chain->proposals > 0 && chain->proposals <= HX_WATER_MOST_PROPOSALS,
            "a chain has been checked");
    for (int32_t i = 0; i < count; i++)
        require(numbers[i] >= 0 && numbers[i] < HX_WATER_CHAINS, "a chain's number is below HX_WATER_CHAINS");
    return leave(book, book->engine->exchange_water(context, replicas, count, chain, numbers, outcomes, error));
}

static hx_status flip(hx_context *context, const hx_replica_id *replicas, int32_t count, const hx_flip *ring,
                      int32_t number, int32_t *accepted, hx_error *error) {
    ledger *book = enter(context);
    check_unscheduled(book, replicas, count);
    require(ring->atom_count > 0 && ring->atom_count <= HX_FLIP_ATOMS, "a flip has from 1 to HX_FLIP_ATOMS atoms");
    for (const int32_t *atom = ring->atoms; atom < ring->atoms + ring->atom_count; atom++)
        require(*atom >= 0 && *atom < context->system->atom_count && context->system->masses[*atom] > 0,
                "a flip's atoms are the System's, and have a mass");
    return leave(book, book->engine->flip(context, replicas, count, ring, number, accepted, error));
}

static hx_status set_schedule(hx_context *context, hx_replica_id id, const hx_schedule *schedule, hx_error *error) {
    ledger *book = enter(context);
    check_replica(book, id);
    book->entries[id].has_schedule = true;
    book->entries[id].needs_schedule = false;
    check_written(book, &id, 1);
    require(schedule->timing.interval > 0 && schedule->timing.moves > 0, "a schedule has an interval and moves");
    require(!book->system->velocity_force, "a System with a velocity force does not switch");
    for (int32_t i = 0; i <= schedule->timing.moves; i++)
        check_state(book, schedule->states[i]);
    return leave(book, book->engine->set_schedule(context, id, schedule, error));
}

static hx_status read_work(hx_context *context, const hx_replica_id *replicas, int32_t count, double *work,
                           hx_error *error) {
    ledger *book = enter(context);
    check_written(book, replicas, count);
    return leave(book, book->engine->read_work(context, replicas, count, work, error));
}

static hx_status minimize_begin(hx_context *context, const hx_replica_id *replicas, int32_t count, double tolerance,
                                int32_t max_evaluations, hx_error *error) {
    ledger *book = enter(context);
    check_unscheduled(book, replicas, count);
    require(isfinite(tolerance), "a tolerance is finite");
    return leave(book, book->engine->minimize_begin(context, replicas, count, tolerance, max_evaluations, error));
}

static hx_status minimize(hx_context *context, const hx_replica_id *replicas, int32_t count, int32_t evaluations,
                          hx_minimize_progress *progress, hx_error *error) {
    ledger *book = enter(context);
    check_distinct(book, replicas, count);
    return leave(book, book->engine->minimize(context, replicas, count, evaluations, progress, error));
}

/* ---- Queries ---- */

static hx_status evaluate(hx_context *context, const hx_query *queries, int32_t count, hx_error *error) {
    ledger *book = enter(context);
    for (int32_t i = 0; i < count; i++) {
        check_written(book, &queries[i].replica, 1);
        check_state(book, queries[i].state);
    }
    return leave(book, book->engine->evaluate(context, queries, count, error));
}

static hx_status evaluate_frames(hx_context *context, const hx_frames_call *call, hx_error *error) {
    ledger *book = enter(context);
    for (int32_t i = 0; i < call->count; i++) {
        check_state(book, call->states[call->pairs[i].set]);
        check_box(book, hx_frames_box(call, call->pairs[i].frame));
    }
    return leave(book, book->engine->evaluate_frames(context, call, error));
}

static hx_status energy_rows(hx_context *context, const hx_energy_row *rows, int32_t count, hx_error *error) {
    ledger *book = enter(context);
    for (int32_t i = 0; depth == 1 && i < count; i++) {
        check_distinct(book, &rows[i].replica, 1);
        for (int32_t column = 0; column < rows[i].state_count; column++)
            check_state(book, rows[i].states[column]);
    }
    return leave(book, book->engine->energy_rows(context, rows, count, error));
}

void hx_contracts_enforce(hx_context *context) {
    const hx_backend *engine = context->backend;
    ledger *book = resize(NULL, sizeof *book);
    *book = (ledger){.checked = *engine, .engine = engine, .system = context->system};
    hx_backend *checked = &book->checked;
    checked->close = close_context;
    checked->mark = mark;
    checked->poll = poll_mark;
    checked->wait = wait_for_mark;
    checked->add_state = add_state;
    checked->remove_state = remove_state;
    checked->add_replica = add_replica;
    checked->remove_replica = remove_replica;
    checked->set_dynamics = set_dynamics;
    checked->write = write_replica;
    checked->read = read_replica;
    checked->save = save;
    checked->restore = restore;
    checked->assign = assign;
    checked->constrain = constrain;
    checked->report = report;
    checked->step = step;
    checked->profile = engine->profile ? profile : NULL;
    checked->step_local = step_local;
    checked->exchange_water = exchange_water;
    checked->flip = flip;
    checked->set_schedule = set_schedule;
    checked->read_work = read_work;
    checked->minimize_begin = minimize_begin;
    checked->minimize = minimize;
    checked->evaluate = evaluate;
    checked->evaluate_frames = evaluate_frames;
    checked->energy_rows = energy_rows;
    context->backend = checked;
}
