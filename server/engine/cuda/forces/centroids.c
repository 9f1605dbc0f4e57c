/* CustomCentroidBondForce: terms whose atoms are centroids (kernels/forces/centroids.cu). */
#include "engine/cuda/codegen/constants.h"
#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/force.h"
#include "model/forces/collective.h"

enum { CONSTRUCT, PASS_ON_FORCES };

static const hx_term_force *terms_of(const hx_force *force) {
    return &force->centroids.terms;
}

/* The force itself, or a CustomCVForce's variables in their order. Returns how many there are. */
static int list_centroid_forces(const hx_force *force, const hx_centroid_force *found[HX_MAX_VARIABLES]) {
    int count = 0;
    if (force->kind == HX_FORCE_CENTROIDS)
        found[count++] = &force->centroids;
    for (int v = 0; force->kind == HX_FORCE_COLLECTIVE && v < force->collective->variable_count; v++) {
        const hx_variable *variable = &force->collective->variables[v];
        if (variable->is_read && variable->force.kind == HX_FORCE_CENTROIDS)
            found[count++] = &variable->force.centroids;
    }
    return count;
}

/* `end` is the last entry of the starts so far. Returns the new last one. */
static int32_t *add_groups(hx_layout *layout, const hx_centroid_force *force, int32_t *end) {
    for (int32_t g = 0, next = *end; g < force->groups.count; g++) {
        for (int32_t item = force->groups.starts[g]; item < force->groups.starts[g + 1]; item++, next++) {
            layout->integers[layout->centroid_atoms_at + next] = force->groups.items[item];
            layout->reals[layout->centroid_weights_at + next] = force->weights[item];
        }
        *++end = next;
    }
    return end;
}

static void *lay_out(hx_build *build, hx_layout *layout, hx_force_kind kind) {
    (void)kind;
    const hx_system *system = layout->system;
    const hx_centroid_force *forces[HX_MAX_VARIABLES];
    size_t item_count = 0;
    for (int f = 0; f < system->force_count; f++) {
        const int count = list_centroid_forces(&system->forces[f], forces);
        if (count > 0)
            layout->first_points[f] = system->atom_count + layout->centroid_count;
        for (int i = 0; i < count; i++) {
            layout->centroid_count += forces[i]->groups.count;
            item_count += forces[i]->groups.starts[forces[i]->groups.count];
        }
    }
    layout->centroid_starts_at = hx_layout_add_integers(build, layout, (size_t)layout->centroid_count + 1, 0);
    layout->centroid_atoms_at = hx_layout_add_integers(build, layout, item_count, 0);
    layout->centroid_weights_at = hx_layout_add_reals(build, layout, item_count);
    int32_t *end = layout->integers + layout->centroid_starts_at;
    for (int f = 0; f < system->force_count; f++) {
        const int count = list_centroid_forces(&system->forces[f], forces);
        for (int i = 0; i < count; i++)
            end = add_groups(layout, forces[i], end);
    }
    return NULL;
}

static void print_constants(const hx_layout *layout, const void *tables, FILE *out) {
    (void)tables;
    HX_PRINT_CONSTANTS(
        "int", out, {"CENTROIDS", layout->centroid_count}, {"CENTROID_STARTS_AT", layout->centroid_starts_at},
        {"CENTROID_ATOMS_AT", layout->centroid_atoms_at}, {"CENTROID_WEIGHTS_AT", layout->centroid_weights_at});
}

static const hx_force_kernels *choose_kernels(const hx_layout *layout, const void *tables) {
    static const hx_force_kernels kernels = {
        "forces/centroids.cu", {[CONSTRUCT] = "construct_centroids", [PASS_ON_FORCES] = "pass_on_centroid_forces"}};
    (void)tables;
    return layout->centroid_count > 0 ? &kernels : NULL;
}

static hx_status construct(const hx_force_call *call, hx_error *error) {
    HX_LAUNCH_OWN(call, CONSTRUCT, .blocks = call->batch->context->layout.centroid_count);
    return HX_OK;
}

static hx_status pass_on_forces(const hx_force_call *call, hx_error *error) {
    if (call->wanted == HX_WANT_FORCES)
        HX_LAUNCH_OWN(call, PASS_ON_FORCES, .blocks = call->batch->context->layout.centroid_count);
    return HX_OK;
}

const hx_force_ops hx_centroid_ops = {
    .terms = terms_of,
    .lay_out = lay_out,
    .print_constants = print_constants,
    .kernels = choose_kernels,
    .branch = HX_BRANCH_TERMS,
    .launches = {[HX_STAGE_POINTS] = construct, [HX_STAGE_SUM] = pass_on_forces},
};
