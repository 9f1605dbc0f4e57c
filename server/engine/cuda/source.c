#include "engine/cuda/source.h"

#include "base/text.h"
#include "engine/cuda/screening.h"
#include "engine/cuda/source_formulas.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    const char *name;
    long long value;
} constant;

static void print_constants(const char *type, const constant *constants, size_t count, FILE *out) {
    for (size_t i = 0; i < count; i++)
        fprintf(out, "[[maybe_unused]] constexpr %s %s = %lld;\n", type, constants[i].name, constants[i].value);
}

#define PRINT_CONSTANTS(type, out, ...)                                                                                \
    print_constants(type, (const constant[]){__VA_ARGS__}, sizeof((const constant[]){__VA_ARGS__}) / sizeof(constant), \
                    out)

static void print_number(const char *type, const char *name, double value, FILE *out) {
    fprintf(out, "[[maybe_unused]] constexpr %s %s = (%s)%s;\n", type, name, type, hx_number_to_text(value).text);
}

static void print_system(const hx_plan *plan, FILE *out) {
    const hx_system *system = plan->system;

    int32_t moving = 0;
    double mass = 0;
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        moving += system->masses[atom] > 0;
        mass += system->masses[atom];
    }
    PRINT_CONSTANTS("bool", out, {"PERIODIC", system->periodic}, {"SORTED", plan->sorted}, {"WRAPPED", plan->wrapped},
                    {"CLUSTER_PAIRS", plan->cluster_pairs}, {"PME", plan->pme}, {"CHARGED", plan->charged},
                    {"HAS_LENNARD_JONES", plan->has_lennard_jones});
    PRINT_CONSTANTS("int", out, {"ATOMS", system->atom_count}, {"MOVING_ATOMS", moving},
                    {"FORCES", system->force_count}, {"GLOBALS", system->global_count},
                    {"NONBONDED_FORCE", system->nonbonded_index},
                    {"MOMENTUM_FREQUENCY", system->centre_of_mass_frequency}, {"MOLECULES", system->molecules.count},
                    {"LARGE_MOLECULES", plan->large_molecule_count}, {"MOLECULE_STARTS_AT", plan->molecule_starts_at},
                    {"MOLECULE_ATOMS_AT", plan->molecule_atoms_at}, {"ALCHEMICAL_ATOMS", plan->alchemical_count},
                    {"CHARGE_BASES", plan->charge_basis_count}, {"STATE_PARAMETERS", plan->state_parameter_count},
                    {"TABLES_AT", plan->tables_at}, {"TERM_PACKS", plan->pack_count},
                    {"TERM_WINDOWS_AT", plan->term_windows_at}, {"ROW_WARPS", plan->row_warps});
    print_number("real", "INVERSE_TOTAL_MASS", mass > 0 ? 1 / mass : 0, out);
}

static void print_barostat(const hx_plan *plan, FILE *out) {
    const hx_barostat *barostat = &plan->system->barostat;
    const int axes = barostat->scales[0] | barostat->scales[1] << 1 | barostat->scales[2] << 2;
    PRINT_CONSTANTS("int", out, {"BAROSTAT_FREQUENCY", plan->barostat_frequency},
                    {"BAROSTAT_AXES", barostat->kind == HX_BAROSTAT_ISOTROPIC ? 0 : axes});
    PRINT_CONSTANTS("bool", out, {"BAROSTAT_COUPLES_XY", barostat->couples_xy},
                    {"BAROSTAT_KEEPS_VOLUME", barostat->keeps_volume});
    print_number("double", "PRESSURE_OFFSET_X", barostat->pressure_offsets[0], out);
    print_number("double", "PRESSURE_OFFSET_Y", barostat->pressure_offsets[1], out);
    print_number("double", "PRESSURE_OFFSET_Z", barostat->pressure_offsets[2], out);
    print_number("double", "SURFACE_TENSION", barostat->surface_tension, out);
    print_number("double", "NARROWEST_BOX", 2 * plan->system->periodic_cutoff, out);
}

static void print_extras(const hx_plan *plan, FILE *out) {
    PRINT_CONSTANTS("int", out, {"SITES", plan->system->site_count}, {"SITE_PARENTS", plan->site_parents},
                    {"SITE_INTEGERS_AT", plan->site_integers_at}, {"SITE_REALS_AT", plan->site_reals_at},
                    {"CENTROIDS", plan->centroid_count}, {"CENTROID_STARTS_AT", plan->centroid_starts_at},
                    {"CENTROID_ATOMS_AT", plan->centroid_atoms_at}, {"CENTROID_WEIGHTS_AT", plan->centroid_weights_at},
                    {"SOLVATIONS", plan->solvation_count}, {"GBSA_PARTS", plan->gbsa_parts},
                    {"SHARED_FORCE", plan->shared_force}, {"PAIR_TYPES", plan->pair_type_count},
                    {"PAIR_COEFFICIENTS_AT", plan->pair_coefficients_at});
    hx_source_print_shared_table(plan, out);
}

static void print_groups(const hx_plan *plan, FILE *out) {
    fprintf(out, "#define HX_SHAKE_ARMS %d\n", plan->shake_arms);
    PRINT_CONSTANTS("int", out, {"SHAKE_THREADS", plan->shake_threads}, {"WATER_THREADS", plan->water_threads},
                    {"LONE_THREADS", plan->lone_threads}, {"RESIDENT_THREADS", plan->resident_threads},
                    {"SHAKE_ATOMS_AT", plan->shake_atoms_at}, {"SHAKE_LENGTHS_AT", plan->shake_lengths_at},
                    {"WATER_ATOMS_AT", plan->water_atoms_at}, {"WATER_SHAPES_AT", plan->water_shapes_at},
                    {"LONE_ATOMS_AT", plan->lone_atoms_at});
    PRINT_CONSTANTS("int", out, {"BUNDLES", plan->bundle_count}, {"BUNDLE_DEPTH", plan->bundle_depth},
                    {"EDGE_DEPTH", plan->edge_depth}, {"MOST_EDGES_OF_AN_ATOM", plan->most_edges_of_an_atom},
                    {"BUNDLED_ATOMS", plan->bundled_atom_count}, {"EDGES", plan->edge_count},
                    {"BUNDLE_STARTS_AT", plan->bundle_starts_at}, {"BUNDLED_ATOMS_AT", plan->bundled_atoms_at},
                    {"EDGES_AT", plan->edges_at}, {"EDGE_LENGTHS_AT", plan->edge_lengths_at},
                    {"ATOM_EDGE_STARTS_AT", plan->atom_edge_starts_at}, {"ATOM_EDGES_AT", plan->atom_edges_at});
}

static void print_search(const hx_plan *plan, FILE *out) {
    PRINT_CONSTANTS("int", out, {"SORT_COLUMNS_X", plan->sort_columns[0]}, {"SORT_COLUMNS_Y", plan->sort_columns[1]},
                    {"SORT_LAYERS", plan->sort_layers}, {"PAIR_PARTS", plan->pair_parts},
                    {"PAIR_WARPS", plan->pair_warps}, {"PAIR_BLOCKS", plan->pair_blocks},
                    {"LIST_ENTRIES", plan->list_entries}, {"LIST_MASKS", plan->list_masks},
                    {"NEAR_CLUSTERS", plan->near_clusters}, {"EXCLUSION_STARTS", plan->exclusion_starts_at},
                    {"EXCLUSION_ITEMS", plan->exclusion_items_at});
    print_number("real", "LIST_SKIN", plan->list_skin, out);
}

static void print_axes(const char *name, const int32_t sizes[3], FILE *out) {
    fprintf(out, "[[maybe_unused]] constexpr int %1$s_X = %2$d, %1$s_Y = %3$d, %1$s_Z = %4$d;\n", name,
            hx_most(sizes[0], 1), hx_most(sizes[1], 1), hx_most(sizes[2], 1));
}

/* A replica has room for the tiles of either grid. */
static void print_pme(const hx_plan *plan, bool is_prolate, FILE *out) {
    const hx_pme_grid *own = &plan->grid, *prolate = &plan->prolate_grid, *used = is_prolate ? prolate : own;
    PRINT_CONSTANTS("int", out, {"MESH_THREADS", plan->mesh_threads}, {"MESH_TILE_CAPACITY", used->tile_capacity},
                    {"MOST_TILES", hx_most(hx_pme_tile_count(own), hx_pme_tile_count(prolate))},
                    {"MOST_TILE_SLOTS", hx_most(hx_pme_tile_count(own) * own->tile_capacity,
                                                hx_pme_tile_count(prolate) * prolate->tile_capacity)});
    print_axes("MESH", used->points, out);
    print_axes("MESH_TILE", used->tile, out);
    print_axes("MESH_TILES", used->tiles, out);
    PRINT_CONSTANTS("bool", out, {"PROLATE", is_prolate});
    fprintf(out, "#define HAS_PROLATE %d\n", plan->prolate != NULL);
    if (!plan->prolate)
        return;
    print_axes("PROLATE_MESH", prolate->points, out);
    print_number("real", "PROLATE_SPACING", plan->prolate->spacing, out);
    print_number("real", "LEAST_COULOMB_CUTOFF", plan->least_coulomb_cutoff, out);
    hx_prolate_print_for_atoms(plan->prolate, out);
}

static void print_nonbonded(const hx_plan *plan, FILE *out) {
    const hx_nonbonded_force *force = plan->nonbonded;
    const bool has_cutoff = force && force->method != HX_NO_CUTOFF;
    const bool switched = has_cutoff && force->switch_distance >= 0;
    PRINT_CONSTANTS("bool", out, {"HAS_CUTOFF", has_cutoff}, {"SWITCHED", switched});
    print_number("real", "CUTOFF", has_cutoff ? force->cutoff : 1e15, out);
    print_number("real", "SWITCH_DISTANCE", switched ? force->switch_distance : 0, out);
    print_number("real", "EWALD_ALPHA", plan->pme ? force->ewald_alpha : 0, out);
}

hx_module_id hx_source_module_of(const hx_plan *plan, hx_file_id file) {
#define MODULE_IF_NEEDED(name, module, needed) (needed) ? HX_MODULE_##module : HX_MODULES,
    return (const hx_module_id[]){HX_KERNEL_FILES(MODULE_IF_NEEDED)}[file];
}

static bool is_needed(const hx_plan *plan, hx_module_id module) {
    if (module == HX_MODULE_PROLATE)
        return plan->prolate;
    for (hx_file_id file = 0; file < HX_FILES; file++)
        if (hx_source_module_of(plan, file) == module)
            return true;
    return false;
}

static void print_module(const hx_plan *plan, const void *argument, FILE *out) {
    const hx_module_id module = *(const hx_module_id *)argument;
#define FILE_NAME(name, module, needed) #name,
    static const char *const names[] = {HX_KERNEL_FILES(FILE_NAME)};
    if (module == HX_MODULE_PAIRS || module == HX_MODULE_TERMS || module == HX_MODULE_PROLATE)
        hx_screening_print(plan->nonbonded, plan->precision, out);
    if (module == HX_MODULE_TERMS || (module == HX_MODULE_PAIRS && plan->resident))
        hx_source_print_formulas(plan, out);
    else if (module == HX_MODULE_PAIRS || module == HX_MODULE_PROLATE)
        hx_source_print_shared_pair(plan, out);
    for (hx_file_id file = 0; file < HX_FILES; file++)
        if (hx_source_module_of(plan, file) == module)
            fprintf(out, "#include \"%s.cu\"\n", names[file]);
    if (module == HX_MODULE_PROLATE)
        fprintf(out, "#include \"pairs.cu\"\n#include \"place.cu\"\n#include \"pme.cu\"\n");
}

const char *hx_module_name(hx_module_id module) {
    static const char *const names[HX_MODULES] = {"pairs", "terms", "motion", "space", "prolate"};
    return names[module];
}

static hx_status print_source(const hx_plan *plan, bool is_prolate,
                              void (*print)(const hx_plan *, const void *argument, FILE *), const void *argument,
                              char **source, hx_error *error) {
    size_t size = 0;
    FILE *out = open_memstream(source, &size);
    if (!out)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for the kernels' source");
    if (plan->precision == HX_PRECISION_MIXED)
        fprintf(out, "#define HX_SINGLE\n");
    if (is_prolate)
        fprintf(out, "#define HX_PROLATE\n");
    fprintf(out, "#include \"physics/pair.h\"\n");
    print_system(plan, out);
    print_barostat(plan, out);
    print_extras(plan, out);
    print_groups(plan, out);
    print_search(plan, out);
    print_pme(plan, is_prolate, out);
    print_nonbonded(plan, out);
    print(plan, argument, out);
    const bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return HX_OK;
    free(*source);
    *source = NULL;
    return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for the kernels' source");
}

hx_status hx_source_print(const hx_plan *plan, hx_module_id module, char **source, hx_error *error) {
    *source = NULL;
    if (!is_needed(plan, module))
        return HX_OK;
    return print_source(plan, module == HX_MODULE_PROLATE, print_module, &module, source, error);
}

hx_status hx_source_print_with(const hx_plan *plan, void (*print)(const hx_plan *, const void *argument, FILE *),
                               const void *argument, char **source, hx_error *error) {
    return print_source(plan, false, print, argument, source, error);
}

const char *const *hx_source_options(const hx_plan *plan) {
    /* NVRTC takes a generic lambda for host code unless it is told. The rest keep floats within 2 ulp, and each saves
     * the slow path that denormals or exact rounding would need. */
    static const char *const mixed[] = {"-default-device", "--ftz=true", "--prec-div=false", "--prec-sqrt=false", NULL};
    static const char *const exact[] = {"-default-device", NULL};
    return plan->precision == HX_PRECISION_MIXED ? mixed : exact;
}
