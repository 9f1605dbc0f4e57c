/* A test build stops a caller that breaks a contract of engine.h. */
#include "suite.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef void misuse(const rig *r, hx_replica_id id);

static void name_a_replica_twice(const rig *r, hx_replica_id id) {
    (void)hx_context_step(r->context, (hx_replica_id[]){id, id}, 2, 1, NULL, &last_error);
}

static void use_a_removed_replica(const rig *r, hx_replica_id id) {
    hx_context_remove_replica(r->context, id);
    (void)hx_context_constrain(r->context, &id, 1, &last_error);
}

static void step_an_unwritten_replica(const rig *r, hx_replica_id id) {
    const hx_dynamics dynamics = usual_dynamics(r->fixture, 1);
    if (hx_context_add_replica(r->context, r->states[0], &dynamics, &id, &last_error) == HX_OK)
        (void)hx_context_step(r->context, &id, 1, 1, NULL, &last_error);
}

static void remove_an_occupied_state(const rig *r, hx_replica_id id) {
    (void)id;
    hx_context_remove_state(r->context, r->states[0]);
}

static void write_an_infinity(const rig *r, hx_replica_id id) {
    const hx_replica_data frame = copy_frame(r->fixture, &r->fixture->start);
    frame.velocities[2] = INFINITY;
    (void)hx_context_write(r->context, id, &frame, &last_error);
}

static void assert_stopped(const rig *r, hx_replica_id id, misuse *act, const char *duty) {
    enum { SECONDS_FOR_A_CHILD = 60 }; /* it has none of the engine's threads, so an unchecked call may hang */
    int ends[2], status = 0;
    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork();
    if (child == 0) {
        dup2(ends[1], STDERR_FILENO);
        alarm(SECONDS_FOR_A_CHILD);
        act(r, id);
        _exit(0);
    }
    close(ends[1]);
    assert_int_equal(waitpid(child, &status, 0), child);
    char said[256] = "";
    assert_true(read(ends[0], said, sizeof said - 1) > 0);
    close(ends[0]);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    assert_non_null(strstr(said, duty));
}

static void misuse_is_stopped(const fixture *f) {
    const rig r = open_cpu_rig(f);
    const hx_replica_id id = add_replica(&r, &f->start, 0, usual_dynamics(f, 0));
    assert_healthy(&r, id);
    assert_stopped(&r, id, name_a_replica_twice, "names a replica once");
    assert_stopped(&r, id, use_a_removed_replica, "a replica's id is valid");
    assert_stopped(&r, id, step_an_unwritten_replica, "written or restored");
    assert_stopped(&r, id, remove_an_occupied_state, "outlives every replica");
    assert_stopped(&r, id, write_an_infinity, "are finite");
}

const test_entry contract_tests[] = {
    {"contracts/misuse", misuse_is_stopped, {"alanine-vacuum"}},
    {0},
};
