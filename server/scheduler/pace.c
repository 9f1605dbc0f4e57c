#include "scheduler/pace.h"

#include <math.h>

static hx_pace *find(hx_paces *paces, hx_work_class class) {
    for (hx_pace *pace = paces->known; pace < paces->known + HX_PACES_KEPT; pace++)
        if (pace->seconds > 0 && pace->class.kind == class.kind && pace->class.settings == class.settings)
            return pace;
    return NULL;
}

/* More replicas cost at most in proportion, and fewer at most the same. Work that is far costlier than what the pace
 * was learnt from, for its frames or its states, costs that much more. */
double hx_pace_unit_seconds(hx_paces *paces, const hx_slice *slice, int threads) {
    const double rounds = ceil((double)slice->replica_count / threads);
    const hx_pace *pace = find(paces, slice->class);
    if (!pace)
        return fmax(HX_SLICE_SECONDS, rounds * slice->unit_cost);
    return pace->seconds * fmax(1, (double)slice->replica_count / pace->replica_count) +
           rounds * fmax(0, slice->unit_cost - 2 * pace->unit_cost);
}

static hx_pace *stalest(hx_paces *paces) {
    hx_pace *found = paces->known;
    for (hx_pace *pace = paces->known; pace < paces->known + HX_PACES_KEPT; pace++)
        if (pace->learnt < found->learnt)
            found = pace;
    return found;
}

/* One measurement can change a pace only by a bounded factor: two slices may be seen to end at once, or one may include
 * a compilation. */
void hx_pace_learn(hx_paces *paces, const hx_slice *slice, double now) {
    const double expected = slice->expected_seconds / slice->amount;
    const double measured = (now - slice->started) / slice->amount;
    hx_pace *known = find(paces, slice->class);
    *(known ? known : stalest(paces)) = (hx_pace){slice->class, fmin(4 * expected, fmax(expected / 3, measured)),
                                                  slice->replica_count, slice->unit_cost, now};
}
