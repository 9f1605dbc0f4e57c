/* A System above the size at which the pair kernel is compiled another way: see IS_SMALL_SYSTEM. */
#include "particles.h"

#include <stdlib.h>

enum { SIDE = 22, IONS = SIDE * SIDE * SIDE };
static const double SPACING = 0.25;

static real3 lattice_point(int32_t ion) {
    const int x = ion / (SIDE * SIDE), y = ion / SIDE % SIDE, z = ion % SIDE;
    return hx_real3(x, y, z);
}

/* The share of ions with Lennard-Jones rises from none to all along x, so that clusters hold every number of them. */
static char *salt_force_xml(void) {
    char *xml = NULL;
    size_t size;
    FILE *out = open_memstream(&xml, &size);
    fputs("<Force type='NonbondedForce' version='4' method='4' cutoff='0.9' alpha='3' nx='48' ny='48' nz='48' "
          "ewaldTolerance='.0005' rfDielectric='1' dispersionCorrection='0'><Particles>",
          out);
    for (int32_t ion = 0; ion < IONS; ion++) {
        const real3 point = lattice_point(ion);
        const bool is_positive = (int)(point.x + point.y + point.z) % 2;
        const bool has_lennard_jones = random_fractions(2, ion).x * (SIDE - 1) < point.x;
        fprintf(out, "<Particle q='%g' sig='0.24' eps='%g'/>", is_positive ? 0.4 : -0.4, has_lennard_jones ? 0.5 : 0);
    }
    fputs("</Particles><Exceptions/></Force>", out);
    fclose(out);
    return xml;
}

static void matches_the_cpu(const fixture *unused) {
    (void)unused;
    const double side = SIDE * SPACING;
    char *xml = salt_force_xml();
    fixture *f = make_particles(
        &(particle_recipe){.count = IONS, .box = {{{side, 0, 0}, {0, side, 0}, {0, 0, side}}}, .forces = xml});
    free(xml);
    add_particle_state(f, 300, NULL);
    real3 *x = as_vectors(f->start.positions);
    for (int32_t ion = 0; ion < IONS; ion++)
        x[ion] = hx_scale(hx_add_scaled(lattice_point(ion), random_fractions(3, ion), 0.2), SPACING);

    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const evaluation expected = evaluate_frame(&cpu, &f->start, 0), found = evaluate_frame(&device, &f->start, 0);
    assert_energies("a large salt", f, found, expected, suite.energy);
    assert_forces("a large salt", f, found.forces, expected.forces);
    free_particles(f);
}

const test_entry large_tests[] = {
    {"large/energy", matches_the_cpu, {"own"}},
    {0},
};
