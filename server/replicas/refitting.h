/* Giving a replica set the System that fits the boxes of its frames or replicas (model/fit.h). On the loop. */
#ifndef HX_REPLICAS_REFITTING_H
#define HX_REPLICAS_REFITTING_H

#include "replicas/replica_set.h"

/* The next three exchange a reference to a replica set for one to a replica set with the same states and another fit,
 * if that is needed. */

/* For frames that only pass through. `boxes` need not have been checked. */
hx_status hx_replica_set_fit_to_frames(hx_replica_set **replica_set, const void *boxes, size_t count, hx_error *error);

/* For new replicas. A ladder that has some already keeps its fit, and may refuse the boxes. */
hx_status hx_replica_set_fit_to_replicas(hx_replica_set **replica_set, const void *boxes, size_t count,
                                         hx_error *error);

/* For evaluating another replica set's replicas. It changes nothing unless the two differ in their boxes alone. */
hx_status hx_replica_set_fit_to_match(hx_replica_set **replica_set, const hx_replica_set *other, hx_error *error);

/* Refuses boxes for which the mesh of a replica set with replicas is too coarse. */
hx_status hx_replica_set_check_mesh(const hx_replica_set *replica_set, const void *boxes, size_t count,
                                    hx_error *error);

/* Whether a refitted replica set has taken its id. */
bool hx_replica_set_is_replaced(const hx_replica_set *replica_set);

#endif
