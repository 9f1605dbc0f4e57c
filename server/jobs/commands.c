#include "jobs/commands.h"

#include "base/clock.h"
#include "base/log.h"

#include <inttypes.h>
#include <math.h>

/* As hx_run_spec_check allows. */
static const double most_steps = 1e12;

static void answer_first(hx_job *job, const hx_error *error) {
    hx_command *command = STAILQ_FIRST(&job->commands);
    STAILQ_REMOVE_HEAD(&job->commands, link);
    command->outcome = *error;
    if (error->status == HX_OK)
        hx_job_describe(job, &command->view);
    hx_task_defer(&job->service->completions, command->on_answer);
}

void hx_job_refuse_commands(hx_job *job, const hx_error *error) {
    while (!STAILQ_EMPTY(&job->commands))
        answer_first(job, error);
}

static double added_iterations(const hx_job_record *record, const hx_command *command) {
    return fmax(1, hx_job_iterations_in(record, command->time));
}

static hx_status check(const hx_job *job, const hx_command *command, hx_error *error) {
    static const char *const verbs[] = {"cancelled", "paused", "resumed", "extended", "deleted until it is cancelled"};
    const hx_job_record *record = &job->record;
    const hx_job_status status = record->status;
    if (command->user != job->owner && (!command->user->is_admin || command->kind == HX_COMMAND_EXTEND))
        return hx_fail_field(error, HX_FORBIDDEN, "job", "%" PRId64 " belongs to another user", record->id);
    const bool allowed[] = {
        [HX_COMMAND_CANCEL] = !hx_job_status_is_final(status) || status == HX_JOB_CANCELLED,
        [HX_COMMAND_PAUSE] = !hx_job_status_is_final(status),
        [HX_COMMAND_RESUME] = status != HX_JOB_DONE,
        [HX_COMMAND_EXTEND] = status != HX_JOB_FAILED,
        [HX_COMMAND_DELETE] = hx_job_status_is_final(status),
    };
    if (!allowed[command->kind])
        return hx_fail(error, HX_CONFLICT, "job %" PRId64 " is %s, so it cannot be %s", record->id,
                       hx_job_status_name(status), verbs[command->kind]);
    const bool restarts = command->kind == HX_COMMAND_RESUME || command->kind == HX_COMMAND_EXTEND;
    if (restarts && record->strikes >= HX_STRIKES_OF_A_HANG && !command->user->is_admin)
        return hx_fail(error, HX_FORBIDDEN, "job %" PRId64 " hung a device, so only an admin can resume it",
                       record->id);
    if (command->kind != HX_COMMAND_EXTEND)
        return HX_OK;
    const double steps = added_iterations(record, command) * (double)record->steps_per_iteration;
    if (command->time <= 0 || steps + (double)hx_job_total_steps(record) > most_steps)
        return hx_fail_field(error, HX_BAD_INPUT, "time", "must be positive, and a run has at most 1e12 steps");
    return HX_OK;
}

static bool changes_nothing(hx_job_status status, hx_command_kind kind) {
    return (kind == HX_COMMAND_CANCEL && status == HX_JOB_CANCELLED) ||
           (kind == HX_COMMAND_PAUSE && status == HX_JOB_PAUSED) ||
           (kind == HX_COMMAND_RESUME && (status == HX_JOB_QUEUED || status == HX_JOB_RUNNING));
}

bool hx_job_screen_commands(hx_job *job) {
    for (const hx_command *command; (command = STAILQ_FIRST(&job->commands));) {
        hx_error error = {0};
        if (check(job, command, &error) == HX_OK && !changes_nothing(job->record.status, command->kind))
            return true;
        answer_first(job, &error);
    }
    return false;
}

static void requeue(hx_job_record *record) {
    record->status = HX_JOB_QUEUED;
    record->finished = 0;
    record->strikes = 0;
    record->error_code[0] = record->error_message[0] = record->digest[0] = '\0';
}

static void extend(hx_job_record *record, const hx_command *command) {
    record->iterations += (int64_t)added_iterations(record, command);
    record->until_error = 0;
    record->least_iterations = record->stage_iterations = 0;
    if (record->status == HX_JOB_DONE)
        snprintf(record->phase, sizeof record->phase, "%s", hx_run_phase_name(HX_PHASE_SAMPLING));
    if (record->status != HX_JOB_PAUSED)
        requeue(record);
}

/* A command has a task and a draft of its own, since a helper may be using the job's. */
static void store_change(hx_task *task) {
    hx_command *command = HX_CONTAINER(task, hx_command, storing);
    const hx_job *job = command->job;
    const hx_job_record *draft = &command->view.record;
    const bool revives = hx_job_status_is_final(job->record.status) && !hx_job_status_is_final(draft->status);
    const double bytes = hx_job_disk_bytes(draft) - hx_job_disk_bytes(&job->record);
    if (hx_job_check_quota(job->service, draft->owner, revives, bytes, &command->outcome) == HX_OK)
        hx_store_update_job(job->service->store, draft, &command->outcome);
}

static void on_changed(hx_task *task) {
    const hx_command *command = HX_CONTAINER(task, hx_command, storing);
    hx_job *job = command->job;
    job->is_storing_command = false;
    if (command->outcome.status == HX_OK) {
        hx_log("job %" PRId64 " is changed at the request of %s", job->id, command->user->name);
        hx_job_accept(job, &command->view.record);
        job->is_overruled = job->runner || job->is_busy;
        if (job->is_overruled && hx_job_status_is_final(job->record.status))
            job->service->listener.job_ended(job->service->listener.context, job->id);
    }
    answer_first(job, &command->outcome);
    job->advance(job);
}

static void store_deletion(hx_task *async_call) {
    hx_job *job = hx_job_of(async_call);
    hx_store_delete_job(job->service->store, job->draft.id, &job->error);
}

static void on_deleted(hx_job *job) {
    answer_first(job, &job->error);
    if (job->error.status != HX_OK)
        return;
    hx_log("job %" PRId64 " is deleted", job->record.id);
    job->owner = NULL; /* so a later command looks in the store */
}

void hx_job_apply_command(hx_job *job) {
    hx_command *command = STAILQ_FIRST(&job->commands);
    hx_job_record *draft = &command->view.record;
    *draft = job->record;
    switch (command->kind) {
    case HX_COMMAND_CANCEL:
        draft->status = HX_JOB_CANCELLED;
        draft->finished = hx_clock_time();
        break;
    case HX_COMMAND_PAUSE:
        draft->status = HX_JOB_PAUSED;
        break;
    case HX_COMMAND_RESUME:
        requeue(draft);
        break;
    case HX_COMMAND_EXTEND:
        extend(draft, command);
        break;
    case HX_COMMAND_DELETE:
        job->draft = job->record;
        hx_job_to_store(job, store_deletion, on_deleted);
        return;
    }
    job->is_storing_command = true;
    command->job = job;
    command->outcome.status = HX_OK;
    command->storing = (hx_task){.work = store_change, .done = on_changed};
    hx_service_to_store(job->service, &command->storing);
}
