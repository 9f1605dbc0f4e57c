/* What the switches of a run are, and when they start and end. docs/methods/switching.md describes the method. */
#ifndef HX_SAMPLING_SWITCHING_PROTOCOL_H
#define HX_SAMPLING_SWITCHING_PROTOCOL_H

#include "model/ladder.h"
#include "proto/run_options.h"

/* f64 [repeats][2], in kT: of the forward and the reverse switch that ended with this sample. NaN where none did, and
 * +infinity for one that blew up. */
#define HX_WORK_SERIES "reduced_work"

/* The states that a switching run samples: the first and the last of the user's ladder. */
enum { HX_END_STATES = 2 };

static inline bool hx_is_switching(const hx_run_options *options) {
    return options->switch_time > 0;
}

/* Switches start from sample 0, and then from every `spacing`th: one from each end state of each repeat. They set out
 * with the next sample, by which time the frames have reached the host, and end `duration` samples after that. */
typedef struct {
    int64_t duration, spacing;
    int64_t overlapping; /* the most from one end state that are under way together */
    int32_t hold;        /* steps from one move to the next */
    int32_t moves;
} hx_switch_protocol;

/* From options that have been through hx_switch_options_complete. */
hx_switch_protocol hx_switch_protocol_of(const hx_run_options *options);

/* The most that are under way together in the whole run; 0 if it does not switch. */
int64_t hx_switches_at_once(const hx_run_options *options);

/* Refuses options and a ladder that switching cannot take, and its options without switch_time. Fills in their
 * defaults, and rounds their times to whole iterations. `time` and `exchange_every` must be as the run uses them. */
hx_status hx_switch_options_complete(hx_run_options *options, const hx_ladder *ladder, hx_error *error);

/* Replaces the user's ladder by the path of a switch, which has a state for each move and takes as many moves from any
 * row to the next. Its order is the first state, the last, and then those between. After a failure the ladder is as it
 * was. */
hx_status hx_ladder_to_switch_path(hx_ladder *ladder, const hx_run_options *options, hx_error *error);

/* The part of a run's ladder or path that it samples. It shares the states. */
static inline hx_ladder hx_sampled_ladder(const hx_ladder *ladder, const hx_run_options *options) {
    return (hx_ladder){.count = hx_is_switching(options) ? HX_END_STATES : ladder->count, .states = ladder->states};
}

#endif
