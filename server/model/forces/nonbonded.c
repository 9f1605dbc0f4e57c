/* NonbondedForce, with its exceptions and its Ewald, PME or LJPME sum. */
#include "model/forces/extraction.h"
#include "model/forces/ljpme.h"
#include "model/forces/long_range.h"
#include "model/forces/long_range_du_dp.h"
#include "model/forces/offsets.h"
#include "model/links.h"
#include "model/openmm/reader.h"

#include <math.h>
#include <stdlib.h>

static const double coulomb_constant = 138.93545764438198; /* kJ nm / (mol e^2) */

/* ---- Parameter tables ---- */

static const char *const particle_columns[] = {"charge", "sigma", "epsilon"};
static const char *const exception_columns[] = {"chargeProd", "sigma", "epsilon"};
_Static_assert(sizeof(hx_charge_lj) == 3 * sizeof(double), "an array of them is a table");

static int describe_tables(hx_build *build, hx_system *system, int index, const char *name,
                           hx_parameter_table *settable[HX_MAX_FORCE_TABLES]) {
    hx_nonbonded_force *force = &system->forces[index].nonbonded;
    const char *exceptions_name = hx_keep_text(build, hx_scratch_format(build, "%s.exceptions", name));
    force->particle_table = (hx_parameter_table){.name = name,
                                                 .force = index,
                                                 .row_count = system->atom_count,
                                                 .column_count = 3,
                                                 .columns = particle_columns,
                                                 .values = (const double *)force->particles};
    force->exception_table = (hx_parameter_table){.name = exceptions_name,
                                                  .force = index,
                                                  .row_count = force->exception_count,
                                                  .column_count = 3,
                                                  .columns = exception_columns,
                                                  .values = (const double *)force->exceptions};
    settable[0] = &force->particle_table;
    settable[1] = &force->exception_table;
    return 2;
}

static const char *unmet_rule(const hx_force *force, int column, double value) {
    (void)force;
    return column > 0 && value < 0 ? "not be negative" : NULL;
}

/* ---- The energy terms that exert no force, and their derivatives ---- */

static double dispersion_coefficient(hx_build *build, const hx_state *state, const hx_nonbonded_force *force) {
    if (!force->dispersion_correction || !hx_state_changes_table(state, &force->particle_table, 1))
        return force->dispersion_coefficient;
    hx_nonbonded_force changed = *force;
    changed.particles = hx_state_scratch_table(build, state, &force->particle_table);
    return hx_dispersion_coefficient(build, state->system, &changed);
}

typedef struct {
    double sum, square_sum;
    double strength_square_sum; /* only LJPME reads it */
} charge_sums;

static hx_charge_lj particle_in(const hx_state *state, const hx_parameter_table *table, int32_t atom) {
    const double *row = hx_state_row(state, table, atom);
    return (hx_charge_lj){row[0], row[1], row[2]};
}

static void change_particle(charge_sums *sums, hx_charge_lj from, hx_charge_lj to) {
    sums->sum += to.charge - from.charge;
    sums->square_sum += (to.charge - from.charge) * (to.charge + from.charge);
    sums->strength_square_sum += pow(hx_dispersion_strength(to), 2) - pow(hx_dispersion_strength(from), 2);
}

/* Visits only the atoms that vary or have offsets, so that a long ladder on a large System stays cheap. */
static charge_sums sum_charges(hx_build *build, const hx_state *state, const hx_nonbonded_force *force) {
    const hx_parameter_table *table = &force->particle_table;
    charge_sums sums = {force->charge_sum, force->charge_square_sum, force->dispersion_mesh.square_sum};
    for (int32_t i = 0; i < table->varying_count; i++) {
        const int32_t atom = table->varying_rows[i];
        change_particle(&sums, force->particles[atom], particle_in(state, table, atom));
    }
    for (int32_t i = 0; i < force->particle_offset_count;) {
        const int32_t atom = force->particle_offsets[i].target;
        const hx_charge_lj base = particle_in(state, table, atom);
        hx_charge_lj now = base;
        while (i < force->particle_offset_count && force->particle_offsets[i].target == atom)
            hx_add_offset(&now, &force->particle_offsets[i++], state->globals);
        if (!isfinite(now.charge + now.sigma + now.epsilon) || now.epsilon < -HX_EPSILON_ROUNDING)
            hx_build_fail(build, HX_BAD_INPUT,
                          "these parameters give atom %d a charge of %g, sigma %g and epsilon %g: "
                          "all must be finite, and epsilon not negative",
                          atom, now.charge, now.sigma, now.epsilon);
        change_particle(&sums, base, now);
    }
    return sums;
}

static void set_state_terms(hx_build *build, hx_state *state, int index) {
    const hx_nonbonded_force *force = &state->system->forces[index].nonbonded;
    const charge_sums charges = sum_charges(build, state, force);
    state->volume_coefficients[index] = dispersion_coefficient(build, state, force);
    if (force->method != HX_PME)
        return;
    state->net_charge = charges.sum;
    const double alpha = force->ewald_alpha;
    state->constant_energies[index] = -coulomb_constant * alpha / sqrt(M_PI) * charges.square_sum;
    state->volume_coefficients[index] -= coulomb_constant * M_PI * charges.sum * charges.sum / (2 * alpha * alpha);
    if (hx_is_ljpme(force))
        state->constant_energies[index] += pow(force->dispersion_mesh.alpha, 6) / 12 * charges.strength_square_sum;
}

static const hx_parameter_table *long_range_table(const hx_force *force) {
    return force->nonbonded.dispersion_correction ? &force->nonbonded.particle_table : NULL;
}

static double background_derivative(hx_build *build, const hx_state *state, const hx_nonbonded_force *force) {
    hx_charge_lj *particles = HX_SCRATCH(build, state->system->atom_count, hx_charge_lj);
    hx_state_particles(state, particles);
    double net_charge = 0;
    for (int32_t atom = 0; atom < state->system->atom_count; atom++)
        net_charge += particles[atom].charge;
    return -coulomb_constant * M_PI * net_charge / (force->ewald_alpha * force->ewald_alpha);
}

static void add_volume_du_dp(hx_build *build, const hx_state *state, const hx_force *force,
                             const hx_volume_du_dp *into) {
    if (force->nonbonded.method == HX_PME)
        *into->by_any_charge = background_derivative(build, state, &force->nonbonded);
    if (into->by_table)
        hx_dispersion_du_dp(build, state, (hx_charge_lj *)into->by_table);
}

/* ---- Links and subsystems ---- */

/* An exception between two molecules does not say that they are neighbours. */
static void add_links(hx_link_list *links, const hx_system *system, int index, int rank) {
    const hx_nonbonded_force *force = &system->forces[index].nonbonded;
    if (force->exceptions_periodic || rank != HX_LINK_OTHER)
        return;
    const hx_lists *molecules = &system->molecules;
    int32_t *molecule_of = HX_SCRATCH(links->build, system->atom_count, int32_t);
    for (int32_t molecule = 0; molecule < molecules->count; molecule++)
        for (int32_t item = molecules->starts[molecule]; item < molecules->starts[molecule + 1]; item++)
            molecule_of[molecules->items[item]] = molecule;
    for (int32_t i = 0; i < force->exception_count; i++) {
        const int32_t *atoms = force->exception_atoms[i].atoms;
        if (molecule_of[atoms[0]] == molecule_of[atoms[1]])
            hx_link_list_add_pair(links, atoms[0], atoms[1], 0);
    }
}

static hx_offset *copy_offsets(const hx_extraction *from, const hx_selection *targets, const hx_offset *offsets,
                               int32_t *count) {
    hx_offset *copy = HX_SCRATCH(from->build, *count, hx_offset);
    int32_t kept = 0;
    for (int32_t i = 0; i < *count; i++) {
        copy[kept] = offsets[i];
        copy[kept].target = targets->numbers[offsets[i].target];
        kept += copy[kept].target >= 0;
    }
    return hx_keep_copy(from->build, copy, *count = kept, sizeof *copy);
}

static bool cut_nonbonded(hx_extraction *from, int index, hx_force *force) {
    const hx_nonbonded_force *whole = &from->whole->forces[index].nonbonded;
    const hx_selection pairs =
        hx_select_rows(from, whole->exception_atoms, whole->exception_count, 2, sizeof(hx_atom_pair));
    hx_nonbonded_force *part = &force->nonbonded;
    *part = (hx_nonbonded_force){
        .method = HX_NO_CUTOFF,
        .switch_distance = -1,
        .reaction_field_dielectric = 1,
        .particles = hx_extract_rows(from, &from->atoms, whole->particles, sizeof(hx_charge_lj)),
        .exception_count = pairs.count,
        .exception_atoms = hx_extract_rows(from, &pairs, whole->exception_atoms, sizeof(hx_atom_pair)),
        .exceptions = hx_extract_rows(from, &pairs, whole->exceptions, sizeof(hx_charge_lj)),
        .exclusions = hx_extract_exclusions(from, &whole->exclusions),
        .particle_offset_count = whole->particle_offset_count,
        .exception_offset_count = whole->exception_offset_count};
    hx_renumber_atoms(from, (int32_t *)part->exception_atoms, 2 * (size_t)pairs.count);
    part->particle_offsets = copy_offsets(from, &from->atoms, whole->particle_offsets, &part->particle_offset_count);
    part->exception_offsets = copy_offsets(from, &pairs, whole->exception_offsets, &part->exception_offset_count);
    from->origins[index][0] = (struct hx_table_origin){&whole->particle_table, from->atoms.kept};
    from->origins[index][1] = (struct hx_table_origin){&whole->exception_table, pairs.kept};
    return true;
}

/* ---- Cost ---- */

static int sum_of_prime_factors(int number) {
    int sum = 0;
    for (int factor = 2; number > 1; factor++)
        for (; number % factor == 0; number /= factor)
            sum += factor;
    return sum;
}

/* Each costs the energy matrix a solution of the grid. */
static int count_charging_globals(const hx_system *system, const hx_nonbonded_force *force) {
    bool *is_counted = calloc((size_t)system->global_count + 1, sizeof *is_counted);
    int count = is_counted ? 0 : system->global_count;
    for (int32_t i = 0; is_counted && i < force->particle_offset_count; i++) {
        const hx_offset *offset = &force->particle_offsets[i];
        count += offset->scale.charge != 0 && !is_counted[offset->global];
        is_counted[offset->global] |= offset->scale.charge != 0;
    }
    free(is_counted);
    return count;
}

static hx_force_load grid_load(const int grid[3], bool varies) {
    return (hx_force_load){
        .kind = HX_LOAD_GRID,
        .count = (double)grid[0] * grid[1] * grid[2],
        .weight = sum_of_prime_factors(grid[0]) + sum_of_prime_factors(grid[1]) + sum_of_prime_factors(grid[2]),
        .varying_share = varies,
    };
}

static int list_loads(const hx_system *system, const hx_force *force, bool on_gpu,
                      hx_force_load loads[HX_MAX_FORCE_LOADS]) {
    enum { MOST_GPU_CHARGING_GLOBALS = 8 }; /* with more, the CUDA engine evaluates each state in full */
    const hx_nonbonded_force *nonbonded = &force->nonbonded;
    const int32_t atoms = system->atom_count;
    const int charging = nonbonded->method == HX_PME ? count_charging_globals(system, nonbonded) : 0;
    const bool all_varies = on_gpu && (charging > MOST_GPU_CHARGING_GLOBALS || hx_dispersion_mesh_varies(nonbonded));
    const double varying_atoms =
        all_varies ? atoms : nonbonded->particle_offset_count + nonbonded->particle_table.varying_count;
    loads[0] = (hx_force_load){HX_LOAD_PAIRS, .varying_share = 2 * varying_atoms / atoms,
                               .pairs = {.method = nonbonded->method, .cutoff = nonbonded->cutoff}};
    loads[1] = (hx_force_load){HX_LOAD_TERMS, nonbonded->exception_count, 1, .varying_share = varying_atoms / atoms};
    if (nonbonded->method != HX_PME)
        return 2;
    const bool grid_varies = all_varies || nonbonded->particle_table.varying_count > 0;
    loads[2] = grid_load(nonbonded->grid, grid_varies);
    loads[2].grid.is_ewald_sum = nonbonded->wave_limits[0] > 0;
    loads[2].grid.extra_solutions = grid_varies ? 0 : charging;
    if (!hx_is_ljpme(nonbonded))
        return 3;
    static const double cpu_pair_seconds = 20e-9, gpu_pair_seconds = 35e-12; /* each pair takes an exponential */
    loads[0].pairs.seconds_each = on_gpu ? gpu_pair_seconds : cpu_pair_seconds;
    loads[3] = grid_load(nonbonded->dispersion_mesh.grid, hx_dispersion_mesh_varies(nonbonded));
    return 4;
}

static const hx_force_type types[] = {
    {"NonbondedForce", 4, hx_read_nonbonded},
    {0},
};

const hx_model_force_ops hx_model_nonbonded_ops = {
    .types = types,
    .may_be_in_atm = true,
    .describe_tables = describe_tables,
    .unmet_rule = unmet_rule,
    .set_state_terms = set_state_terms,
    .long_range_table = long_range_table,
    .add_volume_du_dp = add_volume_du_dp,
    .add_links = add_links,
    .cut = cut_nonbonded,
    .list_loads = list_loads,
};
