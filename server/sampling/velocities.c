#include "sampling/velocities.h"

#include "physics/random.h"

void hx_draw_velocities(const hx_state *state, uint64_t seed, uint32_t stream, uint32_t retry, double *velocities) {
    const hx_system *system = state->system;
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        const double mass = system->masses[atom];
        const double spread = mass > 0 ? sqrt(HX_BOLTZMANN * state->temperature / mass) : 0;
        const real3 normal = hx_gaussian3(hx_random(seed, stream, 0, (uint32_t)atom, HX_RANDOM_VELOCITIES, retry));
        double *velocity = velocities + (size_t)atom * 3;
        velocity[0] = spread * normal.x;
        velocity[1] = spread * normal.y;
        velocity[2] = spread * normal.z;
    }
}
