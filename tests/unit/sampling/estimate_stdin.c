/* Reads four 64-bit counts (iterations, replicas, states, sampled states), the states and the reduced energies from
 * standard input. Writes the free energies, their errors and the overlap matrix, as doubles. */
#include "sampling/estimators/estimate.h"

#include <stdio.h>
#include <string.h>

static hx_status read_samples(hx_samples *samples, hx_error *error) {
    int64_t counts[4];
    if (fread(counts, sizeof counts, 1, stdin) != 1)
        return hx_fail(error, HX_BAD_INPUT, "no counts");
    *samples = hx_samples_empty((int32_t)counts[1], (int32_t)counts[2], (int32_t)counts[3]);
    HX_TRY(hx_samples_reserve(samples, counts[0], error));
    samples->count = counts[0];
    const size_t rows = (size_t)(counts[0] * counts[1]);
    if (fread(samples->states, sizeof(int32_t), rows, stdin) != rows ||
        fread(samples->reduced_energies, counts[2] * sizeof(double), rows, stdin) != rows)
        return hx_fail(error, HX_BAD_INPUT, "too few samples");
    memset(samples->swaps_proposed, 0, counts[0] * (counts[3] - 1) * sizeof(int32_t));
    memset(samples->swaps_accepted, 0, counts[0] * (counts[3] - 1) * sizeof(int32_t));
    return HX_OK;
}

int main(void) {
    hx_samples samples = {0};
    hx_estimate estimate = {0};
    hx_error error;
    const bool done =
        read_samples(&samples, &error) == HX_OK && hx_estimate_compute(&samples, NULL, &estimate, &error) == HX_OK;
    if (done) {
        const size_t count = (size_t)samples.state_count;
        fwrite(estimate.free_energies, sizeof(double), count, stdout);
        fwrite(estimate.errors, sizeof(double), count, stdout);
        fwrite(estimate.overlap, sizeof(double), count * count, stdout);
    } else {
        fprintf(stderr, "%s\n", error.message);
    }
    hx_estimate_close(&estimate);
    hx_samples_close(&samples);
    return done ? 0 : 1;
}
