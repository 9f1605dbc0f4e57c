/* OrientationRestraintForce, RMSDForce and RGForce (kernels/forces/structure.cu). */
#include "engine/cuda/forces/structure.h"

#include "engine/cuda/codegen/constants.h"
#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/force.h"

#include <string.h>

typedef struct {
    int count;
    size_t records_at;
} structure_tables;

hx_structure_record hx_layout_structure(hx_build *build, hx_layout *layout, const hx_structure_force *force,
                                        int index) {
    const size_t atoms_at = hx_layout_copy_integers(build, layout, force->atoms, force->count);
    const size_t references_at = hx_layout_add_reals(build, layout, 4 * ((size_t)force->count + 1));
    double *next = layout->reals + references_at;
    for (int32_t item = 0; item < force->count; item++, next += 4)
        memcpy(next, &force->references[item], sizeof force->references[item]);
    next[0] = force->stiffness;
    next[1] = force->radius;
    return (hx_structure_record){index, force->measure, force->count, (int32_t)atoms_at, (int32_t)references_at};
}

static void *lay_out(hx_build *build, hx_layout *layout, hx_force_kind kind) {
    const hx_system *system = layout->system;
    structure_tables *tables = HX_KEEP(build, 1, structure_tables);
    hx_structure_record *records = HX_SCRATCH(build, system->force_count, hx_structure_record);
    for (int f = 0; f < system->force_count; f++)
        if (system->forces[f].kind == kind)
            records[tables->count++] = hx_layout_structure(build, layout, system->forces[f].structure, f);
    if (tables->count > 0)
        tables->records_at = hx_layout_copy_integers(build, layout, (const int32_t *)records,
                                                     tables->count * (sizeof *records / sizeof(int32_t)));
    return tables;
}

static void print_constants(const hx_layout *layout, const void *tables, FILE *out) {
    (void)layout;
    HX_PRINT_CONSTANTS("int", out, {"STRUCTURE_RECORDS_AT", ((const structure_tables *)tables)->records_at});
}

static int count_of(const void *tables) {
    return ((const structure_tables *)tables)->count;
}

static const hx_force_kernels *choose_kernels(const hx_layout *layout, const void *tables) {
    static const hx_force_kernels kernels = {"forces/structure.cu", {"structure_forces"}};
    (void)layout;
    return count_of(tables) > 0 ? &kernels : NULL;
}

static bool needs_branch(const hx_force_call *call) {
    return count_of(call->tables) > 0;
}

static hx_status sum(const hx_force_call *call, hx_error *error) {
    int32_t for_energy = call->wanted == HX_WANT_ENERGIES;
    HX_LAUNCH_OWN(call, 0, .blocks = count_of(call->tables), .arguments = {&for_energy});
    return HX_OK;
}

const hx_force_ops hx_structure_ops = {
    .lay_out = lay_out,
    .print_constants = print_constants,
    .kernels = choose_kernels,
    .branch = HX_BRANCH_TERMS,
    .needs_branch = needs_branch,
    .launches = {[HX_STAGE_SUM] = sum},
};
