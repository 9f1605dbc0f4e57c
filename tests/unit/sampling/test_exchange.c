#include "check.h"
#include "sampling/samplers/exchange.h"

#include <stdlib.h>
#include <string.h>

static void permutations_follow_boltzmann(void **unused) {
    (void)unused;
    enum { ROUNDS = 60000 };
    const double energies[3][3] = {{0, 1.0, 2.5}, {0.3, 0, 0.4}, {1.7, -0.2, 0}};
    int32_t states[3] = {0, 1, 2};
    double visits[3][3] = {{0}};
    for (uint64_t round = 0; round < ROUNDS; round++) {
        hx_exchange_states(&(hx_exchange){3, 3, energies[0], 7, round, NULL, NULL}, states);
        assert_int_equal(1 << states[0] | 1 << states[1] | 1 << states[2], 7);
        visits[states[0]][states[1]]++;
    }
    double weights[3][3] = {{0}};
    double total = 0;
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 3; b++)
            if (a != b)
                total += weights[a][b] = exp(-energies[0][a] - energies[1][b] - energies[2][3 - a - b]);
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 3; b++)
            assert_near(visits[a][b] / ROUNDS, weights[a][b] / total, 4 * sqrt(weights[a][b] / total / ROUNDS));
}

enum { SMALL = 4 };
static const double SMALL_MATRIX[SMALL][SMALL] = {
    {0, 1.0, 1.5, 0.2}, {0.3, 0, 0.4, 2}, {1.7, -0.2, 0, 0.5}, {0, 0.8, 1.1, 0.6}};

/* Over all permutations, each written as two bits for each replica. */
static double chance_of(int replica, int state) {
    double sums[2] = {0};
    for (int code = 0; code < 1 << 2 * SMALL; code++) {
        double energy = 0;
        int taken = 0;
        for (int i = 0; i < SMALL; i++) {
            energy += SMALL_MATRIX[i][code >> 2 * i & 3];
            taken |= 1 << (code >> 2 * i & 3);
        }
        sums[(code >> 2 * replica & 3) == state] += taken == 15 ? exp(-energy) : 0;
    }
    return sums[1] / (sums[0] + sums[1]);
}

static void swap_knowing_nearby(int32_t nearby, uint64_t round, int32_t *states) {
    double known[SMALL][SMALL];
    for (int i = 0; i < SMALL; i++)
        for (int k = 0; k < SMALL; k++)
            known[i][k] = abs(k - states[i]) > nearby ? NAN : SMALL_MATRIX[i][k];
    int32_t occupants[SMALL];
    int32_t knowing_all[SMALL];
    memcpy(knowing_all, states, sizeof knowing_all);
    hx_exchange exchange = {SMALL, SMALL, SMALL_MATRIX[0], 7, round, NULL, NULL};
    hx_exchange_neighbours(&exchange, exchange.replica_count, nearby, knowing_all, occupants);
    exchange.reduced_energies = known[0];
    hx_exchange_neighbours(&exchange, exchange.replica_count, nearby, states, occupants);
    assert_memory_equal(states, knowing_all, sizeof knowing_all);
}

static void neighbour_swaps_follow_boltzmann_from_nearby_entries(void **unused) {
    (void)unused;
    enum { ROUNDS = 100000 };
    for (int32_t nearby = 1; nearby <= 2; nearby++) {
        int32_t states[SMALL] = {0, 1, 2, 3};
        double visits[SMALL][SMALL] = {{0}};
        for (uint64_t round = 0; round < ROUNDS; round++) {
            swap_knowing_nearby(nearby, round, states);
            for (int i = 0; i < SMALL; i++)
                visits[i][states[i]]++;
        }
        for (int i = 0; i < SMALL; i++)
            for (int k = 0; k < SMALL; k++)
                assert_near(visits[i][k] / ROUNDS, chance_of(i, k), 0.008);
    }
}

static void acceptance_is_the_metropolis_rate(void **unused) {
    (void)unused;
    const double energies[2][2] = {{0, 0.7}, {0.3, 0}};
    int32_t states[2] = {0, 1};
    int32_t proposed = 0;
    int32_t accepted = 0;
    for (uint64_t round = 0; round < 20000; round++)
        hx_exchange_states(&(hx_exchange){2, 2, energies[0], 1, round, &proposed, &accepted}, states);
    assert_near(proposed / 20000.0, 8, 0.1);
    assert_near((double)accepted / proposed, 2 / (1 + exp(1)), 0.006);
}

static void identical_states_still_mix(void **unused) {
    (void)unused;
    const double energies[4] = {0};
    int swapped = 0;
    for (uint64_t round = 0; round < 1000; round++) {
        int32_t states[2] = {0, 1};
        hx_exchange_states(&(hx_exchange){2, 2, energies, 1, round, NULL, NULL}, states);
        swapped += states[0];
    }
    assert_in_range(swapped, 440, 560);
}

static void nothing_swaps_into_an_energy_that_is_not_finite(void **unused) {
    (void)unused;
    const double forbidden[] = {INFINITY, -INFINITY, NAN};
    for (int i = 0; i < 3; i++)
        for (uint64_t round = 0; round < 50; round++) {
            const double energies[2][2] = {{round % 2 ? INFINITY : 0, forbidden[i]}, {-1e300, 0}};
            int32_t states[2] = {0, 1};
            int32_t proposed = 0;
            int32_t accepted = 0;
            hx_exchange_states(&(hx_exchange){2, 2, energies[0], 1, round, &proposed, &accepted}, states);
            assert_int_equal(accepted, 0);
            assert_int_equal(states[0], 0);
        }
}

static void seed_and_round_decide(void **unused) {
    (void)unused;
    enum { COUNT = 12 };
    const double energies[COUNT * COUNT] = {0};
    const uint64_t keys[4][2] = {{1, 2}, {1, 2}, {2, 2}, {1, 3}};
    int32_t states[4][COUNT];
    for (int i = 0; i < 4; i++) {
        for (int32_t k = 0; k < COUNT; k++)
            states[i][k] = k;
        hx_exchange_states(&(hx_exchange){COUNT, COUNT, energies, keys[i][0], keys[i][1], NULL, NULL}, states[i]);
    }
    assert_memory_equal(states[0], states[1], sizeof states[0]);
    assert_memory_not_equal(states[0], states[2], sizeof states[0]);
    assert_memory_not_equal(states[0], states[3], sizeof states[0]);
}

static void reduced_energies_have_their_units(void **unused) {
    (void)unused;
    const hx_state state = {.temperature = 300, .pressure = 100};
    assert_near(hx_reduced_energy(&state, 10, 50), (10 + 1e7 * 50e-27 * 6.02214076e20) / 2.4943387854, 1e-7);
    const hx_system membrane = {.barostat.surface_tension = 100};
    const hx_box box = {{{2, 0, 0}, {0, 3, 0}, {0, 0, 9}}};
    assert_near(hx_surface_energy(&membrane, &box), -0.01 * 6e-18 * 6.02214076e20, 1e-9);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(permutations_follow_boltzmann),
        cmocka_unit_test(neighbour_swaps_follow_boltzmann_from_nearby_entries),
        cmocka_unit_test(acceptance_is_the_metropolis_rate),
        cmocka_unit_test(identical_states_still_mix),
        cmocka_unit_test(nothing_swaps_into_an_energy_that_is_not_finite),
        cmocka_unit_test(seed_and_round_decide),
        cmocka_unit_test(reduced_energies_have_their_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
