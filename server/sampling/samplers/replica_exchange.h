/* Replica exchange over the spec's ladder, in one or more independent repeats, with the hidden states of its
 * enhancement. With one sampled state it is plain dynamics of copies. */
#ifndef HX_SAMPLING_SAMPLERS_REPLICA_EXCHANGE_H
#define HX_SAMPLING_SAMPLERS_REPLICA_EXCHANGE_H

#include "sampling/spec.h"
#include "sampling/walker_series.h"

extern const hx_sampler_type hx_replica_exchange;

#endif
