#include "sampling/samplers/scout.h"

#include "sampling/driver/core.h"
#include "sampling/samplers/exchange.h"
#include "sampling/scout/flattening.h"
#include "sampling/scout/metadynamics.h"

#include <math.h>
#include <sys/param.h>

/* A walker feels its new hills after this many, when it moves to a new state. */
enum { HILLS_PER_STATE = 5 };

/* The scout's noise must not be the run's. */
static const uint64_t SEED_MASK = 0x73636F7574696E67U;

typedef struct {
    hx_metadynamics metadynamics;
    double energy;
} scout_walker;

static scout_walker *walker_of(const hx_run *run, int32_t walker) {
    return (scout_walker *)run->sampler_data + walker;
}

static hx_sampler_size size(const hx_run_spec *spec) {
    return (hx_sampler_size){.walkers = spec->state_count, .own_states = spec->state_count, .row_states = 1};
}

static hx_status open_scout(hx_run *run, hx_error *error) {
    run->sampler_data = hx_run_allocate(run, run->walker_count, sizeof(scout_walker));
    for (int32_t i = 0; i < run->walker_count; i++)
        run->origins[i] = i;
    return hx_run_check_memory(run, error);
}

static hx_status renew_state(hx_run *run, int32_t walker, hx_error *error) {
    hx_state *state = NULL;
    HX_TRY(hx_state_with_bias(run->states[walker], run->system, &run->spec.enhancement->motions,
                              walker_of(run, walker)->metadynamics.bias, &state, error));
    return hx_run_set_state(run, run->spec.state_count + walker, state, error);
}

static hx_status start(hx_run *run, hx_error *error) {
    for (int32_t i = 0; i < run->walker_count; i++) {
        walker_of(run, i)->metadynamics.planned_hills = (int32_t)run->spec.iterations;
        run->saved.walkers[i].state = run->saved.walkers[i].next_state = run->spec.state_count + i;
        HX_TRY(renew_state(run, i, error));
    }
    return HX_OK;
}

/* The energy only shows whether the walker is sound. */
static hx_energy_row next_row(hx_run *run, int32_t walker) {
    return (hx_energy_row){run->walker_ids[walker], 1, &run->assigned[walker], &walker_of(run, walker)->energy};
}

static hx_status end_iteration(hx_run *run, hx_error *error) {
    for (int32_t i = 0; i < run->live.count; i++) {
        const int32_t walker = run->live.walkers[i];
        hx_metadynamics *metadynamics = &walker_of(run, walker)->metadynamics;
        hx_metadynamics_add_hills(metadynamics, &run->spec.enhancement->motions,
                                  run->incoming.walkers[walker].data.positions, hx_thermal_energy(run->states[walker]));
        if (metadynamics->hills % HILLS_PER_STATE == 0)
            HX_TRY(renew_state(run, walker, error));
    }
    return HX_OK;
}

static hx_status take_fault(hx_run *run, int32_t walker, bool *retries, hx_error *error) {
    (void)error;
    *retries &= run->saved.walkers[walker].retries < run->spec.max_retries;
    return HX_OK;
}

static bool has_profiles(const hx_run *run, int32_t walker) {
    return walker_of(run, walker)->metadynamics.late_hills > 0;
}

/* Lists the walkers that lasted until their late hills, and writes their profiles as [twin][motion]. */
static hx_twins gather_profiles(const hx_run *run, hx_curve *profiles) {
    const hx_enhancement *enhancement = run->spec.enhancement;
    hx_twins sound = {0};
    for (int32_t walker = 0; walker < run->walker_count; walker++) {
        if (!has_profiles(run, walker))
            continue;
        sound.items[sound.count++] = enhancement->twins.items[walker];
        for (int motion = 0; motion < enhancement->motions.count; motion++)
            *profiles++ = hx_metadynamics_profile(&walker_of(run, walker)->metadynamics, &enhancement->motions, motion);
    }
    return sound;
}

/* The twin of a walker that was lost gets flat profiles, and so no bias. */
static hx_status estimate(hx_run *run, hx_error *error) {
    const hx_enhancement *enhancement = run->spec.enhancement;
    const hx_motions *motions = &enhancement->motions;
    hx_curve *own = NULL, *pooled = NULL;
    hx_motion_profile *profiles = NULL;
    HX_RUN_ALLOCATE(run, own, run->walker_count * motions->count);
    HX_RUN_ALLOCATE(run, pooled, motions->count);
    HX_RUN_ALLOCATE(run, profiles, run->walker_count * motions->count);
    HX_TRY(hx_run_check_memory(run, error));
    const hx_twins sound = gather_profiles(run, own);
    for (int32_t walker = 0, listed = 0; walker < run->walker_count; walker++) {
        if (!has_profiles(run, walker)) {
            HX_TRY(hx_warnings_add(&run->gathered.warnings, error,
                                   "the search for slow motions blew up in state %d, so they may be poorly sampled "
                                   "there: try a shorter time step",
                                   enhancement->twins.items[walker].state));
            continue;
        }
        hx_pooled_profiles(&sound, motions->count, own, listed++, pooled);
        for (int m = 0; m < motions->count; m++)
            profiles[walker * motions->count + m] = (hx_motion_profile){
                pooled[m], hx_is_slow(&pooled[m], &motions->items[m], hx_thermal_energy(run->states[walker]))};
    }
    return hx_sections_add(&run->gathered.findings, HX_PROFILES_FINDING, profiles,
                           hx_enhancement_profile_bytes(enhancement), error);
}

static const hx_sampler_type scout = {
    .size = size,
    .open = open_scout,
    .start = start,
    .next_row = next_row,
    .end_iteration = end_iteration,
    .needs_frames = true,
    .take_fault = take_fault,
    .estimate = estimate,
};

hx_run_spec hx_scout_spec(const hx_run_spec *run, const hx_enhancement *enhancement, hx_state *const *states) {
    hx_run_spec spec = hx_run_spec_default(states, enhancement->twins.count);
    spec.sampler = &scout;
    spec.enhancement = enhancement;
    spec.timestep = run->timestep;
    spec.friction = fmax(spec.friction, run->friction); /* hills heat a walker */
    spec.constraint_tolerance = run->constraint_tolerance;
    spec.seed = run->seed ^ SEED_MASK;
    spec.steps_per_iteration = (int32_t)fmax(1, fmin(INT32_MAX, round(HX_HILL_INTERVAL / run->timestep)));
    spec.iterations = MAX(1, llround(enhancement->scouting_time / (spec.steps_per_iteration * run->timestep)));
    return spec;
}
