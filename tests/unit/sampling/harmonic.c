#include "harmonic.h"

#include "check.h"
#include "physics/random.h"
#include "sampling/samplers/exchange.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_STATES = 64 };

double harmonic_free_energy(const harmonic_ladder *ladder, int32_t state) {
    return state * log(ladder->stiffness) / 2;
}

hx_samples harmonic_samples(const harmonic_ladder *ladder) {
    const int32_t replicas = ladder->sampled_count;
    const int32_t pairs = replicas - 1;
    hx_samples samples = hx_samples_empty(replicas, ladder->state_count, replicas);
    assert_ok(hx_samples_reserve(&samples, ladder->iterations, &error));
    double widths[MOST_STATES] = {0};
    double positions[MOST_STATES] = {0};
    int32_t states[MOST_STATES] = {0};
    for (int32_t k = 0; k < ladder->state_count; k++) {
        widths[k] = pow(ladder->stiffness, -k / 2.0);
        states[k] = k;
    }
    for (int64_t n = 0; n < ladder->iterations; n++) {
        double *energies = samples.reduced_energies + n * replicas * ladder->state_count;
        const double memory = n == 0 ? 0 : ladder->memory;
        for (int32_t i = 0; i < replicas; i++) {
            const double centre = states[i] * ladder->spacing;
            const double noise = hx_gaussian3(hx_random(ladder->seed, i, n, 0, HX_RANDOM_THERMOSTAT, 0)).x;
            positions[i] =
                centre + memory * (positions[i] - centre) + sqrt(1 - memory * memory) * widths[states[i]] * noise;
            samples.states[n * replicas + i] = states[i];
            for (int32_t k = 0; k < ladder->state_count; k++) {
                const double stretch = (positions[i] - k * ladder->spacing) / widths[k];
                energies[i * ladder->state_count + k] =
                    ladder->nearby > 0 && abs(k - states[i]) > ladder->nearby ? NAN : stretch * stretch / 2;
            }
        }
        const hx_exchange exchange = {
            .replica_count = replicas,
            .state_count = ladder->state_count,
            .reduced_energies = energies,
            .seed = ladder->seed,
            .round = n,
            .proposed = memset(samples.swaps_proposed + n * pairs, 0, pairs * sizeof(int32_t)),
            .accepted = memset(samples.swaps_accepted + n * pairs, 0, pairs * sizeof(int32_t)),
        };
        if (ladder->exchanges && ladder->nearby > 0)
            hx_exchange_neighbours(&exchange, exchange.replica_count, ladder->nearby, states,
                                   (int32_t[MOST_STATES]){0});
        else if (ladder->exchanges)
            hx_exchange_states(&exchange, states);
    }
    samples.count = ladder->iterations;
    return samples;
}
