/* GBSAOBCForce: by tiles of clusters in a sorted System without a box (kernels/forces/gbsa_tiles.cu), and otherwise by
 * atom (kernels/forces/gbsa.cu). */
#include "physics/gbsa.h"
#include "engine/cuda/codegen/constants.h"
#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/force.h"
#include "forces/gbsa_records.h"

typedef struct {
    int count;
    hx_gbsa_record *forces;
    int32_t parts; /* warps for each cluster; 0 if the kernels go by atom */
} gbsa_tables;

enum { ATOM_RADII, ATOM_POLARISATION, ATOM_SCREENING_FORCES };
enum { TILE_SCREENING, TILE_RADII, TILE_ENERGY, TILE_POLARISATION, TILE_CHAIN, TILE_SCREENING_FORCES };

/* ---- The layout ---- */

static void ask_for_sort(hx_layout *layout, const hx_force *force) {
    (void)force;
    layout->sorted = layout->sorted || !layout->system->periodic;
}

static hx_gbsa_record lay_out_force(hx_build *build, hx_layout *layout, int index) {
    const hx_gbsa_force *force = &layout->system->forces[index].gbsa;
    const bool has_cutoff = force->method != HX_NO_CUTOFF;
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
    /* The series of gbsa_tiles.cu holds from sqrt(8) spheres on, if the atoms do not touch. */
    const double near = fmax(sqrt(8) * largest_sphere, largest_core + largest_sphere);
    return (hx_gbsa_record){
        .index = index,
        .particles_at = (int32_t)at,
        .uses_box = force->method == HX_CUTOFF_PERIODIC,
        .near_squared = near * near,
        .cutoff_squared = has_cutoff ? force->cutoff * force->cutoff : 1e30,
        .inverse_cutoff = has_cutoff ? 1 / force->cutoff : 0,
        .prefactor = hx_gbsa_prefactor(force->solute_dielectric, force->solvent_dielectric),
        .surface_energy = force->surface_energy,
    };
}

static void *lay_out(hx_build *build, hx_layout *layout, hx_force_kind kind) {
    const hx_system *system = layout->system;
    gbsa_tables *gbsa = HX_KEEP(build, 1, gbsa_tables);
    gbsa->forces = HX_KEEP(build, system->force_count, hx_gbsa_record);
    for (int f = 0; f < system->force_count; f++)
        if (system->forces[f].kind == kind)
            gbsa->forces[gbsa->count++] = lay_out_force(build, layout, f);
    if (gbsa->count > 0 && layout->sorted && !system->periodic)
        gbsa->parts = 2; /* on an H200, 1 and 4 took 10% and 3% longer */
    return gbsa;
}

/* ---- The source ---- */

static void print_constants(const hx_layout *layout, const void *tables, FILE *out) {
    const gbsa_tables *gbsa = tables;
    (void)layout;
    HX_PRINT_CONSTANTS("int", out, {"GBSA_FORCES", gbsa->count}, {"GBSA_PARTS", gbsa->parts});
}

/* The first line serves gbsa.cu, and the others gbsa_tiles.cu, which leaves born_sums zero. */
static const char replica_scratch[] =
    "real born_radii[HX_LENGTH(GBSA_FORCES > 0, ATOMS)], born_chain[HX_LENGTH(GBSA_FORCES > 0, ATOMS)];"
    "alignas(128) int64_t born_sums[HX_LENGTH(GBSA_PARTS > 0, SLOTS)];"
    "alignas(128) real4 solvated[HX_LENGTH(GBSA_PARTS > 0, SLOTS)];";

static const hx_force_kernels *choose_kernels(const hx_layout *layout, const void *tables) {
    static const hx_force_kernels by_atom = {"forces/gbsa.cu",
                                             {"gbsa_radii", "gbsa_polarisation", "gbsa_screening_forces"}};
    static const hx_force_kernels by_tile = {"forces/gbsa_tiles.cu",
                                             {"gbsa_tile_screening", "gbsa_tile_radii", "gbsa_tile_energy",
                                              "gbsa_tile_polarisation", "gbsa_tile_chain",
                                              "gbsa_tile_screening_forces"}};
    const gbsa_tables *gbsa = tables;
    (void)layout;
    return gbsa->count == 0 ? NULL : gbsa->parts > 0 ? &by_tile : &by_atom;
}

/* ---- The launches ---- */

static bool needs_branch(const hx_force_call *call) {
    return ((const gbsa_tables *)call->tables)->count > 0;
}

static hx_status sum_by_atom(const hx_force_call *call, hx_gbsa_record *force, hx_error *error) {
    const int32_t threads = call->batch->context->layout.system->atom_count * HX_PACK;
    int32_t for_energy = call->wanted == HX_WANT_ENERGIES;
    HX_LAUNCH_OWN(call, ATOM_RADII, .threads = threads, .arguments = {force});
    HX_LAUNCH_OWN(call, ATOM_POLARISATION, .threads = threads, .arguments = {force, &for_energy});
    if (!for_energy)
        HX_LAUNCH_OWN(call, ATOM_SCREENING_FORCES, .threads = threads, .arguments = {force});
    return HX_OK;
}

static hx_status sum_by_tile(const hx_force_call *call, hx_gbsa_record *force, hx_error *error) {
    const gbsa_tables *gbsa = call->tables;
    const int32_t slots = hx_slot_count(&call->batch->context->layout);
    const int32_t threads = slots / HX_CLUSTER * gbsa->parts * HX_PACK;
    int32_t for_energy = call->wanted == HX_WANT_ENERGIES;
    HX_LAUNCH_OWN(call, TILE_SCREENING, .threads = threads, .arguments = {force});
    HX_LAUNCH_OWN(call, TILE_RADII, .threads = slots, .arguments = {force, &for_energy});
    if (for_energy) {
        HX_LAUNCH_OWN(call, TILE_ENERGY, .threads = threads, .arguments = {force});
        return HX_OK;
    }
    HX_LAUNCH_OWN(call, TILE_POLARISATION, .threads = threads, .arguments = {force});
    HX_LAUNCH_OWN(call, TILE_CHAIN, .threads = slots, .arguments = {force});
    HX_LAUNCH_OWN(call, TILE_SCREENING_FORCES, .threads = threads, .arguments = {force});
    return HX_OK;
}

static hx_status sum(const hx_force_call *call, hx_error *error) {
    const gbsa_tables *gbsa = call->tables;
    for (hx_gbsa_record *force = gbsa->forces; force < gbsa->forces + gbsa->count; force++)
        HX_TRY((gbsa->parts > 0 ? sum_by_tile : sum_by_atom)(call, force, error));
    return HX_OK;
}

const hx_force_ops hx_gbsa_ops = {
    .ask_for_sort = ask_for_sort,
    .lay_out = lay_out,
    .print_constants = print_constants,
    .replica_scratch = replica_scratch,
    .kernels = choose_kernels,
    .branch = HX_BRANCH_TERMS,
    .needs_branch = needs_branch,
    .launches = {[HX_STAGE_SUM] = sum},
};
