/* Describing, watching, listing and commanding jobs. */
#include "net/handlers.h"

#include "base/clock.h"
#include "sampling/image_watch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { USUAL_JOB_COUNT = 100, MOST_JOB_COUNT = 1000 };

static const double longest_watch_seconds = 60;

/* ---- A job ---- */

static void put_text_or_nil(hx_writer *writer, const char *key, const char *text) {
    hx_put_text(writer, key, text[0] ? text : NULL);
}

void hx_put_positive_or_nil(hx_writer *writer, const char *key, double value) {
    if (isfinite(value) && value > 0)
        hx_put_real(writer, key, value);
    else
        hx_put_nil(writer, key);
}

static double seconds_left(const hx_job_record *job) {
    if (job->status != HX_JOB_RUNNING || job->steps == 0)
        return 0;
    const double seconds_per_step = (job->equilibration_seconds + job->sampling_seconds) / (double)job->steps;
    return (double)(hx_job_total_steps(job) - job->steps) * seconds_per_step;
}

static double ns_per_day(const hx_job_record *job) {
    const double steps = (double)(job->steps - job->equilibration_iterations * job->steps_per_iteration);
    return job->sampling_seconds > 0
               ? steps * job->timestep * 1e-3 * (double)job->replicas * 86400 / job->sampling_seconds
               : 0;
}

static void put_image_gap(hx_writer *writer, const hx_counters *counters) {
    const hx_image_summary summary = hx_summarize_image_gaps(counters);
    if (summary.checks == 0) {
        hx_put_nil(writer, "image_gap");
        return;
    }
    hx_begin_map(writer, "image_gap");
    hx_put_real(writer, "least", summary.least.distance);
    hx_begin_list(writer, "atoms");
    hx_put_int(writer, NULL, summary.least.atoms[0]);
    hx_put_int(writer, NULL, summary.least.atoms[1]);
    hx_end(writer);
    hx_put_real(writer, "mean", summary.mean);
    hx_put_real(writer, "within_cutoff", summary.share_within_cutoff);
    hx_put_int(writer, "checks", summary.checks);
    put_text_or_nil(writer, "warning", summary.warning);
    hx_end(writer);
}

void hx_put_job(hx_writer *writer, const hx_job_view *view, const hx_user *user) {
    const hx_job_record *job = &view->record;
    hx_put_int(writer, "job", job->id);
    hx_put_text(writer, "owner", job->owner);
    hx_put_text(writer, "status", hx_job_status_name(job->status));
    hx_put_real(writer, "progress", fmin(1, (double)job->steps / (double)MAX(1, hx_job_total_steps(job))));
    hx_put_positive_or_nil(writer, "eta", seconds_left(job));
    put_text_or_nil(writer, "device", job->device);
    if (!user->is_admin && strcmp(job->owner, user->name) != 0)
        return;
    put_text_or_nil(writer, "name", job->name);
    put_text_or_nil(writer, "key", job->key);
    put_text_or_nil(writer, "reason", view->reason);
    if (view->reason_field[0])
        hx_put_text(writer, "reason_field", view->reason_field);
    if (job->error_code[0]) {
        hx_begin_map(writer, "error");
        hx_put_text(writer, "code", job->error_code);
        hx_put_text(writer, "message", job->error_message);
        hx_end(writer);
    } else {
        hx_put_nil(writer, "error");
    }
    hx_put_text(writer, "phase", job->phase);
    hx_put_int(writer, "samples", job->samples);
    hx_put_int(writer, "total_samples", job->iterations);
    hx_put_positive_or_nil(writer, "ns_per_day", ns_per_day(job));
    hx_put_text(writer, "system", job->system);
    hx_put_int(writer, "atoms", job->atoms);
    hx_put_int(writer, "replicas", job->replicas);
    hx_put_int(writer, "state_count", job->state_count);
    put_text_or_nil(writer, "model", job->model);
    hx_put_text(writer, "precision", job->precision);
    hx_put_positive_or_nil(writer, "submitted", job->submitted);
    hx_put_positive_or_nil(writer, "started", job->started);
    hx_put_positive_or_nil(writer, "finished", job->finished);
    put_image_gap(writer, &job->counters);
}

/* ---- watch ---- */

typedef struct hx_watch {
    hx_request *request;
    int64_t job;
    double deadline;
    LIST_ENTRY(hx_watch) link;
    bool is_in_memory;
    hx_job_view view;
} hx_watch;

static void on_watch_timer(uv_timer_t *timer) {
    hx_watches_end(HX_CONTAINER(timer, hx_server, watch_timer), 0);
}

/* Also answers the watches whose time is up, and sets the timer for the next. */
void hx_watches_end(hx_server *server, int64_t job) {
    const double now = hx_now();
    double next_deadline = INFINITY;
    for (hx_watch *watch = LIST_FIRST(&server->watches), *next; watch; watch = next) {
        next = LIST_NEXT(watch, link);
        if (job == HX_EVERY_JOB || watch->job == job || watch->deadline <= now) {
            LIST_REMOVE(watch, link);
            hx_task_defer(&server->service->completions, &watch->request->task);
        } else {
            next_deadline = fmin(next_deadline, watch->deadline);
        }
    }
    if (isfinite(next_deadline))
        uv_timer_start(&server->watch_timer, on_watch_timer, (uint64_t)ceil((next_deadline - now) * 1e3), 0);
}

static hx_status look_in_memory(hx_request *request, hx_error *error) {
    (void)error;
    hx_watch *watch = request->state;
    watch->is_in_memory = hx_jobs_view(request->service, watch->job, &watch->view);
    return HX_OK;
}

static hx_status await_end(hx_request *request, hx_error *error) {
    hx_watch *watch = request->state;
    const double timeout = fmin(longest_watch_seconds, hx_as_real(hx_field_of(request, "timeout"), 0));
    watch->job = hx_as_int(hx_field_of(request, "job"), 0);
    HX_TRY(look_in_memory(request, error));
    if (timeout > 0 && watch->is_in_memory && !hx_job_status_is_final(watch->view.record.status)) {
        watch->request = request;
        watch->deadline = hx_now() + timeout;
        LIST_INSERT_HEAD(&request->server->watches, watch, link);
        request->is_suspended = true;
        hx_watches_end(request->server, 0);
    }
    return HX_OK;
}

static bool is_in_memory(const hx_request *request) {
    return ((const hx_watch *)request->state)->is_in_memory;
}

static hx_status report_job(hx_request *request, hx_error *error) {
    hx_watch *watch = request->state;
    if (!watch->is_in_memory) {
        watch->view.reason[0] = watch->view.reason_field[0] = '\0';
        HX_TRY(hx_store_read_job(request->service->store, watch->job, &watch->view.record, error));
    }
    hx_put_job(&request->reply, &watch->view, request->user);
    return HX_OK;
}

const hx_handler hx_handle_watch = {
    .steps = HX_STEPS(HX_LOOP(await_end), HX_LOOP(look_in_memory), {HX_ON_STORE, report_job, is_in_memory}),
    .state_bytes = sizeof(hx_watch),
};

/* ---- jobs ---- */

typedef struct {
    hx_job_record *records;
    size_t count;
} listing;

static hx_status read_jobs(hx_request *request, hx_error *error) {
    listing *state = request->state;
    const char *owner = hx_as_bool(hx_field_of(request, "all"), false) ? NULL : request->user->name;
    const int64_t count = hx_as_int(hx_field_of(request, "count"), USUAL_JOB_COUNT);
    return hx_store_list_jobs(request->service->store, owner, hx_as_int(hx_field_of(request, "before"), INT64_MAX),
                              MIN(count, MOST_JOB_COUNT), &state->records, &state->count, error);
}

static hx_status put_jobs(hx_request *request, hx_error *error) {
    (void)error;
    const listing *state = request->state;
    hx_begin_list(&request->reply, "jobs");
    for (size_t i = 0; i < state->count; i++) {
        hx_job_view view = {.record = state->records[i]};
        if (!hx_job_status_is_final(view.record.status))
            hx_jobs_view(request->service, view.record.id, &view);
        hx_begin_map(&request->reply, NULL);
        hx_put_job(&request->reply, &view, request->user);
        hx_end(&request->reply);
    }
    return HX_OK;
}

static void close_listing(hx_request *request) {
    free(((listing *)request->state)->records);
}

const hx_handler hx_handle_jobs = {
    .steps = HX_STEPS(HX_STORE(read_jobs), HX_LOOP(put_jobs)),
    .state_bytes = sizeof(listing),
    .close = close_listing,
};

/* ---- cancel, pause, resume, extend and delete ---- */

static hx_status give_command(hx_request *request, hx_error *error) {
    static const hx_command_kind kinds[HX_OP_COUNT] = {
        [HX_OP_CANCEL] = HX_COMMAND_CANCEL, [HX_OP_PAUSE] = HX_COMMAND_PAUSE,   [HX_OP_RESUME] = HX_COMMAND_RESUME,
        [HX_OP_EXTEND] = HX_COMMAND_EXTEND, [HX_OP_DELETE] = HX_COMMAND_DELETE,
    };
    hx_command *command = request->state;
    command->on_answer = &request->task;
    command->kind = kinds[request->op];
    command->user = request->user;
    command->time = hx_as_real(hx_field_of(request, "time"), 0);
    HX_TRY(hx_jobs_command(request->service, hx_as_int(hx_field_of(request, "job"), 0), command, error));
    request->is_suspended = true;
    return HX_OK;
}

static hx_status report_command(hx_request *request, hx_error *error) {
    const hx_command *command = request->state;
    *error = command->outcome;
    if (error->status == HX_OK && command->kind == HX_COMMAND_DELETE)
        hx_put_int(&request->reply, "job", command->view.record.id);
    else if (error->status == HX_OK)
        hx_put_job(&request->reply, &command->view, request->user);
    return error->status;
}

const hx_handler hx_handle_command = {
    .steps = HX_STEPS(HX_LOOP(give_command), HX_LOOP(report_command)),
    .state_bytes = sizeof(hx_command),
    .is_logged = true,
};
