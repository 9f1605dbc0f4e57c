#include "sampling.h"

#include "physics/random.h"

hx_replica_data scatter_molecules(const fixture *f, uint32_t seed) {
    const hx_replica_data frame = copy_frame(f, &f->start);
    const hx_pbc pbc = pbc_of(&frame.box);
    const hx_lists *molecules = &f->system->molecules;
    real3 *x = as_vectors(frame.positions);
    for (int32_t m = 0; m < molecules->count; m++) {
        const hx_random_block random = hx_random(seed, 1, 0, (uint32_t)m, HX_RANDOM_VELOCITIES, 0);
        const real3 shift =
            hx_pbc_cartesian(&pbc, hx_real3(hx_uniform(random.x), hx_uniform(random.y), hx_uniform(random.z)));
        for (int32_t item = molecules->starts[m]; item < molecules->starts[m + 1]; item++) {
            const int32_t atom = molecules->items[item];
            const double mass = f->system->masses[atom];
            x[atom] = hx_add(x[atom], shift);
            as_vectors(frame.velocities)[atom] = hx_scale(
                random_vector(seed, atom), mass > 0 ? sqrt(HX_BOLTZMANN * f->states[0]->temperature / mass) : 0);
        }
    }
    return frame;
}

estimate estimate_mean(const double *values, int count) {
    double mean = 0, squares = 0;
    for (int i = 0; i < count; i++)
        mean += values[i] / count;
    for (int i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return (estimate){mean, sqrt(squares / (count - 1) / count)};
}

void assert_estimate(const char *what, estimate found, double expected, double resolution) {
    print_message("%s: %.4f +- %.4f, against %.4f\n", what, found.mean, found.error, expected);
    assert_true(found.error <= resolution * fabs(expected));
    assert_close(what, found.mean, expected, (allowance){4 * found.error, 0});
}
