/* Replica exchange in Hamiltonian, temperature and pressure. */
#ifndef HX_SAMPLING_SAMPLERS_EXCHANGE_H
#define HX_SAMPLING_SAMPLERS_EXCHANGE_H

#include "model/state.h"

/* kT, in kJ/mol. */
double hx_thermal_energy(const hx_state *state);

/* (U + pV) / kT, from an energy in kJ/mol and a volume in nm^3. */
double hx_reduced_energy(const hx_state *state, double energy, double volume);

/* What a membrane barostat's surface tension adds to the enthalpy, in kJ/mol: add it to the energy before reducing. */
double hx_surface_energy(const hx_system *system, const hx_box *box);

typedef struct {
    int32_t replica_count; /* below 2^16 */
    int32_t state_count;
    const double *reduced_energies; /* [replica_count][state_count] */
    uint64_t seed;
    uint64_t round; /* the random numbers are a function of this and the seed */
    /* Both NULL, or both [state_count - 1]: the attempts between each state and the next are added to them. */
    int32_t *proposed;
    int32_t *accepted;
} hx_exchange;

/* Makes 4 replica_count^2 Metropolis attempts to swap the states of two replicas picked at random. `states` gives each
 * replica's column of the matrix, before and after; two replicas may share one. No replica moves to a state in which
 * its energy is not finite. */
void hx_exchange_states(const hx_exchange *exchange, int32_t *states);

/* One attempt between two replicas. `number` tells it from the round's other single attempts. */
void hx_exchange_pair(const hx_exchange *exchange, int32_t a, int32_t b, int32_t number, int32_t *states);

/* For a ladder of the first `ladder_states` columns, with one replica in each, of which only the entries within
 * `nearby` of a replica's own state are read. It sweeps that many times over the even and the odd pairs of neighbours
 * in turn, so no replica gets far enough to need another entry, and every attempt is the one that the whole matrix
 * would give. Refusing the swaps that lack an entry would not do: which those are depends on where the replicas began.
 * `occupants` is room for [state_count]. */
void hx_exchange_neighbours(const hx_exchange *exchange, int32_t ladder_states, int32_t nearby, int32_t *states,
                            int32_t *occupants);

#endif
