/* The commands that take a job's number. */
#include "commands.h"
#include "follow.h"
#include "private.h"
#include "quantity.h"
#include "report.h"
#include "results_folder.h"
#include "session.h"

#include <inttypes.h>
#include <string.h>

/* Returns the job's number. */
static int64_t begin(const hx_options *options, bool follows) {
    const int64_t job = (int64_t)hx_parse_integer("JOB", options->words[1], 0, INT64_MAX);
    if (!hx_server_address(options) && !hx_private_has_data(options->text[HX_FLAG_OUT]))
        hx_die("not_found", "no server knows job %" PRId64 ": give --server ADDRESS, or the --out of its private run",
               job);
    if (follows)
        hx_session_begin(options);
    else
        hx_session_begin_for_records(options);
    return job;
}

/* Refuses an --out that could not take the job's files, before the job is changed or waited for. */
static void check_folder(const hx_options *options, int64_t id) {
    if (!hx_has(options, HX_FLAG_OUT))
        return;
    json_t *job = hx_job_watch(id, 0);
    hx_results_check(options, job);
    json_decref(job);
}

/* To a command that saves nothing, --out says which job is meant. A mistyped folder must not make it the server's job
 * of that number. */
static void check_job_is_meant(const hx_options *options, int64_t id) {
    const char *out = options->text[HX_FLAG_OUT];
    if (!out || hx_has(options, HX_FLAG_SERVER) || hx_private_has_data(out))
        return;
    json_t *job = hx_job_watch(id, 0);
    if (!hx_results_are_of(options, job))
        hx_die("not_found", "%s holds no private run; for the server's job %" PRId64 ", leave out --out", out, id);
    json_decref(job);
}

void hx_command_wait(const hx_options *options) {
    const int64_t id = begin(options, true);
    check_folder(options, id);
    hx_follow(options, id, false);
}

void hx_command_results(const hx_options *options) {
    if (!hx_has(options, HX_FLAG_DRY_RUN)) {
        hx_present(options, begin(options, false));
        return;
    }
    if (!hx_has(options, HX_FLAG_OUT))
        hx_die_bad_input("--dry-run needs --out, the folder to check");
    check_folder(options, begin(options, false));
    if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_object());
    else
        printf("%s can take the job's files.\n", options->text[HX_FLAG_OUT]);
}

void hx_command_control(const hx_options *options) {
    const char *op = options->words[0];
    const bool extends = strcmp(op, "extend") == 0;
    if (extends && !hx_has(options, HX_RUN_FLAG(time)))
        hx_die_bad_input("extend needs --time, such as --time 1ns");
    const bool follows = (extends || strcmp(op, "resume") == 0) && hx_has(options, HX_FLAG_OUT);
    const int64_t id = begin(options, follows);
    if (follows)
        check_folder(options, id);
    else
        check_job_is_meant(options, id);
    hrex_request *request = hx_job_request(op, id);
    hx_options_send(options, HX_FLAGS(HX_RUN_FLAG(time)), request);
    hrex_value *reply = NULL;
    const hrex_status status = hrex_call(request, &reply);
    /* A job that is under way, or done, needs no resuming before it is followed. */
    if (!follows || extends || status != HREX_CONFLICT)
        hx_check(status);
    if (follows) {
        hrex_reply_free(reply);
        hx_follow(options, id, false);
        return;
    }
    json_t *job = hx_reply_to_json(reply);
    const char *condition = hx_json_text(job, "status");
    if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_incref(job));
    else
        printf("Job %" PRId64 " is %s.\n", id, *condition ? condition : "deleted");
    json_decref(job);
}
