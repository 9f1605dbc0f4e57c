/* The twins and bridges (enhancement.h) of one repeat of a ladder: making them, tuning them during equilibration, and
 * giving up those that blow up. After equilibration they never change, so the samples are exact. */
#ifndef HX_SAMPLING_SAMPLERS_HIDDEN_STATES_H
#define HX_SAMPLING_SAMPLERS_HIDDEN_STATES_H

#include "sampling/driver/core.h"
#include "sampling/enhancement.h"

/* Checkpoints keep arrays of this, so its layout never changes. */
typedef struct {
    double share;  /* of the way from `lower` to the next state; 0 for a twin */
    int32_t lower; /* one of the user's states; HX_NONE if this one was never made */
    int32_t faults;
} hx_hidden_state;

static inline int32_t hx_hidden_state_upper(const hx_hidden_state *state) {
    return state->lower + (state->share > 0);
}

typedef struct {
    int32_t repeat;
    int32_t count;        /* the enhancement's twins, then room for bridges. Those of one gap follow in order */
    int32_t first_state;  /* the run's number for the first */
    int32_t first_walker; /* that starts in the first */
    hx_hidden_state *states;
    hx_curve *biases;        /* [twins.count][motions.count] */
    double *swap_chances;    /* between each of the user's states and the next, summed over a part of equilibration */
    double (*swap_costs)[2]; /* in kT: of each bridge with the state below it and above, summed since it last moved */
} hx_hidden_states;

/* The first four members must be set. */
void hx_hidden_states_allocate(hx_run *run, hx_hidden_states *hidden);

/* As a sampler's hooks. */
hx_status hx_hidden_states_start(hx_run *run, hx_hidden_states *hidden, hx_error *error);
hx_status hx_hidden_states_restore(hx_run *run, hx_hidden_states *hidden, const hx_sections *sections, hx_error *error);
hx_status hx_hidden_states_save(const hx_run *run, const hx_hidden_states *hidden, hx_sections *sections,
                                hx_error *error);
hx_status hx_hidden_states_take_fault(hx_run *run, hx_hidden_states *hidden, int32_t walker, bool *retries,
                                      hx_error *error);

/* The reduced energies of an iteration. */
typedef struct {
    const double *matrix;
    int32_t columns;
    const int32_t *rows; /* of the walker in each column, or HX_NONE */
} hx_ladder_energies;

/* At the end of each iteration of equilibration. */
hx_status hx_hidden_states_adapt(hx_run *run, hx_hidden_states *hidden, const hx_ladder_energies *energies,
                                 hx_error *error);

#endif
