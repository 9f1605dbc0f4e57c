#include "session.h"

#include "keys.h"
#include "private.h"
#include "proto/json.h"
#include "proto/requests.h"
#include "report.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double SECONDS_BETWEEN_TRIES = 0.5;

static volatile sig_atomic_t caught_signal;

static struct {
    const hx_options *options;
    const char *address; /* NULL: private */
    bool is_guest;       /* of the daemon of another command's private run */
    hrex_client *client;
    int64_t ladder;
    int64_t job;
    bool owns_job;
    bool is_job_provisional;
    bool defers_signals;
    bool is_cut_off;
    void (*drop_staged_files)(void);
} session = {.ladder = -1, .job = -1};

/* ---- Which server ---- */

const char *hx_server_address(const hx_options *options) {
    const char *named = options->text[HX_FLAG_SERVER];
    if (!named && hx_private_has_data(options->text[HX_FLAG_OUT]))
        return NULL;
    if (!named)
        named = hx_environment("HREX_SERVER");
    if (named)
        return strcmp(named, "private") == 0 ? NULL : named;
    return hx_ipc_is_served(HX_STANDARD_ADDRESS) ? HX_STANDARD_ADDRESS : NULL;
}

static void say_if_folder_wins(const hx_options *options) {
    const char *exported = hx_environment("HREX_SERVER"), *out = options->text[HX_FLAG_OUT];
    if (exported && strcmp(exported, "private") != 0 && !hx_has(options, HX_FLAG_SERVER) && hx_private_has_data(out))
        hx_say("%s holds a private run, so HREX_SERVER is not used", out);
}

/* ---- Beginning and end ---- */

static void catch_signal(int number) {
    caught_signal = number;
}

static bool is_interrupted(void *context) {
    (void)context;
    return caught_signal && !session.defers_signals;
}

/* A signal that comes twice ends hrex at once. A signal that is ignored, as under nohup, stays ignored. */
static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction action = {.sa_handler = catch_signal}, before;
        action.sa_flags = numbers[i] == SIGPIPE ? SA_RESTART : SA_RESTART | SA_RESETHAND;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

bool hx_session_end(void) {
    session.defers_signals = true;
    if (session.ladder >= 0 && session.address) {
        hrex_request *request = hrex_request_new(session.client, "free_states");
        hrex_set_int(request, "ladder", session.ladder);
        hrex_call(request, NULL);
    }
    session.ladder = -1;
    if (session.is_job_provisional && session.client)
        hrex_call(hx_job_request("cancel", session.job), NULL);
    session.is_job_provisional = false;
    if (session.drop_staged_files)
        session.drop_staged_files();
    hx_outputs_abandon();
    hrex_close(session.client);
    session.client = NULL;
    return hx_private_stop();
}

static void begin(const hx_options *options, const char *device) {
    session.options = options;
    session.address = hx_server_address(options);
    say_if_folder_wins(options);
    if (!session.address) {
        session.address = hx_private_in_progress(options->text[HX_FLAG_OUT]);
        session.is_guest = session.address != NULL;
    }
    catch_signals();
    if (!session.address)
        hx_private_start(options->text[HX_FLAG_OUT], device);
}

void hx_session_begin(const hx_options *options) {
    begin(options, hx_has(options, HX_FLAG_DEVICE) ? options->text[HX_FLAG_DEVICE] : "auto");
}

void hx_session_begin_for_records(const hx_options *options) {
    begin(options, NULL);
}

bool hx_session_is_private(void) {
    return !session.address;
}

void hx_session_move_to(const char *device) {
    hrex_close(session.client);
    session.client = NULL;
    hx_private_stop();
    hx_private_start(session.options->text[HX_FLAG_OUT], device);
}

const char *hx_session_await_address(void) {
    const char *address = session.address ? session.address : hx_private_await();
    if (!address)
        hx_die(hx_private_found_no_device() ? "no_device" : "internal",
               "the private daemon did not start; its reason is on standard error");
    return address;
}

hrex_client *hx_client(void) {
    if (session.client)
        return session.client;
    hrex_options options = HREX_OPTIONS;
    options.address = hx_session_await_address();
    options.interrupted = is_interrupted;
    char server_key[HREX_KEY_BYTES], secret_key[HREX_KEY_BYTES];
    if (strncmp(options.address, "tcp://", strlen("tcp://")) == 0) {
        hx_keys_read(session.options, server_key, secret_key);
        options.server_key = server_key;
        options.secret_key = secret_key;
    }
    hx_check(hrex_connect(&options, &session.client));
    return session.client;
}

void hx_session_hold_ladder(int64_t ladder) {
    session.ladder = ladder;
}

void hx_session_hold_job(int64_t job, bool own) {
    session.job = job;
    session.owns_job = own;
}

void hx_session_hold_staged_files(void (*drop)(void)) {
    session.drop_staged_files = drop;
}

void hx_session_cancel_job_on_failure(bool cancel) {
    session.is_job_provisional = cancel;
}

void hx_session_defer_signals(bool defer) {
    session.defers_signals = defer && session.address;
}

/* ---- Failures ---- */

static void leave_job(void) {
    const int64_t job = session.job;
    session.defers_signals = true;
    if (!session.address && session.options->text[HX_FLAG_OUT])
        hx_say("Stopping at a checkpoint. To go on: hrex resume %" PRId64 " --out %s, or the same hrex run again", job,
               session.options->text[HX_FLAG_OUT]);
    else if (!session.address)
        hx_say("Stopping. With --out, a run keeps checkpoints and can go on later.");
    else if (session.owns_job && caught_signal == SIGINT && hrex_call(hx_job_request("cancel", job), NULL) == HREX_OK)
        hx_say("Cancelled job %" PRId64 ". To go on with it: hrex resume %" PRId64, job, job);
    else
        hx_say("Job %" PRId64 " stays on the server. To follow it: hrex wait %" PRId64, job, job);
}

/* Dying of the signal, not exiting, lets a shell stop the script or loop that hrex is in. */
static void obey_signal(void) {
    if (!caught_signal)
        return;
    session.is_job_provisional = false;
    if (session.job >= 0)
        leave_job();
    hx_session_end();
    fflush(NULL);
    signal(caught_signal, SIG_DFL);
    raise(caught_signal);
    _exit(HX_EXIT_FAILED);
}

void hx_pause_for(double seconds) {
    if (!caught_signal)
        usleep((useconds_t)(1e6 * seconds));
    obey_signal();
}

static const char *file_for_field(const char *field) {
    const hx_options *options = session.options;
    if (strcmp(field, "table") == 0)
        return options->text[HX_FLAG_LADDER];
    if (strcmp(field, "ladder") == 0 && strcmp(options->words[0], "ladder") == 0)
        return options->text[hx_has(options, HX_FLAG_LADDER) ? HX_FLAG_LADDER : HX_FLAG_TABLES];
    if (strcmp(field, "overrides") == 0 || strcmp(field, "override_values") == 0)
        return options->text[HX_FLAG_TABLES];
    if (options->word_count < 3)
        return NULL;
    if (strcmp(field, "xml") == 0 || strcmp(field, "system") == 0)
        return options->words[1];
    return strcmp(field, "frame") == 0 ? options->words[2] : NULL;
}

void hx_check(hrex_status status) {
    if (!session.defers_signals)
        obey_signal();
    if (status == HREX_OK)
        return;
    const char *code = hrex_status_name(status);
    const char *message = hrex_error(session.client);
    const char *field = hrex_error_field(session.client);
    const char *after_field = message + strnlen(message, strlen(field));
    if (status == HREX_UNREACHABLE && !session.address && !hx_private_is_alive())
        hx_die(code, "the private daemon ended unexpectedly%s",
               session.job >= 0 && session.options->text[HX_FLAG_OUT]
                   ? "; the same hrex run goes on from its checkpoint"
                   : "");
    if (file_for_field(field))
        hx_die(code, "%s%s", file_for_field(field), after_field);
    if (hx_flag_for_field(field))
        hx_die(code, "--%s%s", hx_flag_for_field(field), after_field);
    hx_die(code, "%s", message);
}

bool hx_must_repeat(hrex_status status) {
    const bool passing = status == HREX_UNREACHABLE || status == HREX_CANCELLED || status == HREX_DEVICE_FAILED;
    if (passing && session.is_guest && !hx_ipc_is_served(session.address))
        hx_die("unreachable", "the private run in %s has ended, and its daemon with it: give this command again",
               session.options->text[HX_FLAG_OUT]);
    if (passing && (session.address || hx_private_is_alive())) {
        if (!session.is_cut_off)
            hx_say("%s; trying again until it is back", hrex_error(session.client));
        session.is_cut_off = true;
        hx_pause_for(SECONDS_BETWEEN_TRIES);
        return true;
    }
    hx_check(status);
    if (session.is_cut_off)
        hx_say("Connected again.");
    session.is_cut_off = false;
    return false;
}

/* ---- Requests ---- */

hrex_value *hx_ask(hrex_request *request) {
    hrex_value *reply = NULL;
    hx_check(hrex_call(request, &reply));
    return reply;
}

hrex_request *hx_job_request(const char *op, int64_t job) {
    hrex_request *request = hrex_request_new(hx_client(), op);
    hrex_set_int(request, "job", job);
    return request;
}

json_t *hx_reply_to_json(hrex_value *reply) {
    json_t *object = hx_must_allocate(hx_json_from_value((const hx_value *)reply));
    hrex_reply_free(reply);
    json_object_del(object, "id");
    json_object_del(object, "ok");
    return object;
}

void *hx_reply_array(const hrex_value *reply, const char *field, size_t bytes) {
    void *array = hx_must_allocate(malloc(bytes + 1));
    if (!hrex_copy_array(hrex_get(reply, field), array, bytes))
        hx_die("internal", "the server's %s do not have the expected %zu bytes", field, bytes);
    return array;
}

hx_inputs hx_inputs_read(const hx_options *options) {
    hx_inputs inputs = {0};
    inputs.system = hx_input_read(options->words[1]);
    inputs.state = hx_input_read(options->words[2]);
    if (options->text[HX_FLAG_LADDER])
        inputs.ladder = hx_input_read(options->text[HX_FLAG_LADDER]);
    if (options->text[HX_FLAG_TABLES])
        inputs.tables = hx_input_read(options->text[HX_FLAG_TABLES]);
    return inputs;
}

void hx_inputs_close(hx_inputs *inputs) {
    free(inputs->system.bytes);
    free(inputs->state.bytes);
    free(inputs->ladder.bytes);
    free(inputs->tables.bytes);
}
