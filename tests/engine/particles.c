#include "particles.h"

#include "physics/random.h"

#include <stdlib.h>

enum { MOST_STATES = 8 };

static char *particles_xml(const particle_recipe *recipe, size_t *size) {
    char *xml = NULL;
    FILE *out = open_memstream(&xml, size);
    fputs("<System type='System' version='1'><PeriodicBoxVectors>", out);
    for (int k = 0; k < 3; k++) {
        const double *vector = recipe->box.vectors[k];
        fprintf(out, "<%c x='%.17g' y='%.17g' z='%.17g'/>", 'A' + k, vector[0], vector[1], vector[2]);
    }
    fputs("</PeriodicBoxVectors><Particles>", out);
    for (int32_t atom = 0; atom < recipe->count; atom++)
        fprintf(out, "<Particle mass='%.17g'/>", recipe->masses ? recipe->masses[atom] : 1);
    fprintf(out, "</Particles><Constraints>%s</Constraints><Forces>%s</Forces></System>",
            recipe->constraints ? recipe->constraints : "", recipe->forces ? recipe->forces : "");
    fclose(out);
    return xml;
}

fixture *make_particles(const particle_recipe *recipe) {
    size_t size;
    char *xml = particles_xml(recipe, &size);
    for (int i = 0; i < recipe->velocity_force_count; i++) {
        char *before = xml;
        assert_ok(hx_velocity_force_add(before, size, &recipe->velocity_forces[i], &xml, &size, &last_error));
        free(before);
    }
    fixture *f = scratch(1, sizeof *f);
    *f = (fixture){.name = "particles", .states = scratch(MOST_STATES, sizeof(hx_state *)), .timestep = 0.01};
    assert_ok(hx_system_parse(xml, size, &hx_default_model_limits, &f->system, &last_error));
    free(xml);
    f->start = (hx_replica_data){.positions = scratch(recipe->count, sizeof(real3)),
                                 .velocities = scratch(recipe->count, sizeof(real3)),
                                 .box = recipe->box};
    const hx_pbc pbc = pbc_of(&recipe->box);
    for (int32_t atom = 0; atom < recipe->count; atom++)
        as_vectors(f->start.positions)[atom] = hx_pbc_cartesian(&pbc, random_fractions(1, atom));
    return f;
}

void add_particle_state(fixture *f, double temperature, const double *globals) {
    assert_true(f->state_count < MOST_STATES);
    assert_ok(hx_state_create(f->system, temperature, 0, globals, &f->states[f->state_count++], &last_error));
}

void free_particles(fixture *f) {
    hx_system *system = f->system;
    hx_state *states[MOST_STATES];
    for (int row = 0; row < MOST_STATES; row++)
        states[row] = f->states[row];
    end_test();
    for (int row = 0; row < MOST_STATES; row++)
        hx_state_free(states[row]);
    hx_system_free(system);
}

real3 random_fractions(uint32_t seed, int32_t index) {
    const hx_random_block block = hx_random(seed, 0, 0, (uint32_t)index, HX_RANDOM_VELOCITIES, 0);
    return hx_real3(hx_uniform_double(block.x), hx_uniform_double(block.y), hx_uniform_double(block.z));
}

real3 shortest_separation(const hx_box *box, real3 from, real3 to) {
    real3 best = hx_sub(to, from);
    if (!box)
        return best;
    const hx_pbc pbc = pbc_of(box);
    const real3 inside = hx_minimum_image(&pbc, best);
    for (int image = 0; image < 27; image++) {
        const int a = image % 3 - 1, b = image / 3 % 3 - 1, c = image / 9 - 1;
        const real3 d = hx_add(inside, hx_pbc_cartesian(&pbc, hx_real3(a, b, c)));
        best = hx_norm2(d) < hx_norm2(best) ? d : best;
    }
    return best;
}
