#include "scheduler/rotation.h"

#include "scheduler/reservation.h"
#include "scheduler/worker_state.h"

#include <math.h>

enum { TURNS_IN_A_WAIT = 3, SHORTEST_TURNS_IN_A_WAIT = 20 };

static double turn_seconds(const hx_worker *worker) {
    return worker->wait_seconds / TURNS_IN_A_WAIT;
}

/* A held run may be unable to store its checkpoint. */
static bool can_leave(const hx_activity *activity) {
    return activity->can_rotate && (!activity->held || hx_activity_must_stop(activity));
}

/* A user's job that has never run does not wait for the whole turns of that user's other jobs. */
static bool has_had_turn(const hx_activity *run, const hx_activity *claimant, double now) {
    const hx_worker *worker = run->resident->worker;
    const bool is_cut_short = claimant->is_urgent || (claimant->is_first_try && claimant->share == run->share);
    const double least = is_cut_short ? worker->wait_seconds / SHORTEST_TURNS_IN_A_WAIT : turn_seconds(worker);
    return can_leave(run) && run->device_seconds > 0 && now - run->admitted >= least;
}

typedef enum { NO_RUNS, LEAVING_RUNS, RUNS_PAST_THEIR_TURN, RUNS_THAT_CAN_LEAVE } selection;

/* Marks the selected runs as discounted, and counts them. Each selection includes those before it. */
static int discount(const hx_activity *claimant, selection wanted, double now) {
    int count = 0;
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &claimant->resident->worker->residents, link) {
        hx_activity *run = NULL;
        TAILQ_FOREACH(run, &resident->activities, link) {
            run->is_discounted = (wanted >= LEAVING_RUNS && run->can_rotate && hx_activity_must_stop(run)) ||
                                 (wanted >= RUNS_PAST_THEIR_TURN && has_had_turn(run, claimant, now)) ||
                                 (wanted >= RUNS_THAT_CAN_LEAVE && can_leave(run));
            count += run->is_discounted;
        }
    }
    return count;
}

static bool could_fit_without(const hx_activity *claimant, selection wanted, double now) {
    const bool could =
        (discount(claimant, wanted, now) > 0 || !claimant->crowded_out) && hx_activity_could_fit(claimant);
    discount(claimant, NO_RUNS, now);
    return could;
}

static bool goes_before(const hx_activity *activity, const hx_activity *older) {
    if (activity->has_claim != older->has_claim)
        return activity->has_claim;
    if (activity->share != older->share)
        return activity->share->last_claim < older->share->last_claim;
    return activity->is_first_try && !older->is_first_try;
}

hx_activity *hx_worker_find_claimant(hx_worker *worker, double now) {
    hx_activity *best = NULL;
    hx_activity *activity = NULL;
    TAILQ_FOREACH(activity, &worker->waiting, link) {
        if (activity->crowded_since == 0 || now - activity->crowded_since < turn_seconds(worker) ||
            hx_activity_is_held(activity) || (best && !goes_before(activity, best)))
            continue;
        /* A claim stands while the room that was made for it waits to be taken. */
        if ((activity->has_claim && hx_activity_could_fit(activity) &&
             activity->refused_at != worker->departures + 1) ||
            could_fit_without(activity, RUNS_THAT_CAN_LEAVE, now))
            best = activity;
        else
            activity->has_claim = false;
    }
    if (!best || best->has_claim)
        return best;
    best->is_urgent = best->share->last_claim == 0 || now - best->share->last_claim >= 2 * turn_seconds(worker);
    if (!best->is_urgent && !could_fit_without(best, RUNS_PAST_THEIR_TURN, now))
        return NULL;
    best->has_claim = true;
    best->share->last_claim = now;
    return best;
}

/* Of the discounted runs that are not leaving anyway, the last to have been admitted before that time. */
static hx_activity *latest_discounted(const hx_worker *worker, double before) {
    hx_activity *latest = NULL;
    hx_resident *resident = NULL;
    TAILQ_FOREACH(resident, &worker->residents, link) {
        hx_activity *run = NULL;
        TAILQ_FOREACH(run, &resident->activities, link)
            if (run->is_discounted && !hx_activity_must_stop(run) && run->admitted < before &&
                (!latest || run->admitted > latest->admitted))
                latest = run;
    }
    return latest;
}

/* At least one run is displaced, since the engine may have refused a claimant that fits the budget. */
void hx_worker_displace_for(const hx_activity *claimant, double now) {
    const hx_worker *worker = claimant->resident->worker;
    int count = discount(claimant, RUNS_PAST_THEIR_TURN, now);
    const bool is_enough = hx_activity_could_fit(claimant);
    for (hx_activity *run = latest_discounted(worker, INFINITY); is_enough && run;
         run = latest_discounted(worker, run->admitted)) {
        run->is_discounted = false;
        run->is_discounted = run->is_displaced = count == 1 || !hx_activity_could_fit(claimant);
        count -= !run->is_displaced;
    }
    discount(claimant, NO_RUNS, now);
}
