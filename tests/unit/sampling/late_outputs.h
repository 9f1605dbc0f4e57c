#ifndef HX_TESTS_SAMPLING_LATE_OUTPUTS_H
#define HX_TESTS_SAMPLING_LATE_OUTPUTS_H

#include <stdint.h>

/* Names the size of the System that is in use from now on. */
void late_outputs_begin(int32_t atom_count);

/* How many outputs are queued and not yet delivered. */
int late_outputs_pending(void);

#endif
