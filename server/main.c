/* hrexd's life: it starts, serves until it is told to stop or a device fails or hangs, checkpoints, and then exits or
 * starts again as a fresh process. */
#include "base/clock.h"
#include "base/log.h"
#include "jobs/hangs.h"
#include "jobs/jobs.h"
#include "lifecycle.h"
#include "net/handlers.h"
#include "net/notify.h"
#include "options.h"
#include "service/devices.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { EXIT_BAD_INPUT = 2, TICK_MILLISECONDS = 100 };

/* After stopping for this long, hrexd ends without whatever is still under way: a compilation, say. No commit is ever
 * half done. */
static const double stopping_seconds = 8;

/* Set across a re-execution: the ready descriptor is closed by then. */
static const char restart_variable[] = "HREXD_RESTARTED";

static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP};
enum { SIGNAL_COUNT = sizeof signal_numbers / sizeof *signal_numbers };

typedef struct {
    char **argv;
    hx_options options;
    pid_t parent;
    uv_loop_t loop;
    uv_timer_t tick;
    uv_signal_t signals[SIGNAL_COUNT];
    hx_service service;
    hx_server server;
    bool was_told_to_stop;
    double deadline; /* 0 until it is stopping */
    double watchdog_seconds;
    double next_watchdog;
    double last_tick;
    double awake_since;
} daemon_state;

static void mask_signals(int how) {
    sigset_t set;
    sigemptyset(&set);
    for (int i = 0; i < SIGNAL_COUNT; i++)
        sigaddset(&set, signal_numbers[i]);
    pthread_sigmask(how, &set, NULL);
}

/* ---- Stopping ---- */

static bool must_restart(const daemon_state *state) {
    return state->service.device_failed && !state->was_told_to_stop;
}

/* The driver may have left some open. close_range would do this, but RHEL 8's glibc and kernel predate it. */
static void close_descriptors_on_exec(void) {
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (const struct dirent *entry = NULL; (entry = readdir(descriptors));) {
        const long descriptor = strtol(entry->d_name, NULL, 10);
        if (descriptor > STDERR_FILENO)
            fcntl((int)descriptor, F_SETFD, FD_CLOEXEC);
    }
    closedir(descriptors);
}

static _Noreturn void restart(daemon_state *state) {
    char program[PATH_MAX] = "";
    hx_warn("starting again, since the device cannot be used in this process any more");
    mask_signals(SIG_BLOCK);
    setenv(restart_variable, "1", 1);
    close_descriptors_on_exec();
    /* By its name if that still leads to a program, since the process would otherwise be called "exe". */
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        execv(program, state->argv);
    execv("/proc/self/exe", state->argv);
    hx_warn("cannot start again: %s", strerror(errno));
    _exit(EXIT_FAILURE);
}

static void on_progress(void *context) {
    daemon_state *state = context;
    if (!state->service.is_stopping)
        return;
    if (state->deadline == 0) {
        state->deadline = hx_now() + stopping_seconds;
        hx_server_wind_down(&state->server);
    }
    if (state->server.requests == 0 && hx_service_drain(&state->service))
        uv_stop(&state->loop);
}

static void stop(daemon_state *state) {
    if (state->was_told_to_stop)
        return;
    hx_log("stopping");
    hx_notify("STOPPING=1");
    state->was_told_to_stop = true;
    hx_service_wind_down(&state->service);
    on_progress(state);
}

/* ---- Serving ---- */

static void on_signal(uv_signal_t *handle, int number) {
    daemon_state *state = handle->data;
    if (number == SIGHUP)
        hx_keys_reload(&state->server.keys);
    else
        stop(state);
}

static void on_job_ended(void *context, int64_t job) {
    hx_watches_end(&((daemon_state *)context)->server, job);
}

/* A worker that is stuck, on the device or off it, silences the watchdog. */
static void feed_watchdog(daemon_state *state, double now) {
    if (state->watchdog_seconds <= 0 || now < state->next_watchdog ||
        hx_service_stalled_seconds(&state->service) > state->watchdog_seconds)
        return;
    hx_notify("WATCHDOG=1");
    state->next_watchdog = now + state->watchdog_seconds / 4;
}

/* A hang must be found before systemd's watchdog ends the process, or its cause would run again. Time in which the
 * whole process stood still, as under SIGSTOP, does not count. */
static void check_for_hangs(daemon_state *state, double now) {
    const hx_config *config = &state->options.config;
    const double seconds = fmin(config->hang_seconds, state->watchdog_seconds > 0 ? state->watchdog_seconds : INFINITY);
    if (now - state->last_tick > seconds / 2)
        state->awake_since = now;
    state->last_tick = now;
    if (!config->is_private && now - state->awake_since > seconds / 2 &&
        hx_jobs_check_for_hangs(&state->service, seconds))
        hx_service_wind_down(&state->service);
}

static void on_tick(uv_timer_t *timer) {
    daemon_state *state = HX_CONTAINER(timer, daemon_state, tick);
    const double now = hx_now();
    /* The kernel's own signal would come when the parent's thread ends, not its process. */
    if (state->options.config.is_private && getppid() != state->parent)
        stop(state);
    feed_watchdog(state, now);
    check_for_hangs(state, now);
    hx_server_tick(&state->server);
    hx_service_tick(&state->service);
    on_progress(state);
    if (state->deadline == 0 || now < state->deadline)
        return;
    hx_warn("some work did not stop in time; its jobs will go on from their last checkpoints");
    if (must_restart(state))
        restart(state);
    _exit(EXIT_SUCCESS);
}

static void announce_readiness(const daemon_state *state) {
    hx_notify("READY=1");
    if (state->options.ready_descriptor < 0 || getenv(restart_variable))
        return;
    dprintf(state->options.ready_descriptor, "ready\n");
    close(state->options.ready_descriptor);
}

static void serve(daemon_state *state) {
    state->service.listener.progressed = on_progress;
    state->service.listener.job_ended = on_job_ended;
    state->service.listener.context = state;
    state->watchdog_seconds = hx_watchdog_seconds();
    for (int i = 0; i < SIGNAL_COUNT; i++) {
        uv_signal_init(&state->loop, &state->signals[i]);
        state->signals[i].data = state;
        uv_signal_start(&state->signals[i], on_signal, signal_numbers[i]);
    }
    uv_timer_init(&state->loop, &state->tick);
    uv_timer_start(&state->tick, on_tick, 0, TICK_MILLISECONDS);
    mask_signals(SIG_UNBLOCK);
    announce_readiness(state);
    uv_run(&state->loop, UV_RUN_DEFAULT);
    mask_signals(SIG_BLOCK);
    for (int i = 0; i < SIGNAL_COUNT; i++)
        uv_close((uv_handle_t *)&state->signals[i], NULL);
    uv_close((uv_handle_t *)&state->tick, NULL);
}

/* ---- Starting ---- */

static void prepare_process(void) {
    /* Every other thread inherits this, and a signal that comes early waits for the loop. */
    mask_signals(SIG_BLOCK);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    json_object_seed(0);
}

static hx_status run(daemon_state *state, hx_error *error) {
    if (state->options.config.is_private)
        hx_log_quietly();
    /* A private daemon may have been started only to read results, and on another kind of card. */
    state->options.config.starts_paused = state->options.config.is_private && !getenv(restart_variable);
    HX_TRY(hx_options_claim_folders(&state->options, error));
    if (sodium_init() < 0 || uv_loop_init(&state->loop) != 0)
        return hx_fail(error, HX_INTERNAL, "cannot start libsodium and libuv");
    hx_status status = hx_service_open(&state->service, &state->options.config, &state->loop, error);
    if (status == HX_OK) {
        status = hx_server_open(&state->server, &state->service, &state->loop, error);
        if (status == HX_OK)
            serve(state);
        hx_server_close(&state->server);
    }
    hx_service_close(&state->service);
    uv_run(&state->loop, UV_RUN_NOWAIT);
    uv_loop_close(&state->loop);
    if (must_restart(state))
        restart(state);
    return status;
}

int main(int argc, char **argv) {
    static daemon_state state;
    hx_error error;
    state.argv = argv;
    state.parent = getppid();
    prepare_process();
    hx_status status = hx_options_read(&state.options, argc, argv, &error);
    if (status == HX_OK && !state.options.is_answered)
        status = run(&state, &error);
    hx_config_close(&state.options.config);
    if (status == HX_OK)
        return EXIT_SUCCESS;
    hx_warn("%s", error.message);
    return status == HX_BAD_INPUT || status == HX_NO_DEVICE ? EXIT_BAD_INPUT : EXIT_FAILURE;
}
