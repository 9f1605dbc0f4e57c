/* A run's enhancement (sampling/enhancement.h) as JSON. Any thread may call these. The caller frees each text, which is
 * NULL if memory ran out. */
#ifndef HX_JOBS_STORED_ENHANCEMENT_H
#define HX_JOBS_STORED_ENHANCEMENT_H

#include "sampling/enhancement.h"

/* The input that keeps all but its profiles, so that the run goes on as it began under any later release. */
#define HX_ENHANCEMENT_INPUT "enhancement"

char *hx_enhancement_to_text(const hx_enhancement *enhancement);
hx_status hx_enhancement_from_text(const char *text, size_t size, hx_enhancement *enhancement, hx_error *error);

/* The finding that describes the slow motions for users, in the order of their series. docs/database.md has its keys.
 */
#define HX_MOTIONS_FINDING "motions"

/* The enhancement has its profiles. `states` are the scout's, one for each twin. */
char *hx_describe_slow_motions(const hx_enhancement *enhancement, hx_state *const *states);

#endif
