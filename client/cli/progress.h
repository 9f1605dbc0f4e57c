/* Shows a job's progress on standard error: a bar on a terminal, and a line now and then in a log. */
#ifndef HX_CLI_PROGRESS_H
#define HX_CLI_PROGRESS_H

#include <jansson.h>
#include <stdbool.h>

typedef struct {
    double delta_g, delta_g_error; /* the running estimate, or NaN */
    bool is_terminal;
    char activity[256]; /* as last shown */
    double next_line;   /* when a log gets its next one */
    double interval;
} hx_progress;

hx_progress hx_progress_begin(void);
bool hx_progress_is_due(const hx_progress *progress, const json_t *job, double now);
void hx_progress_show(hx_progress *progress, const json_t *job, double now);
void hx_progress_end(const hx_progress *progress);

/* What an unfinished job is doing or waiting for, in a few words; the status of any other. */
void hx_job_activity(const json_t *job, char *out, size_t capacity);

#endif
