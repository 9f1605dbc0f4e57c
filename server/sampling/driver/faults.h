/* What becomes of a walker that blows up: it is retried, or taken out of use, or it fails the run. */
#ifndef HX_SAMPLING_DRIVER_FAULTS_H
#define HX_SAMPLING_DRIVER_FAULTS_H

#include "sampling/driver/core.h"

void hx_run_fail(hx_run *run, int32_t walker, const hx_replica_report *report);

/* Once an iteration's energies are in: fills run->reports, and says whether any has a fault. */
bool hx_run_find_faults(hx_run *run);

/* The faulty walkers go through the iteration again, while the others wait at its end. */
hx_status hx_run_retry_or_fail(hx_run *run, hx_error *error);

#endif
