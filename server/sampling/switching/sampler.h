/* Nonequilibrium switching. The end states are sampled as a ladder of two is, with its twins and repeats. Switches set
 * out from their frames, and step along as companions (driver/companions.h). */
#ifndef HX_SAMPLING_SWITCHING_SAMPLER_H
#define HX_SAMPLING_SWITCHING_SAMPLER_H

#include "sampling/samplers/sampler.h"

/* The hooks of replica exchange, with some added to. It is the sampler of any spec with a switch_time. */
hx_sampler_type hx_switching_sampler(void);

#endif
