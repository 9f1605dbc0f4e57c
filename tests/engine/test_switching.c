/* Nonequilibrium switching. */
#include "engine/switching.h"
#include "suite.h"

#include <string.h>

enum { MOVES = 4 };

/* From the first row towards the last, at the first's temperature and pressure. All the way in so few steps would blow
 * up. */
typedef struct {
    hx_state *states[MOVES + 1];
    hx_state_id forward[MOVES + 1], reverse[MOVES + 1];
} path;

static path *open_path(const rig *r) {
    const fixture *f = r->fixture;
    path *made = scratch(1, sizeof *made);
    for (int i = 0; i <= MOVES; i++) {
        /* A variant's states differ in whole numbers too, and so have nothing between them. */
        const double share = strchr(f->name, '+') ? i % 2 : 0.2 * i / MOVES;
        assert_ok(hx_state_between(f->states[0], f->states[last_row(f)], share, &made->states[i], &last_error));
        made->states[i]->temperature = f->states[0]->temperature;
        made->states[i]->pressure = f->states[0]->pressure;
        assert_ok(hx_context_add_state(r->context, made->states[i], &made->forward[i], &last_error));
        made->reverse[MOVES - i] = made->forward[i];
    }
    return made;
}

static void close_path(path *made) {
    for (int i = 0; i <= MOVES; i++)
        hx_state_free(made->states[i]);
}

static hx_replica_id add_switch(const rig *r, const hx_replica_data *frame, const hx_schedule *schedule,
                                uint32_t stream) {
    const hx_replica_id id = add_replica(r, frame, 0, usual_dynamics(r->fixture, stream));
    assert_ok(hx_context_set_schedule(r->context, id, schedule, &last_error));
    return id;
}

static double work_on(const rig *r, hx_replica_id id) {
    double *work = scratch(1, sizeof *work);
    assert_ok(hx_context_read_work(r->context, &id, 1, work, &last_error));
    assert_ok(hx_context_finish(r->context, &last_error));
    return *work;
}

static double energy_in(const rig *r, hx_replica_id id, hx_state_id state) {
    const hx_query query = {.replica = id, .state = state, .energy = scratch(1, sizeof(double))};
    assert_ok(hx_context_evaluate(r->context, &query, 1, &last_error));
    assert_ok(hx_context_finish(r->context, &last_error));
    return *query.energy;
}

/* A second replica is moved by hand, and the CPU engine gives the energies of its frames. */
static void work_is_the_sum_of_the_changes_in_energy(const fixture *f) {
    enum {
        FIRST_STEP = 16,
        INTERVAL = 3,
        FIRST_MOVE = 16,
        LAST_STEP = 30
    }; /* 25 has a move, a sort and a volume move */
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    path *own = open_path(&device), *exact = open_path(&cpu);
    hx_replica_data frame = f->start;
    frame.step = FIRST_STEP;
    const hx_replica_id id =
        add_switch(&device, &frame, &(hx_schedule){{FIRST_STEP, INTERVAL, MOVES}, own->forward}, 1);
    const hx_replica_id by_hand = add_replica(&device, &frame, 0, usual_dynamics(f, 1));
    const hx_replica_data end = run_steps(&device, id, LAST_STEP - FIRST_STEP);
    double expected = 0, size = 0;
    for (int move = 0; move < MOVES; move++) {
        frame = run_steps(&device, by_hand, (int32_t)(FIRST_MOVE + move * INTERVAL - frame.step));
        const hx_replica_id copy = add_replica(&cpu, &frame, 0, usual_dynamics(f, 0));
        const double change =
            energy_in(&cpu, copy, exact->forward[move + 1]) - energy_in(&cpu, copy, exact->forward[move]);
        expected += change;
        size += fabs(change);
        assert_ok(hx_context_assign(device.context, &by_hand, &own->forward[move + 1], 1, &last_error));
    }
    frame = run_steps(&device, by_hand, (int32_t)(LAST_STEP - frame.step));
    assert_same_bits("against a replica that is moved by hand", f, &end, &frame);
    assert_true(size > 0.5);
    assert_close("the work", work_on(&device, id), expected, (allowance){is_mixed() ? 0.02 + 2e-5 * size : 1e-3, 0});

    /* A query in another state must leave it in the last. */
    energy_in(&device, id, own->forward[1]);
    const hx_replica_data later = run_steps(&device, id, 2);
    frame = run_steps(&device, by_hand, 2);
    assert_same_bits("after a query", f, &later, &frame);
    close_path(own);
    close_path(exact);
}

/* In one call beside a switch the other way and a replica without a schedule; and alone, in pieces, across a snapshot.
 */
static void switches_repeat_to_the_bit(const fixture *f) {
    const int32_t steps = suite.effort == EFFORT_LIGHT ? 27 : 110, interval = suite.effort == EFFORT_LIGHT ? 7 : 25;
    const rig r = open_rig(f);
    path *own = open_path(&r);
    const hx_schedule forward = {{0, interval, MOVES}, own->forward}, reverse = {{3, 5, 2}, own->reverse + 2};
    const hx_replica_id together[] = {add_switch(&r, &f->start, &forward, 1),
                                      add_replica(&r, &f->start, 0, usual_dynamics(f, 2)),
                                      add_switch(&r, &f->start, &reverse, 3)};
    assert_ok(hx_context_step(r.context, together, 3, steps, NULL, &last_error));
    const hx_replica_data whole = read_replica(&r, together[0]), bystander = read_replica(&r, together[1]);
    const double work = work_on(&r, together[0]);
    assert_true(isfinite(work) && work != 0 && isfinite(work_on(&r, together[2])));
    assert_true(work_on(&r, together[1]) == 0);
    const hx_replica_data alone = run_steps(&r, add_replica(&r, &f->start, 0, usual_dynamics(f, 2)), steps);
    assert_same_bits("a replica beside switches", f, &bystander, &alone);

    /* Both are used again, with another schedule than they had. */
    const hx_replica_id first = together[2], second = together[0];
    const hx_dynamics dynamics = usual_dynamics(f, 1);
    void *snapshot = scratch(1, hx_context_describe(r.context).snapshot_bytes);
    assert_ok(hx_context_set_dynamics(r.context, first, &dynamics, &last_error));
    assert_ok(hx_context_write(r.context, first, &f->start, &last_error));
    assert_ok(hx_context_set_schedule(r.context, first, &forward, &last_error));
    run_steps(&r, first, interval / 2);
    run_steps(&r, first, 1);
    run_steps(&r, first, interval);
    assert_ok(hx_context_save(r.context, first, snapshot, &last_error));
    assert_ok(hx_context_finish(r.context, &last_error));
    assert_ok(hx_context_restore(r.context, second, snapshot, &last_error));
    assert_ok(hx_context_set_schedule(r.context, second, &forward, &last_error));
    const hx_replica_data pieces = run_steps(&r, second, steps - interval / 2 - 1 - interval);
    assert_same_bits("alone, in pieces and across a snapshot", f, &pieces, &whole);
    assert_true(work_on(&r, second) == work);
    close_path(own);
}

static void a_fault_makes_the_work_infinite(const fixture *f) {
    const rig r = open_rig(f);
    path *own = open_path(&r);
    const hx_schedule schedule = {{0, 1, MOVES}, own->forward};
    hx_replica_data flying = copy_frame(f, &f->start);
    flying.velocities[3 * first_ion(f)] = 1e30;
    const hx_replica_id ids[] = {add_switch(&r, &flying, &schedule, 1), add_switch(&r, &f->start, &schedule, 1)};
    assert_ok(hx_context_step(r.context, ids, 2, MOVES, NULL, &last_error));
    assert_true(work_on(&r, ids[0]) == INFINITY);
    assert_ok(hx_context_write(r.context, ids[0], &f->start, &last_error));
    assert_ok(hx_context_set_schedule(r.context, ids[0], &schedule, &last_error));
    run_steps(&r, ids[0], MOVES);
    assert_true(isfinite(work_on(&r, ids[0])) && work_on(&r, ids[0]) == work_on(&r, ids[1]));
    close_path(own);
}

const test_entry switching_tests[] = {
    {"switching/work",
     work_is_the_sum_of_the_changes_in_energy,
     {"solution droplet", "brine cloud coupled+few gbsa+few swap",
      "transfer transfer-born dispersion variables-box hydration hydration@5e-4 rbfe-solvent@5e-4 rbfe-vacuum "
      "alanine-rest2"}},
    {"switching/repeats", switches_repeat_to_the_bit, {"droplet", "solution brine", "rbfe-solvent@5e-4 rbfe-vacuum"}},
    {"switching/fault", a_fault_makes_the_work_infinite, {"droplet", "solution"}},
    {0},
};
