/* What a run adds to the user's ladder so that its free energies converge: hidden states, each with a walker.
 *
 * A twin is one of the user's states under a bias that lowers the barriers of its slow motions, which a scout has
 * measured. A bridge lies between two neighbours that seldom swap. Both exchange with the user's states exactly. */
#ifndef HX_SAMPLING_ENHANCEMENT_H
#define HX_SAMPLING_ENHANCEMENT_H

#include "sampling/scout/twins.h"
#include "sampling/spec.h"

/* What the scout found of one motion in one state. The store keeps arrays of this, so its layout never changes. */
typedef struct {
    hx_curve free_energy;
    int64_t is_slow;
} hx_motion_profile;

/* The finding that holds those: [twins.count][motions.count]. */
#define HX_PROFILES_FINDING "profiles"

struct hx_enhancement {
    hx_motions motions;
    hx_twins twins;              /* of each repeat; none if there are no motions */
    int32_t most_bridges;        /* of each repeat */
    bool twins_give_way;         /* as many of those bridges as there are twins can open only in their place */
    double scouting_time;        /* ps */
    hx_motion_profile *profiles; /* NULL until the scout has run. Whoever sets it frees it */
};

/* Decides all but the profiles, for a spec without an enhancement. `search` has the start and the user's torsions, and
 * `spare_replicas` is how many the run may have besides the user's. With nothing to act on, it has no hidden states. */
hx_status hx_enhancement_choose(const hx_run_spec *spec, const hx_motion_search *search, int64_t spare_replicas,
                                hx_enhancement *enhancement, hx_error *error);

/* Of each repeat, at most. 0 for NULL. */
static inline int32_t hx_enhancement_hidden_states(const hx_enhancement *enhancement) {
    return enhancement ? enhancement->twins.count + enhancement->most_bridges : 0;
}

static inline bool hx_enhancement_needs_scout(const hx_enhancement *enhancement) {
    return enhancement && enhancement->twins.count > 0 && !enhancement->profiles;
}

static inline size_t hx_enhancement_profile_bytes(const hx_enhancement *enhancement) {
    return (size_t)enhancement->twins.count * (size_t)enhancement->motions.count * sizeof(hx_motion_profile);
}

static inline hx_motion_profile *hx_enhancement_profiles(const hx_enhancement *enhancement, int32_t twin) {
    return enhancement->profiles + (size_t)twin * enhancement->motions.count;
}

/* Lists the motions that are slow in any scouted state, and returns their number. */
int hx_enhancement_slow_motions(const hx_enhancement *enhancement, int slow[HX_MOST_MOTIONS]);

/* Lists the rings that the run flips, and returns their number. In vacuum the twins turn them; elsewhere a barrier may
 * be the surroundings', which no scout sees. A ring that the scout could not turn separates isomers, and is left. */
int hx_enhancement_flips(const hx_enhancement *enhancement, const hx_flip *flips[HX_MOST_FLIPS]);

/* Only a run with a slow motion makes its twins. Its states must then be of hx_system_with_bias. */
static inline bool hx_enhancement_has_bias(const hx_enhancement *enhancement) {
    int slow[HX_MOST_MOTIONS];
    return hx_enhancement_slow_motions(enhancement, slow) > 0;
}

#endif
