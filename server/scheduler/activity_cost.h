/* An activity's estimated cost: it is checked before the activity begins, and again if a slice takes far too long. */
#ifndef HX_SCHEDULER_ACTIVITY_COST_H
#define HX_SCHEDULER_ACTIVITY_COST_H

#include "scheduler/activity.h"

/* ---- On any thread ---- */

hx_cost_model hx_worker_cost_model(const hx_worker *worker, hx_precision precision);

/* Estimates what a frame costs, and keeps that in `costliest` if it is the most so far. */
void hx_resident_weigh_frame(const hx_resident *resident, const hx_coordinates_view *frame, hx_cost *costliest);

/* The same, but it refuses a frame whose steps would be too long, and then leaves `costliest` as it was. */
hx_status hx_resident_check_frame(const hx_resident *resident, const hx_coordinates_view *frame, hx_cost *costliest,
                                  hx_error *error);

/* Sets the room, the methods, the workload and the frame of a run, or of its probe. `start` is NULL for a run that
 * resumes. */
void hx_activity_describe_run(hx_activity *activity, const hx_run_spec *spec, const hx_run_start *start);

/* ---- On the worker's thread ---- */

/* Settles the cost of an activity that is about to be admitted, and refuses it if that is too high. */
hx_status hx_activity_settle_cost(hx_activity *activity, hx_error *error);

/* The estimated seconds of one unit of the activity's present work, for one replica. */
double hx_activity_unit_cost(const hx_activity *activity);

/* Estimates the activity's cost anew from the frames of `part_to_recheck`, if any, and fails if the cost is now too
 * high. */
hx_status hx_activity_revise_cost(hx_activity *activity, hx_error *error);

#endif
