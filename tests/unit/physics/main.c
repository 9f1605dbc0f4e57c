#include "suite.h"

real3 next_vector(real width) {
    static int64_t draws;
    return hx_scale(hx_gaussian3(hx_random(1, 0, draws++, 0, 0, 0)), width);
}

int main(void) {
    return run_geometry_tests() + run_pair_tests() + run_constraint_tests() + run_random_tests() + run_control_tests();
}
