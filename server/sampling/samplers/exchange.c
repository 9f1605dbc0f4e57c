#include "sampling/samplers/exchange.h"

#include "physics/random.h"

/* No uniform number of 32 bits is below the exponential of minus this. */
static const double HOPELESS_COST = 23;

double hx_thermal_energy(const hx_state *state) {
    return HX_BOLTZMANN * state->temperature;
}

double hx_reduced_energy(const hx_state *state, double energy, double volume) {
    return (energy + HX_BAR_NM3_IN_KJ_MOL * state->pressure * volume) / hx_thermal_energy(state);
}

double hx_surface_energy(const hx_system *system, const hx_box *box) {
    return -HX_BAR_NM3_IN_KJ_MOL * system->barostat.surface_tension * box->vectors[0][0] * box->vectors[1][1];
}

static void try_swap(const hx_exchange *exchange, uint32_t a, uint32_t b, uint32_t chance, int32_t *states) {
    const int32_t from = states[a];
    const int32_t to = states[b];
    if (from == to)
        return;
    const double *of_a = exchange->reduced_energies + (size_t)a * exchange->state_count;
    const double *of_b = exchange->reduced_energies + (size_t)b * exchange->state_count;
    const double cost = (of_a[to] - of_a[from]) + (of_b[from] - of_b[to]);
    const bool accepted = cost < HOPELESS_COST && isfinite(of_a[to]) && isfinite(of_b[from]) &&
                          (cost <= 0 || hx_uniform_double(chance) < exp(-cost));
    if (accepted) {
        states[a] = to;
        states[b] = from;
    }
    if (exchange->proposed && (from == to + 1 || to == from + 1)) {
        const int32_t lower = from < to ? from : to;
        exchange->proposed[lower]++;
        exchange->accepted[lower] += accepted;
    }
}

/* A replica may be picked twice: without such idle attempts, states that always swap would keep the parity of their
 * permutation. The picks need not be exactly uniform, since a swap is its own reverse. */
static void attempt(const hx_exchange *exchange, uint32_t pick, uint32_t chance, int32_t *states) {
    const uint32_t a = (pick >> 16) * (uint32_t)exchange->replica_count >> 16;
    const uint32_t b = (pick & 0xFFFFU) * (uint32_t)exchange->replica_count >> 16;
    try_swap(exchange, a, b, chance, states);
}

void hx_exchange_states(const hx_exchange *exchange, int32_t *states) {
    const uint32_t count = (uint32_t)exchange->replica_count;
    for (uint32_t sweep = 0; sweep < 2 * count; sweep++)
        for (uint32_t i = 0; i < count; i++) {
            const hx_random_block bits =
                hx_random(exchange->seed, sweep, (int64_t)exchange->round, i, HX_RANDOM_EXCHANGE, 0);
            attempt(exchange, bits.x, bits.y, states);
            attempt(exchange, bits.z, bits.w, states);
        }
}

void hx_exchange_pair(const hx_exchange *exchange, int32_t a, int32_t b, int32_t number, int32_t *states) {
    const uint32_t past_all_sweeps = UINT32_MAX;
    const hx_random_block bits =
        hx_random(exchange->seed, past_all_sweeps, (int64_t)exchange->round, (uint32_t)number, HX_RANDOM_EXCHANGE, 0);
    try_swap(exchange, (uint32_t)a, (uint32_t)b, bits.x, states);
}

void hx_exchange_neighbours(const hx_exchange *exchange, int32_t ladder_states, int32_t nearby, int32_t *states,
                            int32_t *occupants) {
    const uint32_t count = (uint32_t)exchange->replica_count;
    for (uint32_t sweep = 0; sweep < (uint32_t)nearby; sweep++) {
        for (uint32_t i = 0; i < count; i++)
            occupants[states[i]] = (int32_t)i;
        for (uint32_t lower = (exchange->round * (uint32_t)nearby + sweep) % 2; lower + 1 < (uint32_t)ladder_states;
             lower += 2) {
            const hx_random_block bits =
                hx_random(exchange->seed, sweep, (int64_t)exchange->round, lower, HX_RANDOM_EXCHANGE, 0);
            try_swap(exchange, (uint32_t)occupants[lower], (uint32_t)occupants[lower + 1], bits.x, states);
        }
    }
}
