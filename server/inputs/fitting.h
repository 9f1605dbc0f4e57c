/* Giving runs and ladders the System that fits their State and their boxes (model/fit.h). */
#ifndef HX_INPUTS_FITTING_H
#define HX_INPUTS_FITTING_H

#include "inputs/inputs.h"
#include "model/fit.h"
#include "replicas/replica_set.h"

/* ---- On any thread ---- */

/* For a frame's barostat settings, and the box of the coordinates or else of their frame. Either may be absent. */
hx_status hx_fit_to_start(const hx_system *system, const hx_coordinates *start, hx_fit *fit, hx_error *error);

/* Adds `physics`, and any `notes`, to the options that a run stores. False if memory ran out. */
bool hx_fit_put_options(const hx_system *system, const hx_fit *fit, json_t *options);

/* The fit that a stored run began with, from the text of its options, which may be NULL. A run that has no `physics`
 * began with the System as its XML has it. */
hx_status hx_fit_from_options(const hx_system *system, const char *text, size_t size, hx_fit *fit, hx_error *error);

/* ---- On the loop ---- */

/* Exchanges a reference to a System for one to the System with this fit, and makes the ladder's states that one's. */
hx_status hx_fit_adopt(const hx_fit *fit, hx_loaded_system **loaded, hx_ladder *ladder, hx_error *error);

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
