#include "model/motions/symmetry.h"

#include <math.h>
#include <xxhash.h>

/* How many bonds away two sides of a ring may first differ. */
enum { ROUNDS = 16 };

static uint64_t with_number(uint64_t hash, double value) {
    const int64_t rounded = llround(fmax(fmin(value * 200, 1e15), -1e15));
    return XXH3_64bits_withSeed(&rounded, sizeof rounded, hash);
}

static void add_parameters(hx_build *build, const hx_state *state, const int32_t *atoms, int32_t count,
                           uint64_t *classes) {
    const hx_system *system = state->system;
    hx_charge_lj *particles = HX_SCRATCH(build, system->atom_count, hx_charge_lj);
    if (system->nonbonded_index >= 0)
        hx_state_particles(state, particles);
    for (const int32_t *atom = atoms; atom < atoms + count; atom++) {
        uint64_t hash = with_number(classes[*atom], system->masses[*atom]);
        hash = with_number(with_number(hash, particles[*atom].charge), particles[*atom].epsilon);
        for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++)
            for (int k = 0; force->kind == HX_FORCE_PAIRS && k < force->pairs.parameter_count; k++)
                hash = with_number(hash, hx_state_row(state, &force->pairs.table, *atom)[k]);
        classes[*atom] = hash;
    }
}

uint64_t *hx_symmetry_classes(hx_build *build, const hx_bond_graph *graph, hx_state *const *states, int32_t state_count,
                              const int32_t *atoms, int32_t count) {
    uint64_t *classes = HX_SCRATCH(build, states[0]->system->atom_count, uint64_t);
    uint64_t *next = HX_SCRATCH(build, count, uint64_t);
    for (int32_t k = 0; k < state_count; k++)
        add_parameters(build, states[k], atoms, count, classes);
    for (int round = 0; round < ROUNDS; round++) {
        for (int32_t i = 0; i < count; i++) {
            uint64_t around = 0;
            for (int n = 0; n < hx_bond_count(graph, atoms[i]); n++)
                around += classes[hx_bonded_atom(graph, atoms[i], n)];
            next[i] = XXH3_64bits_withSeed(&around, sizeof around, classes[atoms[i]]);
        }
        for (int32_t i = 0; i < count; i++)
            classes[atoms[i]] = next[i];
    }
    return classes;
}
