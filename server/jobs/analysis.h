/* Free energies from a job's stored samples. It can take minutes, so call it off the loop. */
#ifndef HX_JOBS_ANALYSIS_H
#define HX_JOBS_ANALYSIS_H

#include "sampling/estimators/estimate.h"
#include "service/budget.h"
#include "store/store.h"

#include <jansson.h>

typedef struct {
    hx_store *store;             /* the writer, from which it borrows readers */
    const hx_job_record *record; /* says how many samples count */
    const atomic_bool *is_cancelled;
    hx_budget *budget;
    hx_charge *charge; /* gets the memory that is used, and is for the caller to release */
    bool may_overdraw; /* the job was accepted, and cannot end without this */
} hx_analysis;

/* The job needs at least one sample. */
hx_status hx_analysis_estimate(hx_analysis *analysis, hx_estimate *estimate, hx_error *error);

/* The protocol's fields from estimator to warnings, without overlap. `estimate` may be all zero. `thermal_energy` is
 * NaN where temperatures differ. NULL if memory ran out. */
json_t *hx_estimate_to_json(const hx_estimate *estimate, double thermal_energy);

/* The next state of a stored ladder, or NULL. `*cursor` starts at the text. A whole ladder, parsed, would take ten
 * times the memory of its text. */
json_t *hx_next_stored_state(const char **cursor, const char *end);

/* kT of a stored ladder, or NaN where temperatures differ. */
double hx_stored_thermal_energy(const char *states);

#endif
