/* Systems above the sizes at which kernels are compiled another way: see IS_SMALL_SYSTEM and BUFFER_IS_SHARED. */
#include "particles.h"

#include <stdlib.h>

enum { SIDE = 22, IONS = SIDE * SIDE * SIDE };
static const double SPACING = 0.25;

static real3 lattice_point(int32_t ion, int side) {
    const int x = ion / (side * side), y = ion / side % side, z = ion % side;
    return hx_real3(x, y, z);
}

/* Frees the fixture. */
static void assert_lattice_matches_the_cpu(const char *what, fixture *f, int side) {
    add_particle_state(f, 300, NULL);
    real3 *x = as_vectors(f->start.positions);
    for (int32_t ion = 0; ion < f->system->atom_count; ion++)
        x[ion] = hx_scale(hx_add_scaled(lattice_point(ion, side), random_fractions(3, ion), 0.2), SPACING);

    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const evaluation expected = evaluate_frame(&cpu, &f->start, 0), found = evaluate_frame(&device, &f->start, 0);
    assert_energies(what, f, found, expected, suite.energy);
    assert_forces(what, f, found.forces, expected.forces);
    free_particles(f);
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
        const real3 point = lattice_point(ion, SIDE);
        const bool is_positive = (int)(point.x + point.y + point.z) % 2;
        const bool has_lennard_jones = random_fractions(2, ion).x * (SIDE - 1) < point.x;
        fprintf(out, "<Particle q='%g' sig='0.24' eps='%g'/>", is_positive ? 0.4 : -0.4, has_lennard_jones ? 0.5 : 0);
    }
    fputs("</Particles><Exceptions/></Force>", out);
    fclose(out);
    return xml;
}

/* Frees `xml`. */
static void assert_cube_matches_the_cpu(const char *what, int32_t ions_on_a_side, char *xml) {
    const double side = ions_on_a_side * SPACING;
    const int32_t ions = ions_on_a_side * ions_on_a_side * ions_on_a_side;
    fixture *f = make_particles(
        &(particle_recipe){.count = ions, .box = {{{side, 0, 0}, {0, side, 0}, {0, 0, side}}}, .forces = xml});
    free(xml);
    assert_lattice_matches_the_cpu(what, f, ions_on_a_side);
}

static void matches_the_cpu(const fixture *unused) {
    (void)unused;
    assert_cube_matches_the_cpu("a large salt", SIDE, salt_force_xml());
}

/* ---- Implicit solvent, with more regions than a warp has lanes, and more neighbours than its lists hold ---- */

enum { BRINE_SIDE = 26, BRINE_IONS = BRINE_SIDE * BRINE_SIDE * BRINE_SIDE };

static char *brine_forces_xml(void) {
    char *xml = NULL;
    size_t size;
    FILE *out = open_memstream(&xml, &size);
    fputs("<Force type='NonbondedForce' version='4' method='2' cutoff='1.4' ewaldTolerance='.0005' rfDielectric='1' "
          "dispersionCorrection='0'><Particles>",
          out);
    for (int32_t ion = 0; ion < BRINE_IONS; ion++)
        fprintf(out, "<Particle q='%g' sig='0.24' eps='0.5'/>", ion % 2 ? 0.1 : -0.1);
    fputs("</Particles><Exceptions>", out);
    for (int32_t ion = 0; ion + BRINE_SIDE * BRINE_SIDE < BRINE_IONS; ion++)
        fprintf(out, "<Exception p1='%d' p2='%d' q='0' sig='1' eps='0'/>", ion, ion + BRINE_SIDE * BRINE_SIDE);
    fputs("</Exceptions></Force><Force type='GBSAOBCForce' version='2' method='2' cutoff='1.4' soluteDielectric='1' "
          "solventDielectric='70'><Particles>",
          out);
    for (int32_t ion = 0; ion < BRINE_IONS; ion++)
        fprintf(out, "<Particle q='%g' r='0.13' scale='0.8'/>", ion % 2 ? 0.1 : -0.1);
    fputs("</Particles></Force>", out);
    fclose(out);
    return xml;
}

static void brine_matches_the_cpu(const fixture *unused) {
    (void)unused;
    assert_cube_matches_the_cpu("a large brine", BRINE_SIDE, brine_forces_xml());
}

/* ---- Constraint networks: a long branched chain with rings, and then short ones ---- */

enum { SHORT_CHAINS = 40, SHORT_CHAIN = 30, HUB_ARMS = 6 };

static void print_constraint(const real3 *x, int32_t i, int32_t j, FILE *out) {
    fprintf(out, "<Constraint p1='%d' p2='%d' d='%.17g'/>", i, j, sqrt(hx_norm2(hx_sub(x[i], x[j]))));
}

/* Even atoms make a zigzag, and each has the next atom as a side group. The first has more arms than any carbon. */
static void build_chain(real3 *x, int32_t first, int32_t count, FILE *out) {
    for (int32_t k = 0; k < count; k++) {
        const int32_t atom = first + k, link = k / 2, in_row = link % 50, row = link / 50;
        const double side = link % 2 ? 1 : -1;
        const real3 point = hx_real3(0.12 * (row % 2 ? 49 - in_row : in_row), side * (k % 2 ? 0.1 : 0.04), 0.15 * row);
        x[atom] = hx_add_scaled(hx_add(point, hx_real3(0, 0, k % 2 ? 0.07 : 0)), random_fractions(4, atom), 0.02);
        if (k > 0)
            print_constraint(x, atom - (k % 2 ? 1 : 2), atom, out);
        if (k % 100 == 25)
            print_constraint(x, atom, atom - 4, out);
        if (k > 1 && k < 2 * HUB_ARMS && k % 2)
            print_constraint(x, first, atom, out);
    }
}

static void chains_follow_the_cpu(int32_t longest) {
    const int32_t count = longest + SHORT_CHAINS * SHORT_CHAIN;
    real3 *x = scratch(count, sizeof *x);
    double *masses = scratch(count, sizeof *masses);
    char *constraints = NULL;
    size_t size;
    FILE *out = open_memstream(&constraints, &size);
    for (int32_t first = 0; first < count; first += first == 0 ? longest : SHORT_CHAIN)
        build_chain(x, first, first == 0 ? longest : SHORT_CHAIN, out);
    fclose(out);
    for (int32_t atom = 0; atom < count; atom++)
        masses[atom] = atom % 2 ? 3 : 12;
    fixture *f = make_particles(&(particle_recipe){
        .count = count, .box = {{{9, 0, 0}, {0, 9, 0}, {0, 0, 9}}}, .masses = masses, .constraints = constraints});
    free(constraints);
    add_particle_state(f, 300, NULL);
    f->timestep = 0.002;
    for (int32_t atom = 0; atom < count; atom++) {
        as_vectors(f->start.positions)[atom] = x[atom];
        as_vectors(f->start.velocities)[atom] = hx_scale(random_vector(5, atom), 0.3);
    }
    const hx_dynamics dynamics = {.timestep = f->timestep, .friction = 1, .constraint_tolerance = 1e-6, .seed = 1};
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const hx_replica_data found = run_steps(&device, add_replica(&device, &f->start, 0, dynamics), 2);
    const hx_replica_data expected = run_steps(&cpu, add_replica(&cpu, &f->start, 0, dynamics), 2);
    assert_on_constraints(f, found.positions, 5e-6);
    assert_vectors("positions", f, found.positions, expected.positions, 1e-6);
    assert_vectors("velocities", f, found.velocities, expected.velocities, 5e-4);
    free_particles(f);
}

static void chains_in_shared_memory(const fixture *unused) {
    (void)unused;
    chains_follow_the_cpu(1020);
}

static void chains_in_global_memory(const fixture *unused) {
    (void)unused;
    chains_follow_the_cpu(6600);
}

const test_entry large_tests[] = {
    {"large/network", chains_in_shared_memory, {"own"}},
    {"large/huge_network", chains_in_global_memory, {NULL, "own"}},
    {"large/energy", matches_the_cpu, {"own"}},
    {"large/implicit_solvent", brine_matches_the_cpu, {NULL, NULL, "own"}},
    {0},
};
