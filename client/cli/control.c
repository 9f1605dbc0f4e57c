/* The commands that take a job's number. */
#include "commands.h"
#include "follow.h"
#include "private.h"
#include "quantity.h"
#include "report.h"
#include "session.h"

#include <inttypes.h>
#include <string.h>

/* Returns the job's number. */
static int64_t begin(const hx_options *options, bool saves_results) {
    const int64_t job = (int64_t)hx_parse_integer("JOB", options->words[1], 0, INT64_MAX);
    const char *out = options->text[HX_FLAG_OUT];
    if (!hx_server_address(options) && !hx_private_has_data(out))
        hx_die("not_found", "no server knows job %" PRId64 ": give --server ADDRESS, or the --out of its private run",
               job);
    if (out && saves_results)
        hx_folder_make(out);
    hx_session_begin(options);
    return job;
}

void hx_command_wait(const hx_options *options) {
    hx_follow(options, begin(options, true), false);
}

void hx_command_results(const hx_options *options) {
    hx_present(options, begin(options, true));
}

void hx_command_control(const hx_options *options) {
    const char *op = options->words[0];
    const bool extends = strcmp(op, "extend") == 0;
    if (extends && !hx_has(options, HX_FLAG_TIME))
        hx_die_bad_input("extend needs --time, such as --time 1ns");
    const bool follows = (extends || strcmp(op, "resume") == 0) && hx_has(options, HX_FLAG_OUT);
    const int64_t id = begin(options, follows);
    hrex_request *request = hx_job_request(op, id);
    hx_options_send(options, HX_WITH(TIME), request);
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
