/* hrex status, jobs and usage. */
#include "commands.h"
#include "private.h"
#include "progress.h"
#include "quantity.h"
#include "report.h"
#include "session.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>
#include <unistd.h>

enum { JOBS_IN_A_PAGE = 1000, SECONDS_IN_A_DAY = 86400 };

static void print_job(const json_t *job) {
    char activity[256], submitted[32] = "", replicas[24] = "", atoms[24] = "";
    hx_job_activity(job, activity, sizeof activity);
    if (hx_json_real(job, "submitted") > 0) { /* of another's job, only the first columns are known */
        const time_t when = (time_t)hx_json_real(job, "submitted");
        strftime(submitted, sizeof submitted, "%Y-%m-%d %H:%M", localtime(&when));
        snprintf(replicas, sizeof replicas, "%" PRId64, hx_json_int(job, "replicas"));
        snprintf(atoms, sizeof atoms, "%" PRId64, hx_json_int(job, "atoms"));
    }
    const double eta = hx_json_real(job, "eta");
    hx_print("%6" PRId64 "  %-10s %-7s %3.0f%% %7s %8s %8s  %-16s  %-13s %s", hx_json_int(job, "job"),
             hx_json_text(job, "owner"), hx_json_text(job, "device"),
             floor(100 * fmax(0, hx_json_real(job, "progress"))), eta >= 0 ? hx_duration_text(eta).text : "", atoms,
             replicas, submitted, activity, hx_json_text(job, "name"));
}

static void print_jobs(const json_t *jobs, const char *if_none) {
    if (json_array_size(jobs) == 0)
        puts(if_none);
    else
        puts("   JOB  OWNER      DEVICE  DONE    LEFT    ATOMS REPLICAS  SUBMITTED         STATUS        NAME");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        print_job(json_array_get(jobs, i));
}

static void print_requests(const json_t *requests) {
    if (json_array_size(requests) > 0)
        puts("\nREQUEST  OWNER      DEVICE      AGE  ON DEVICE  WHAT");
    size_t i = 0;
    const json_t *request = NULL;
    json_array_foreach(requests, i, request) {
        hx_print("%7" PRId64 "  %-10s %-7s %7s %10s  %s", hx_json_int(request, "request"),
                 hx_json_text(request, "owner"), hx_json_text(request, "device"),
                 hx_duration_text(hx_json_real(request, "seconds")).text,
                 hx_duration_text(hx_json_real(request, "device_seconds")).text, hx_json_text(request, "op"));
    }
}

/* Of another's ladder, only the first columns are known. */
static void print_ladders(const json_t *ladders) {
    if (json_array_size(ladders) > 0)
        printf("\n%16s  OWNER      DEVICE  REPLICAS  HOST MEMORY     IDLE\n", "LADDER");
    size_t i = 0;
    const json_t *ladder = NULL;
    json_array_foreach(ladders, i, ladder) {
        const double bytes = hx_json_real(ladder, "host_bytes"), idle = hx_json_real(ladder, "idle_seconds");
        hx_print("%16" PRId64 "  %-10s %-7s %8" PRId64 " %12s %8s", hx_json_int(ladder, "ladder"),
                 hx_json_text(ladder, "owner"), hx_json_text(ladder, "device"), hx_json_int(ladder, "replicas"),
                 bytes >= 0 ? hx_bytes_text(bytes).text : "", idle >= 0 ? hx_duration_text(idle).text : "");
    }
}

static void print_host_memory(const json_t *users) {
    const double budget = hrex_as_real(hrex_get(hrex_get(hrex_server(hx_client()), "limits"), "host_bytes"), 0);
    bool is_first = true;
    size_t i = 0;
    const json_t *user = NULL;
    json_array_foreach(users, i, user) {
        if (hx_json_int(user, "host_bytes") == 0)
            continue;
        if (is_first)
            printf("\nUSER        HOST MEMORY, of %s each\n", hx_bytes_text(budget).text);
        is_first = false;
        hx_print("%-10s %12s", hx_json_text(user, "user"), hx_bytes_text(hx_json_real(user, "host_bytes")).text);
    }
}

static void print_status(const json_t *status) {
    char version[32];
    hx_print("%shrexd %s, up %s", hx_session_is_private() ? "No server: a private " : "",
             hrex_as_text(hrex_get(hrex_server(hx_client()), "version"), version, sizeof version),
             hx_duration_text(hx_json_real(status, "uptime")).text);
    if (*hx_json_text(status, "storage_error"))
        hx_print("Nothing can be stored now: %s", hx_json_text(status, "storage_error"));
    size_t i = 0;
    const json_t *device = NULL;
    json_array_foreach(json_object_get(status, "devices"), i, device) {
        hx_print("%-7s %s: %s of %s in use, %" PRId64 " systems, %" PRId64 " replicas", hx_json_text(device, "device"),
                 hx_json_text(device, "model"), hx_bytes_text(hx_json_real(device, "bytes_in_use")).text,
                 hx_bytes_text(hx_json_real(device, "memory_bytes")).text, hx_json_int(device, "systems"),
                 hx_json_int(device, "replicas"));
    }
    putchar('\n');
    print_jobs(json_object_get(status, "jobs"), "The queue is empty.");
    print_requests(json_object_get(status, "requests"));
    print_ladders(json_object_get(status, "ladders"));
    print_host_memory(json_object_get(status, "users"));
}

static _Noreturn void watch_status(void) {
    for (;;) {
        hrex_value *reply = NULL;
        if (hx_must_repeat(hrex_call(hrex_request_new(hx_client(), "status"), &reply)))
            continue;
        json_t *status = hx_reply_to_json(reply);
        fputs(hx_is_terminal(STDOUT_FILENO) ? "\033[H\033[2J" : "\n", stdout);
        print_status(status);
        json_decref(status);
        fflush(stdout);
        hx_pause_for(1);
    }
}

static void require_private_run(const hx_options *options) {
    const char *out = options->text[HX_FLAG_OUT];
    if (out && !hx_private_has_data(out))
        hx_die("not_found", "%s holds no private run", out);
}

void hx_command_status(const hx_options *options) {
    if (hx_has(options, HX_FLAG_WATCH) && hx_has(options, HX_FLAG_JSON))
        hx_die_bad_input("--json prints one object, so it does not go with --watch");
    require_private_run(options);
    hx_session_begin(options);
    if (hx_has(options, HX_FLAG_WATCH))
        watch_status();
    json_t *status = hx_reply_to_json(hx_ask(hrex_request_new(hx_client(), "status")));
    if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_incref(status));
    else
        print_status(status);
    json_decref(status);
}

/* Oldest first, so that the newest end up above the prompt. */
static json_t *fetch_jobs(bool everyones) {
    json_t *jobs = json_array();
    for (size_t got = JOBS_IN_A_PAGE; got == JOBS_IN_A_PAGE;) {
        hrex_request *request = hrex_request_new(hx_client(), "jobs");
        hrex_set_bool(request, "all", everyones);
        hrex_set_int(request, "count", JOBS_IN_A_PAGE);
        if (json_array_size(jobs) > 0)
            hrex_set_int(request, "before", hx_json_int(json_array_get(jobs, 0), "job"));
        json_t *page = hx_reply_to_json(hx_ask(request));
        const json_t *listed = json_object_get(page, "jobs");
        got = json_array_size(listed);
        for (size_t i = 0; i < got; i++)
            json_array_insert(jobs, 0, json_array_get(listed, i));
        json_decref(page);
    }
    return jobs;
}

void hx_command_jobs(const hx_options *options) {
    const char *out = options->text[HX_FLAG_OUT];
    require_private_run(options);
    hx_session_begin_for_records(options);
    json_t *jobs = fetch_jobs(hx_has(options, HX_FLAG_ALL));
    if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_pack("{s:O}", "jobs", jobs));
    else
        print_jobs(jobs, hx_session_is_private() && !out ? "There is no server, so there are no jobs." : "No jobs.");
    json_decref(jobs);
}

static void print_usage(const json_t *usage) {
    printf("%-16s %-7s %12s %10s\n", "USER", "DEVICE", "HOURS", "REQUESTS");
    size_t i = 0;
    const json_t *row = NULL;
    json_array_foreach(json_object_get(usage, "users"), i, row) {
        hx_print("%-16s %-7s %12.3f %10" PRId64, hx_json_text(row, "user"), hx_json_text(row, "device"),
                 hx_json_real(row, "device_seconds") / 3600, hx_json_int(row, "requests"));
    }
    printf("\nYour jobs take %s on the server's disk.\n", hx_bytes_text(hx_json_real(usage, "disk_bytes")).text);
}

void hx_command_usage(const hx_options *options) {
    hx_session_begin_for_records(options);
    hrex_request *request = hrex_request_new(hx_client(), "usage");
    if (hx_has(options, HX_FLAG_DAYS)) {
        const int64_t first_day = time(NULL) / SECONDS_IN_A_DAY - (options->integer[HX_FLAG_DAYS] - 1);
        hrex_set_real(request, "since", fmax(0, (double)first_day) * SECONDS_IN_A_DAY);
    }
    json_t *usage = hx_reply_to_json(hx_ask(request));
    if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_incref(usage));
    else
        print_usage(usage);
    json_decref(usage);
}
