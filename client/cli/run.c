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
#include <stdlib.h>
#include <string.h>

static const double DEFAULT_TIME_PS = 1000;

enum { KEY_BYTES = 256, HASH_BYTES = 16 };

/* Flags that change only what hrex does with a run, and not the run. */
static const hx_flag_set LOCAL_FLAGS = HX_WITH(OUT) | HX_WITH(FRAMES_BY) | HX_WITH(NO_WRAP) | HX_WITH(DETACH) |
                                       HX_WITH(SERVER) | HX_WITH(SERVER_KEY) | HX_WITH(JSON);

typedef struct {
    const hx_options *options;
    bool is_private;
    hx_inputs inputs;
    json_t *system; /* as the server describes it */
} submission;

static void hash_piece(crypto_generichash_state *hash, const void *bytes, uint64_t size) {
    crypto_generichash_update(hash, (const unsigned char *)&size, sizeof size);
    if (size > 0)
        crypto_generichash_update(hash, bytes, size);
}

static void hash_text(crypto_generichash_state *hash, const char *text) {
    hash_piece(hash, text, strlen(text));
}

static void hash_atoms(crypto_generichash_state *hash, const hx_atom_list *atoms) {
    hash_piece(hash, atoms->indices, atoms->count * sizeof *atoms->indices);
}

/* Of what the run is, however its files are named and its numbers spelt. Folders of earlier releases are found by it,
 * so it must not change. */
static void hash_run(const submission *run, unsigned char digest[HASH_BYTES]) {
    const hx_options *options = run->options;
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, HASH_BYTES);
    hash_piece(&hash, run->inputs.system.bytes, run->inputs.system.size);
    hash_piece(&hash, run->inputs.state.bytes, run->inputs.state.size);
    hash_piece(&hash, run->inputs.ladder.bytes, run->inputs.ladder.size);
    hash_atoms(&hash, &options->atoms[HX_FLAG_FRAMES_ATOMS]);
    for (size_t i = 0; i < options->setting_count; i++) {
        hash_text(&hash, options->setting_names[i]);
        hash_piece(&hash, &options->setting_values[i], sizeof(double));
    }
    const hx_flag_set by_text = HX_WITH(NAME) | HX_WITH(DEVICE) | HX_WITH(PRECISION);
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++) {
        if (!((options->given & ~LOCAL_FLAGS) >> flag & 1))
            continue;
        hash_text(&hash, hx_flag_name(flag));
        hash_text(&hash, by_text >> flag & 1 ? options->text[flag] : "");
        hash_piece(&hash, &options->real[flag], sizeof(double));
        hash_piece(&hash, &options->integer[flag], sizeof(int64_t));
        if (flag == HX_FLAG_TABLES)
            hash_piece(&hash, run->inputs.tables.bytes, run->inputs.tables.size);
        if (options->atoms[flag].indices && flag != HX_FLAG_FRAMES_ATOMS)
            hash_atoms(&hash, &options->atoms[flag]);
    }
    crypto_generichash_final(&hash, digest, HASH_BYTES);
}

/* On a server, a random key makes it safe to submit again after a broken connection. In a private run's folder, the
 * same command finds its job again. */
static void choose_key(const submission *run, char key[KEY_BYTES]) {
    unsigned char digest[HASH_BYTES];
    if (sodium_init() < 0)
        hx_die("internal", "libsodium did not start");
    if (run->is_private && run->options->text[HX_FLAG_OUT])
        hash_run(run, digest);
    else
        randombytes_buf(digest, sizeof digest);
    sodium_bin2hex(key, KEY_BYTES, digest, sizeof digest);
}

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
    hx_options_send(options, options->given, request);
    if (!hx_has(options, HX_FLAG_TIME))
        hrex_set_real(request, "time", DEFAULT_TIME_PS);
    if (hx_has(options, HX_FLAG_NO_MINIMIZE))
        hrex_set_bool(request, "minimize", false);
    if (run->is_private && !hx_has(options, HX_FLAG_OUT) && !hx_has(options, HX_FLAG_FRAMES_EVERY))
        hrex_set_real(request, "frames_every", 0); /* nobody could ever fetch them */
    hx_session_defer_signals(true);
    return hrex_call(request, reply);
}

static json_t *submit(submission *run, const char *key) {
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

/* A job that failed stays on record, and the same command tries anew beside it. */
static json_t *submit_past_failures(submission *run) {
    char key[KEY_BYTES];
    choose_key(run, key);
    const size_t length = strlen(key);
    for (int attempt = 2;; attempt++) {
        json_t *job = submit(run, key);
        if (!existed(job) || !hx_job_is(job, "failed"))
            return job;
        json_decref(job);
        snprintf(key + length, sizeof key - length, "-%d", attempt);
    }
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
    enum { MOST_REPLICAS_CHECKED = 100 }; /* more have longer names */
    const bool has_ladder = hx_has(options, HX_FLAG_LADDER) || hx_has(options, HX_FLAG_TABLES);
    const int64_t copies = hx_has(options, HX_FLAG_REPLICAS) ? options->integer[HX_FLAG_REPLICAS] : 1;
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
    const char *key = options->text[HX_FLAG_KEY];
    json_t *job = key ? submit(&run, key) : submit_past_failures(&run);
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
