#include "sampling/scout/twins.h"

#include "sampling/scout/scout_system.h"

#include <math.h>
#include <stdlib.h>

/* Twins for each state of the ladder. */
static const double VACUUM_SHARE = 1.4, WATER_SHARE = 0.75, COMPLEX_SHARE = 0.19;

/* Two torsions that must turn together, as about a urea's nitrogen, are coupled by the molecule's own charges, which no
 * bias on either takes away. In vacuum some heat does, so twins there come in chains. On three pairs of TYK2 ligands,
 * such heat gave 1.5 to 3 times as many of those turns. */
static const hx_twin chain[] = {{0, 1, 0.15}, {0, 1.12, 0.08}, {0, 1.26, 0.04}};
enum { CHAIN = sizeof chain / sizeof *chain };

bool hx_is_complex(const hx_system *system) {
    enum { MANY_ATOMS = 10000, RECEPTOR_ATOMS = 1000 };
    const hx_lists *molecules = &system->molecules;
    bool has_receptor = false;
    for (int32_t m = 0; m < molecules->count; m++)
        has_receptor |= molecules->starts[m + 1] - molecules->starts[m] > RECEPTOR_ATOMS;
    return has_receptor || system->atom_count > MANY_ATOMS;
}

hx_twins hx_choose_twins(const hx_system *system, const hx_motions *motions, int32_t state_count) {
    hx_twins twins = {.in_vacuum = hx_scout_takes_whole(system, motions)};
    const int length = twins.in_vacuum ? CHAIN : 1;
    const double share = twins.in_vacuum ? VACUUM_SHARE : hx_is_complex(system) ? COMPLEX_SHARE : WATER_SHARE;
    const int chains =
        (int)fmin(fmin(fmax(share * state_count / length, 2), state_count), floor((double)HX_MOST_TWINS / length));
    for (int c = 0; c < chains; c++) {
        for (int link = 0; link < length; link++) {
            twins.items[twins.count] = chain[link];
            twins.items[twins.count++].state = chains > 1 ? (int32_t)lround(c * (state_count - 1.0) / (chains - 1)) : 0;
        }
    }
    return twins;
}

int32_t hx_most_bridges(const hx_system *system, int32_t state_count) {
    const double share = hx_is_complex(system) ? 0.09 : system->periodic ? 0.2 : 0.3;
    return (int32_t)fmax(1, round(share * state_count));
}

void hx_pooled_profiles(const hx_twins *twins, int motion_count, const hx_curve *profiles, int twin, hx_curve *pooled) {
    for (int m = 0; m < motion_count; m++) {
        hx_curve sum = {{0}};
        double total = 0, least = INFINITY;
        for (int other = 0; other < twins->count; other++) {
            const int apart = abs(twins->items[other].state - twins->items[twin].state);
            if (apart > 1)
                continue;
            const double weight = apart == 0 ? 1 : 0.5;
            for (int point = 0; point < HX_CURVE_POINTS; point++)
                sum.at[point] += weight * profiles[other * motion_count + m].at[point];
            total += weight;
        }
        for (int point = 0; point < HX_CURVE_POINTS; point++)
            least = fmin(least, sum.at[point]);
        for (int point = 0; point < HX_CURVE_POINTS; point++)
            pooled[m].at[point] = isfinite(least) ? (sum.at[point] - least) / total : INFINITY;
    }
}

hx_status hx_twin_state(const hx_twin *twin, const hx_state *state, const hx_system *biased, const hx_motions *motions,
                        const hx_curve *biases, hx_state **result, hx_error *error) {
    HX_TRY(hx_state_with_bias(state, biased, motions, biases, result, error));
    (*result)->temperature *= twin->heat;
    return HX_OK;
}
