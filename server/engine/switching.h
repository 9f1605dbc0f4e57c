/* Nonequilibrium switching: a replica follows a schedule of states as it steps, and sums the work that is done on it.
 *
 * A move takes the replica to the schedule's next state, and adds the change in its potential energy to the work. Both
 * energies are whole, as hx_context_evaluate gives them. A move comes first in each step of hx_context_step whose count
 * is interval / 2 past a multiple of the interval. Volume moves come at multiples of their own frequency, so they lie
 * alike among the moves whichever way a switch goes, as Crooks's relation asks. */
#ifndef HX_ENGINE_SWITCHING_H
#define HX_ENGINE_SWITCHING_H

#include "engine/engine.h"
#include "physics/schedule.h"

typedef struct {
    hx_schedule_timing timing; /* its interval and its moves are at least 1 */
    const hx_state_id *states; /* [moves + 1], at one temperature and pressure. The ids must outlive the replica */
} hx_schedule;

/* Queued. Gives a replica a schedule in place of any that it had, and puts it in the state that belongs to its step
 * count. The System has no velocity force. From then on only hx_context_step may change the replica, but that it may be
 * written or restored if this call follows. */
hx_status hx_context_set_schedule(hx_context *context, hx_replica_id id, const hx_schedule *schedule, hx_error *error);

/* Queued. The work on each replica since it was written, in kJ/mol; snapshots keep it. It is +infinity after a fault,
 * or an energy that overflowed. */
hx_status hx_context_read_work(hx_context *context, const hx_replica_id *replicas, int32_t count, double *work,
                               hx_error *error);

#endif
