/* Free energies from a job's stored samples. It can take minutes, so call it off the loop. */
#ifndef HX_JOBS_ANALYSIS_H
#define HX_JOBS_ANALYSIS_H

#include "proto/run_options.h"
#include "sampling/switching/estimate.h"
#include "service/budget.h"
#include "store/store.h"

#include <jansson.h>

typedef struct {
    hx_store *store;             /* the writer, from which it borrows readers */
    const hx_job_record *record; /* says how many samples count */
    const atomic_bool *is_cancelled;
    hx_budget *budget;
    bool may_overdraw; /* the job was accepted, and cannot end without this */

    /* The rest starts at zero. */
    hx_charge charge;
    json_t *motions;              /* the stored description of the job's slow motions, or NULL */
    hx_slow_motion *slow_motions; /* the same, for the estimators */
    hx_estimate estimate;
    hx_switch_protocol protocol; /* all zero unless the job switches, like the next */
    hx_switch_counts switches;
} hx_analysis;

/* Fills analysis->estimate. The job needs at least one sample. Close the analysis whether or not this succeeds. */
hx_status hx_analysis_estimate(hx_analysis *analysis, hx_error *error);
void hx_analysis_close(hx_analysis *analysis);

/* For other estimates from the same samples: all of them, charged to the analysis; and how wide their errors are. */
hx_status hx_analysis_open_source(hx_analysis *analysis, hx_sample_source *source, hx_error *error);
bool hx_allows_for_slow_modes(const hx_run_options *options);

#endif
