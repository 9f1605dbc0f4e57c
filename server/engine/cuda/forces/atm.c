#include "engine/cuda/forces/atm.h"

#include "engine/cuda/codegen/constants.h"
#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/force.h"

/* ---- The layout, as rule_of and take_shadow_energy in kernels/forces/atm.cu read it ---- */

typedef struct {
    size_t index_at, offsets_at, fixed_at;
    size_t state_terms_at; /* among a state's parameters */
} atm_tables;

/* Two reals whose sum is the value, also once they are floats. */
static void split(double value, double parts[2]) {
    parts[0] = (float)value;
    parts[1] = value - parts[0];
}

static void *lay_out(hx_build *build, hx_layout *layout, hx_force_kind kind) {
    const hx_atm_force *atm = layout->system->atm;
    (void)kind;
    if (!atm)
        return NULL;
    const size_t entries = (size_t)HX_ATM_FRAMES * atm->displaced_count;
    atm_tables *tables = HX_KEEP(build, 1, atm_tables);
    tables->index_at = hx_layout_add_integers(build, layout, layout->system->atom_count, -1);
    tables->offsets_at = hx_layout_add_integers(build, layout, 2 * entries, -1);
    tables->fixed_at = hx_layout_add_reals(build, layout, 6 * entries);
    tables->state_terms_at = hx_layout_add_state_parameters(build, layout, 4);
    for (size_t entry = 0; entry < entries; entry++) {
        const hx_displaced_atom *moved = &atm->displaced[entry / HX_ATM_FRAMES];
        const hx_displacement *by = &moved->in_frame[entry % HX_ATM_FRAMES];
        layout->integers[tables->index_at + moved->atom] = (int32_t)(entry / HX_ATM_FRAMES);
        layout->integers[tables->offsets_at + 2 * entry] = by->origin;
        layout->integers[tables->offsets_at + 2 * entry + 1] = by->destination;
        for (size_t axis = 0; axis < 3; axis++)
            split(by->fixed[axis], layout->reals + tables->fixed_at + 6 * entry + 2 * axis);
    }
    return tables;
}

/* The inner forces' constant energy, and their coefficient of 1 / V. */
static void fill_state(const void *tables, const hx_state *state, double *parameters) {
    const hx_system *system = state->system;
    if (!tables)
        return;
    double constant = 0, coefficient = 0;
    for (int f = 0; f < system->force_count; f++) {
        constant += system->forces[f].in_atm ? state->constant_energies[f] : 0;
        coefficient += system->forces[f].in_atm ? state->volume_coefficients[f] : 0;
    }
    double *terms = parameters + ((const atm_tables *)tables)->state_terms_at;
    split(constant, terms);
    split(coefficient, terms + 2);
}

/* ---- The source ---- */

/* The formula is in double: u0 and u1 are large and close, and a soft core squares their difference. */
static void print_constants(const hx_layout *layout, const void *tables, FILE *out) {
    const hx_atm_force *atm = layout->system->atm;
    const atm_tables *at = tables;
    fprintf(out, "#define HAS_ATM %d\n", atm != NULL);
    if (!atm)
        return;
    HX_PRINT_CONSTANTS("int", out, {"ATM_FORCE", atm->force}, {"ATM_INDEX_AT", at->index_at},
                       {"ATM_OFFSETS_AT", at->offsets_at}, {"ATM_FIXED_AT", at->fixed_at},
                       {"ATM_STATE_TERMS_AT", at->state_terms_at});
    fprintf(
        out,
        "#include \"forces/in_double.cuh\"\nnamespace in_double {\n"
        "template <typename Globals> HX_FN real atm_formula(const real *measure, Globals given, real *derivative) {\n"
        "const widened<Globals> global = {given};\n(void)global;\nreal energy;\n");
    hx_formula_print(atm->formula, out);
    fprintf(out, "return energy;\n}\n}\n");
}

const hx_force_ops hx_atm_ops = {
    .lay_out = lay_out,
    .fill_state = fill_state,
    .print_constants = print_constants,
    .replica_scratch = "real shadow_weight;",
};

/* ---- The launches ---- */

hx_batch hx_shadow_batch(const hx_batch *batch) {
    const hx_size_record *sizes = &batch->context->sizes;
    hx_batch shadows = *batch;
    shadows.size = HX_ATM_FRAMES * batch->size;
    shadows.follows_step = false;
    shadows.launch.flags |= HX_LAUNCH_SHADOWS;
    shadows.launch.accumulators += batch->size * sizes->accumulator_bytes;
    shadows.launch.mesh_energies += batch->size * (HX_MESH_PRODUCTS * sizeof(int64_t));
    shadows.launch.records += batch->size * batch->launch.record_bytes;
    for (int32_t index = 0; index < shadows.size; index++) {
        const int32_t owner = index % batch->size, frame = index / batch->size;
        shadows.launch.replicas[index] = batch->launch.replicas[owner] + (1 + frame) * sizes->replica_bytes;
        shadows.items[index] = batch->items[owner];
    }
    return shadows;
}

hx_status hx_batch_place_shadows(const hx_batch *batch, bool sort_follows, hx_error *error) {
    const hx_batch shadows = hx_shadow_batch(batch);
    HX_LAUNCH(
        &shadows, place_shadows, .threads = batch->context->layout.system->atom_count,
        .arguments = {&batch->context->sizes.replica_bytes, &(int32_t){sort_follows}, &(int32_t){batch->follows_step}});
    return HX_OK;
}

hx_status hx_batch_weigh_shadows(const hx_batch *batch, bool for_energy, hx_error *error) {
    HX_LAUNCH(batch, weigh_shadows, .blocks = 1,
              .arguments = {&batch->context->sizes.replica_bytes, &(int32_t){for_energy}});
    return HX_OK;
}

hx_status hx_batch_collect_shadow_forces(const hx_batch *batch, hx_error *error) {
    HX_LAUNCH(batch, collect_shadow_forces, .threads = batch->context->layout.system->atom_count,
              .depth = HX_ATM_FRAMES, .arguments = {&batch->context->sizes.replica_bytes});
    return HX_OK;
}
