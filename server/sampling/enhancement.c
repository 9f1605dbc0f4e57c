#include "sampling/enhancement.h"

#include "model/motions/perturbed.h"
#include "sampling/scout/flattening.h"
#include "sampling/scout/metadynamics.h"
#include "sampling/switching/protocol.h"

#include <math.h>
#include <sys/param.h>

/* In ps. A shorter run is a trial, on which a scout would be wasted. */
static const double LEAST_TIME = 20;

typedef struct {
    const hx_motion_search *search;
    bool acts_on_atoms;
} ladder_question;

static void look_for_perturbed_atoms(hx_build *build, void *argument) {
    ladder_question *question = argument;
    const hx_motion_search *search = question->search;
    const bool *is_perturbed = hx_find_perturbed_atoms(build, search->states, search->state_count);
    for (int32_t atom = 0; atom < search->states[0]->system->atom_count; atom++)
        question->acts_on_atoms |= is_perturbed[atom];
}

hx_status hx_enhancement_choose(const hx_run_spec *spec, const hx_motion_search *search, int64_t spare_replicas,
                                hx_enhancement *enhancement, hx_error *error) {
    const hx_system *system = spec->states[0]->system;
    const int32_t states = spec->sampled_count;
    const double time = (double)spec->iterations * spec->steps_per_iteration * spec->timestep;
    *enhancement = (hx_enhancement){0};
    if (states < 2 || system->velocity_force || time < LEAST_TIME * (1 - 1e-9))
        return HX_OK;
    ladder_question question = {.search = search};
    HX_TRY(hx_build_run(look_for_perturbed_atoms, &question, NULL, error));
    HX_TRY(hx_find_motions(search, &enhancement->motions, error));
    const int32_t spare = (int32_t)MIN(spare_replicas, UINT16_MAX - spec->replica_count) / hx_run_spec_repeats(spec);
    hx_twins *twins = &enhancement->twins;
    if (enhancement->motions.count > 0)
        *twins = hx_choose_twins(system, &enhancement->motions, states);
    twins->count = MIN(twins->count, spare);
    /* The end states of switches need not swap, so they get no bridges, and keep their twins. */
    if (question.acts_on_atoms && !hx_is_switching(&spec->options)) {
        const int32_t room = spare - twins->count, beside_twins = hx_most_bridges(system, states);
        enhancement->twins_give_way = hx_is_complex(system) && beside_twins + twins->count <= room;
        enhancement->most_bridges = MIN(beside_twins + enhancement->twins_give_way * twins->count, room);
    }
    /* Where the scout is as dear as the run, it is hurried for a short run. */
    const double hurried = fmin(HX_SCOUTING_TIME, fmax(HX_LEAST_SCOUTING_TIME, time));
    enhancement->scouting_time = twins->in_vacuum ? hurried : HX_SCOUTING_TIME;
    return HX_OK;
}

int hx_enhancement_slow_motions(const hx_enhancement *enhancement, int slow[HX_MOST_MOTIONS]) {
    int count = 0;
    for (int motion = 0; enhancement && enhancement->profiles && motion < enhancement->motions.count; motion++) {
        bool is_slow = false;
        for (int32_t twin = 0; twin < enhancement->twins.count; twin++)
            is_slow |= hx_enhancement_profiles(enhancement, twin)[motion].is_slow != 0;
        if (is_slow)
            slow[count++] = motion;
    }
    return count;
}

int hx_enhancement_flips(const hx_enhancement *enhancement, const hx_flip *flips[HX_MOST_FLIPS]) {
    if (!enhancement || !enhancement->profiles || enhancement->twins.in_vacuum)
        return 0;
    const hx_motions *motions = &enhancement->motions;
    int count = 0;
    for (const hx_ring_flip *ring = motions->flips; ring < motions->flips + motions->flip_count; ring++) {
        bool turns = true;
        for (int32_t twin = 0; twin < enhancement->twins.count; twin++)
            turns &= hx_turns_half_way(&hx_enhancement_profiles(enhancement, twin)[ring->torsion].free_energy,
                                       &motions->items[ring->torsion]);
        if (turns)
            flips[count++] = &ring->flip;
    }
    return count;
}
