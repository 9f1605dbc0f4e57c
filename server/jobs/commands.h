/* Cancel, pause, resume, extend and delete. */
#ifndef HX_JOBS_COMMANDS_H
#define HX_JOBS_COMMANDS_H

#include "jobs/job_view.h"

typedef enum {
    HX_COMMAND_CANCEL,
    HX_COMMAND_PAUSE,
    HX_COMMAND_RESUME,
    HX_COMMAND_EXTEND,
    HX_COMMAND_DELETE
} hx_command_kind;

typedef struct hx_command {
    hx_task *on_answer; /* deferred */
    hx_command_kind kind;
    const hx_user *user;
    double time; /* to extend by */
    hx_error outcome;
    hx_job_view view; /* afterwards */

    /* Only jobs/ uses these. */
    double arrived;
    hx_job *job;
    hx_task storing;
    STAILQ_ENTRY(hx_command) link;
} hx_command;

/* Answers the commands at the head of the line that change nothing. Says whether one is left. */
bool hx_job_screen_commands(hx_job *job);

/* Stores the first command. The job must have no async call to the store, and for a deletion no async call or run at
 * all. */
void hx_job_apply_command(hx_job *job);
void hx_job_refuse_commands(hx_job *job, const hx_error *error);

#endif
