#include "sampling/estimators/sample_check.h"

#include <math.h>
#include <stdlib.h>

/* How far from its own state a replica was evaluated, as the first sample shows: state_count if in all. */
static int32_t find_nearby(hx_sample_source *samples) {
    int32_t nearby = samples->state_count;
    hx_sample first;
    if (samples->sampled_count < samples->state_count || !hx_sample_source_get(samples, 0, 1, &first))
        return nearby;
    for (int32_t replica = 0; replica < samples->replica_count; replica++)
        for (int32_t k = 0; k < samples->state_count; k++) {
            const int64_t distance = llabs((int64_t)k - first.states[replica]);
            if (isnan(first.reduced_energies[(size_t)replica * samples->state_count + k]) && distance > 1 &&
                distance <= nearby)
                nearby = (int32_t)distance - 1;
        }
    return nearby;
}

static bool is_possible(const hx_sample_source *samples, const hx_sample *sample, int32_t replica, int32_t nearby) {
    const int32_t own = sample->states[replica];
    const double *energies = sample->reduced_energies + (size_t)replica * samples->state_count;
    bool valid = own >= 0 && own < samples->sampled_count && isfinite(energies[own]);
    for (int32_t k = 0; valid && k < samples->state_count; k++)
        valid = abs(k - own) <= nearby ? energies[k] > -INFINITY : isnan(energies[k]);
    return valid;
}

hx_status hx_check_samples(hx_sample_source *samples, hx_sample_survey *survey, hx_error *error) {
    const int32_t nearby = find_nearby(samples);
    survey->is_nearby_only = nearby < samples->state_count;
    hx_sample sample;
    for (int64_t index = 0; hx_sample_source_get(samples, index, 1, &sample); index++) {
        for (int32_t replica = 0; replica < samples->replica_count; replica++)
            if (!is_possible(samples, &sample, replica, nearby))
                return hx_fail(error, HX_BAD_INPUT, "sample %lld of replica %d has a state or an energy that cannot be",
                               (long long)sample.number, sample.repeat * samples->replica_count + replica);
        if (samples->motion_count > 0 && !sample.angles)
            return hx_fail(error, HX_BAD_INPUT, "sample %lld lacks the slow motions' angles", (long long)sample.number);
        for (int32_t pair = 0; sample.repeat == 0 && pair < samples->sampled_count - 1; pair++) {
            survey->proposed[pair] += sample.swaps_proposed[pair];
            survey->accepted[pair] += sample.swaps_accepted[pair];
        }
    }
    return hx_sample_source_status(samples, error);
}
