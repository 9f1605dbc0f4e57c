/* Putting a run with twins, or its scout, on the System with a bias that it needs. It is made on a helper, and then
 * adopted on the loop, as a variant that all who have the same System and motions share. */
#ifndef HX_JOBS_BIASED_SYSTEM_H
#define HX_JOBS_BIASED_SYSTEM_H

#include "jobs/runner.h"

/* All zero if there is none. */
typedef struct {
    hx_system *system;
    char pattern[HX_HASH_BYTES];
    hx_ladder ladder;
    bool is_of_part; /* it has only the scout's molecules */
} hx_biased_system;

/* The setup's System and ladder, with a bias of zero. */
hx_status hx_biased_system_for_run(const hx_run_setup *setup, hx_biased_system *biased, hx_error *error);

/* The scout's, with a state for each twin. It also sets the setup's `scout`, and its start to the scout's. */
hx_status hx_biased_system_for_scout(hx_run_setup *setup, hx_biased_system *biased, hx_error *error);

/* Gives the setup the System and the ladder in place of its own, if there are any. */
hx_status hx_biased_system_adopt(hx_biased_system *biased, hx_run_setup *setup, hx_user *owner, hx_error *error);

void hx_biased_system_close(hx_biased_system *biased);

#endif
