/* Watches the gap between a run's solute and its periodic images. It only reads frames that the host has anyway, and
 * keeps what it finds in the run's counters, so that reaches checkpoints and the store. */
#ifndef HX_SAMPLING_IMAGE_WATCH_H
#define HX_SAMPLING_IMAGE_WATCH_H

#include "model/image_gap.h"
#include "sampling/checkpoint.h"

typedef struct {
    hx_gap_finder *finder; /* NULL: there is no solute */
    double cutoff;
} hx_image_watch;

/* Its memory joins `arena`. */
hx_status hx_image_watch_open(hx_image_watch *watch, const hx_system *system, hx_arena **arena, hx_error *error);

/* Call it for each iteration, once its data is in `saved`. Which walkers it checks follows from the iteration alone. */
void hx_image_watch_observe(const hx_image_watch *watch, hx_saved_run *saved, int32_t steps_per_iteration);

enum { HX_IMAGE_WARNING_BYTES = 320 };

typedef struct {
    int64_t checks; /* the rest is zero if there were none */
    hx_image_gap least;
    double mean;
    double share_within_cutoff;
    char warning[HX_IMAGE_WARNING_BYTES]; /* empty if the gap is wide enough */
} hx_image_summary;

hx_image_summary hx_summarize_image_gaps(const hx_counters *counters);

#endif
