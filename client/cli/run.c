/* hrex run: submits a job and follows it. */
#include "commands.h"
#include "follow.h"
#include "private.h"
#include "report.h"
#include "results_folder.h"
#include "session.h"
#include "tables.h"

#include <inttypes.h>
#include <sodium.h>

static const double DEFAULT_TIME_PS = 1000;

enum { KEY_BYTES = 16 };

typedef struct {
    const hx_options *options;
    bool is_private;
    hx_inputs inputs;
    json_t *system; /* as the server describes it */
} submission;

static hrex_status try_submit(submission *run, const char *key, hrex_value **reply) {
    const hx_options *options = run->options;
    const hx_inputs *inputs = &run->inputs;
    char system[HREX_SYSTEM_ID_BYTES];
    hx_session_defer_signals(false);
    hrex_value *loaded = NULL;
    const hrex_status status =
        hrex_load_system(hx_client(), inputs->system.bytes, inputs->system.size, system, &loaded);
    if (status != HREX_OK)
        return status;
    hrex_request *request = hrex_request_new(hx_client(), "submit");
    hrex_set_text(request, "system", system);
    hrex_set_text(request, "key", key);
    hrex_set_data(request, "table", inputs->ladder.bytes, inputs->ladder.size);
    hrex_set_data(request, "frame", inputs->state.bytes, inputs->state.size);
    json_decref(run->system);
    run->system = hx_reply_to_json(loaded);
    hx_tables_send(&inputs->tables, run->system, request);
    /* In a private run's folder, a command finds the job that has its run. */
    if (run->is_private && !hx_has(options, HX_FLAG_KEY))
        hrex_set_bool(request, "reuse", true);
    hx_options_send(options,
                    HX_FLAGS(HX_FLAG_SET, HX_FLAG_TEMPERATURE, HX_FLAG_PRESSURE, HX_FLAG_DEVICE, HX_FLAG_PRECISION,
                             HX_FLAG_NAME, HX_ALL_RUN_FLAGS),
                    request);
    if (!hx_has(options, HX_RUN_FLAG(time)))
        hrex_set_real(request, "time", DEFAULT_TIME_PS);
    if (run->is_private && !hx_has(options, HX_FLAG_OUT) && !hx_has(options, HX_RUN_FLAG(frames_every)))
        hrex_set_real(request, "frames_every", 0); /* without a folder, nobody could fetch frames */
    hx_session_defer_signals(true);
    return hrex_call(request, reply);
}

/* The key makes it safe to submit again after a broken connection. */
static json_t *submit(submission *run) {
    unsigned char random_bytes[KEY_BYTES];
    char random_key[2 * KEY_BYTES + 1];
    if (sodium_init() < 0)
        hx_die("internal", "libsodium did not start");
    randombytes_buf(random_bytes, sizeof random_bytes);
    sodium_bin2hex(random_key, sizeof random_key, random_bytes, sizeof random_bytes);
    const char *key = hx_has(run->options, HX_FLAG_KEY) ? run->options->text[HX_FLAG_KEY] : random_key;
    hrex_value *reply = NULL;
    while (hx_must_repeat(try_submit(run, key, &reply)))
        continue;
    json_t *job = hx_reply_to_json(reply);
    hx_session_hold_job(hx_json_int(job, "job"), true);
    hx_session_defer_signals(false);
    return job;
}

static bool existed(const json_t *job) {
    return json_is_true(json_object_get(job, "existing"));
}

static void announce(const submission *run, const json_t *job) {
    const hx_options *options = run->options;
    const int64_t id = hx_json_int(job, "job");
    if (existed(job))
        hx_say(hx_job_is(job, "done") ? "This run is already done, as job %" PRId64 "."
                                      : "This run was begun before, as job %" PRId64 ".",
               id);
    else if (run->is_private && id > 1)
        hx_say("The files in %s will be replaced. Its earlier jobs are kept: see hrex jobs --out %s",
               options->text[HX_FLAG_OUT], options->text[HX_FLAG_OUT]);
    hx_say("Job %" PRId64 ": %" PRId64 " atoms, %" PRId64 " %s", id, hx_json_int(job, "atoms"),
           hx_json_int(job, "replicas"), hx_json_int(job, "replicas") == 1 ? "replica" : "replicas");
    if (json_object_get(job, "states"))
        hx_say("%s", hx_conditions_text(json_object_get(job, "states")).text);
    if (!existed(job)) /* a stored job goes on as it began, and its result has its own notes */
        hx_say_notes(run->system);
}

/* Only the server reads the ladder, so this goes by the fewest states that one has. It finds most of what is in the way
 * before a job or a database is made. */
static void check_folder_early(const hx_options *options) {
    enum { MOST_REPLICAS_CHECKED = 100 }; /* with more, the files have longer names */
    const bool has_ladder = hx_has(options, HX_FLAG_LADDER) || hx_has(options, HX_FLAG_TABLES);
    const int64_t copies = hx_has(options, HX_RUN_FLAG(replicas)) ? options->integer[HX_RUN_FLAG(replicas)] : 1;
    const int replicas = has_ladder ? 2 : copies <= MOST_REPLICAS_CHECKED ? (int)copies : 0;
    json_t *smallest = json_pack("{s:i,s:i}", "replicas", replicas, "state_count", has_ladder ? 2 : 1);
    hx_results_check(options, smallest);
    json_decref(smallest);
}

void hx_command_run(const hx_options *options) {
    submission run = {.options = options, .is_private = !hx_server_address(options)};
    const bool detach = hx_has(options, HX_FLAG_DETACH);
    if (detach && run.is_private)
        hx_die_bad_input("--detach needs a server, since a private daemon ends with hrex: give --server ADDRESS");
    if (run.is_private && hx_private_in_progress(options->text[HX_FLAG_OUT]))
        hx_die("conflict", "another run is in progress in %s", options->text[HX_FLAG_OUT]);
    if (detach && hx_has(options, HX_FLAG_OUT))
        hx_say("A detached run writes nothing to --out by itself: fetch its files with hrex wait JOB --out DIR");
    else if (hx_has(options, HX_FLAG_OUT))
        check_folder_early(options);
    hx_session_begin(options);
    run.inputs = hx_inputs_read(options);
    json_t *job = submit(&run);
    hx_inputs_close(&run.inputs);
    if (!detach && hx_has(options, HX_FLAG_OUT)) {
        hx_session_cancel_job_on_failure(!existed(job));
        hx_results_check(options, job);
        hx_session_cancel_job_on_failure(false);
    }

    const int64_t id = hx_json_int(job, "job");
    announce(&run, job);
    json_decref(run.system);
    if (run.is_private && hx_job_is(job, "cancelled"))
        hrex_reply_free(hx_ask(hx_job_request("resume", id)));
    if (detach)
        hx_say_device(job);
    if (!detach)
        hx_follow(options, id, true);
    else if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_incref(job));
    else
        printf("%" PRId64 "\n", id);
    json_decref(job);
}
