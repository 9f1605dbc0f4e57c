/* GBSAOBCForce: by tiles of clusters in a sorted System (kernels/forces/gbsa_tiles.cu), and otherwise by atom
 * (kernels/forces/gbsa.cu). */
#include "physics/gbsa.h"
#include "engine/cuda/codegen/constants.h"
#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/gb_passes.h"

enum { ATOM_RADII, ATOM_POLARISATION, ATOM_SCREENING_FORCES };

/* ---- The layout ---- */

static void ask_for_sort(hx_layout *layout, const hx_force *force) {
    hx_gb_ask_for_sort(layout, force->gbsa.method);
}

static hx_gb_force_layout lay_out_force(hx_build *build, hx_layout *layout, int index, bool is_alone) {
    const hx_gbsa_force *force = &layout->system->forces[index].gbsa;
    const size_t at = hx_layout_add_reals(build, layout, 4 * (size_t)layout->system->atom_count);
    double largest_core = 0, largest_sphere = 0;
    for (int32_t atom = 0; atom < layout->system->atom_count; atom++) {
        const hx_gbsa_particle particle = force->particles[atom];
        double *record = layout->reals + at + 4 * (size_t)atom;
        record[0] = particle.charge;
        record[1] = particle.radius;
        record[2] = particle.radius - HX_GBSA_RADIUS_OFFSET;
        record[3] = record[2] * particle.scale;
        largest_core = fmax(largest_core, record[2]);
        largest_sphere = fmax(largest_sphere, fabs(record[3]));
    }
    /* The series of gbsa_tiles.cu holds from sqrt(8) spheres on, if the atoms do not touch. It is not exact enough for
     * double precision. */
    const double near = fmax(sqrt(8) * largest_sphere, largest_core + largest_sphere);
    hx_gb_force_layout made = hx_gb_lay_out(layout, index, force->method, force->cutoff, is_alone);
    made.screens = made.has_pair_energy = made.chains = true;
    made.record.parameters_at = (int32_t)at;
    made.record.near_squared = hx_gb_number_of(layout->precision == HX_PRECISION_MIXED ? near * near : 1e30);
    made.record.inverse_cutoff = hx_gb_number_of(force->method == HX_NO_CUTOFF ? 0 : 1 / force->cutoff);
    made.record.prefactor = hx_gb_number_of(hx_gbsa_prefactor(force->solute_dielectric, force->solvent_dielectric));
    made.record.surface_energy = hx_gb_number_of(force->surface_energy);
    return made;
}

/* All of a System's GBSAOBCForces share their kernels, so only a lone one can take NonbondedForce's pairs. */
static void *lay_out(hx_build *build, hx_layout *layout, hx_force_kind kind) {
    enum { MOST_TERMS = 8 }; /* of gbsa_model, with NonbondedForce's */
    const hx_system *system = layout->system;
    int count = 0;
    for (int f = 0; f < system->force_count; f++)
        count += system->forces[f].kind == kind;
    hx_gb_tables *tables = HX_KEEP(build, 1, hx_gb_tables);
    *tables = (hx_gb_tables){.forces = HX_KEEP(build, count, hx_gb_force_layout), .most_terms = MOST_TERMS};
    for (int f = 0; f < system->force_count; f++)
        if (system->forces[f].kind == kind)
            tables->forces[tables->count++] = lay_out_force(build, layout, f, count == 1);
    return tables;
}

/* ---- The source ---- */

static void print_constants(const hx_layout *layout, const void *argument, FILE *out) {
    const hx_gb_tables *tables = argument;
    HX_PRINT_CONSTANTS("bool", out, {"GBSA_BY_ATOM", tables->count > 0 && !layout->sorted},
                       {"GBSA_TAKES_NONBONDED", tables->count > 0 && tables->forces[0].takes_nonbonded});
    hx_gb_print_constants(layout, tables, "GBSA", tables->count > 0 && layout->sorted, out);
}

/* The first two serve gbsa.cu. */
static const char replica_scratch[] =
    "real born_radii[HX_LENGTH(GBSA_BY_ATOM, ATOMS)], born_chain[HX_LENGTH(GBSA_BY_ATOM, ATOMS)];" HX_GB_SCRATCH(
        "gbsa", "GBSA");

static const hx_force_kernels *choose_kernels(const hx_layout *layout, const void *tables) {
    static const hx_force_kernels by_atom = {"forces/gbsa.cu",
                                             {"gbsa_radii", "gbsa_polarisation", "gbsa_screening_forces"}};
    static const hx_force_kernels by_tile = {"forces/gbsa_tiles.cu", HX_GB_KERNEL_NAMES("gbsa")};
    return ((const hx_gb_tables *)tables)->count == 0 ? NULL : layout->sorted ? &by_tile : &by_atom;
}

/* ---- The launches ---- */

static hx_status sum_by_atom(const hx_force_call *call, hx_gb_record *force, hx_error *error) {
    const int32_t threads = call->batch->context->layout.system->atom_count * HX_PACK;
    int32_t for_energy = call->wanted == HX_WANT_ENERGIES;
    HX_LAUNCH_OWN(call, ATOM_RADII, .threads = threads, .arguments = {force});
    HX_LAUNCH_OWN(call, ATOM_POLARISATION, .threads = threads, .arguments = {force, &for_energy});
    if (!for_energy)
        HX_LAUNCH_OWN(call, ATOM_SCREENING_FORCES, .threads = threads, .arguments = {force});
    return HX_OK;
}

static hx_status sum(const hx_force_call *call, hx_error *error) {
    const hx_gb_tables *tables = call->tables;
    if (call->batch->context->layout.sorted)
        return hx_gb_sum(call, error);
    for (hx_gb_force_layout *force = tables->forces; force < tables->forces + tables->count; force++)
        if (hx_call_takes(call, force->record.index))
            HX_TRY(sum_by_atom(call, &force->record, error));
    return HX_OK;
}

const hx_force_ops hx_gbsa_ops = {
    .ask_for_sort = ask_for_sort,
    .lay_out = lay_out,
    .print_constants = print_constants,
    .replica_scratch = replica_scratch,
    .kernels = choose_kernels,
    .launches = {[HX_STAGE_SUM] = sum},
};
