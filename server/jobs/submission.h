/* From a submit request to a job's record, setup and stored inputs. Any thread may call these. */
#ifndef HX_JOBS_SUBMISSION_H
#define HX_JOBS_SUBMISSION_H

#include "inputs/fitting.h"
#include "jobs/biased_system.h"
#include "jobs/job_record.h"
#include "jobs/runner.h"

/* A request's large fields, but its XML, then the System, its molecules, the frames' atoms, the spec, the
 * enhancement and the path. */
enum { HX_SUBMITTED_INPUTS = HX_INPUT_COUNT + 5 };

typedef struct {
    hx_job_record record;
    hx_run_setup setup;
    hx_own_tables tables;
    hx_fit fit;   /* for the caller to adopt */
    char *states; /* JSON, as the next three */
    char *spec;
    char *path;                          /* or NULL */
    char *enhancement;                   /* or NULL */
    hx_biased_system biased;             /* for the caller to make and adopt, if the run may have twins */
    char old_fingerprint[HX_HASH_BYTES]; /* that a job of schema 1 or 2 would have */
    int32_t *molecules;
    int input_count;
    hx_stored_input inputs[HX_SUBMITTED_INPUTS];
    char hashes[HX_SUBMITTED_INPUTS][HX_HASH_BYTES];
} hx_submission;

/* Fills in the name, the key and the fingerprint. The inputs must outlive the submission. */
hx_status hx_submission_begin(hx_submission *submission, const hx_value *fields, const hx_inputs *inputs,
                              hx_error *error);

/* Does the rest, once the tables are read, and setup.loaded is the System that they need. */
hx_status hx_submission_prepare(hx_submission *submission, const hx_value *fields, const hx_inputs *inputs,
                                const hx_limits *limits, hx_error *error);

/* Whether it asks for the run that this stored job is. Until it is prepared, only a repeated request does. */
bool hx_submission_is_job(const hx_submission *submission, const hx_job_record *job);

/* On the loop. */
void hx_submission_close(hx_submission *submission);

#endif
