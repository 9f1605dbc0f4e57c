#include "engine/cuda/codegen/source.h"

#include "engine/cuda/codegen/constants.h"
#include "engine/cuda/codegen/formulas.h"
#include "engine/cuda/forces/force.h"
#include "engine/cuda/forces/pme/grid_layout.h"
#include "engine/cuda/forces/pme/screening.h"

#include <math.h>
#include <stdlib.h>

static void print_system(const hx_layout *layout, FILE *out) {
    const hx_system *system = layout->system;

    int32_t moving = 0;
    double mass = 0;
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        moving += system->masses[atom] > 0;
        mass += system->masses[atom];
    }
    HX_PRINT_CONSTANTS("bool", out, {"PERIODIC", system->periodic}, {"SORTED", layout->sorted},
                       {"WRAPPED", layout->wrapped}, {"CLUSTER_PAIRS", layout->cluster_pairs}, {"PME", layout->pme},
                       {"CHARGED", layout->charged}, {"HAS_LENNARD_JONES", layout->has_lennard_jones});
    HX_PRINT_CONSTANTS(
        "int", out, {"ATOMS", system->atom_count}, {"MOVING_ATOMS", moving}, {"FORCES", system->force_count},
        {"GLOBALS", system->global_count}, {"NONBONDED_FORCE", system->nonbonded_index},
        {"MOMENTUM_FREQUENCY", system->centre_of_mass_frequency}, {"MOLECULES", system->molecules.count},
        {"LARGE_MOLECULES", layout->large_molecule_count}, {"MOLECULE_STARTS_AT", layout->molecule_starts_at},
        {"MOLECULE_ATOMS_AT", layout->molecule_atoms_at}, {"ALCHEMICAL_ATOMS", layout->alchemical_count},
        {"CHARGE_BASES", layout->charge_basis_count}, {"STATE_PARAMETERS", layout->state_parameter_count},
        {"TABLES_AT", layout->tables_at}, {"TERM_PACKS", layout->pack_count},
        {"TERM_WINDOWS_AT", layout->term_windows_at}, {"GROUP_PAIR_WARPS", layout->group_pair_warps});
    hx_print_number("real", "INVERSE_TOTAL_MASS", mass > 0 ? 1 / mass : 0, out);
}

static void print_barostat(const hx_layout *layout, FILE *out) {
    const hx_barostat *barostat = &layout->system->barostat;
    const int axes = barostat->scales[0] | barostat->scales[1] << 1 | barostat->scales[2] << 2;
    HX_PRINT_CONSTANTS("int", out, {"BAROSTAT_FREQUENCY", layout->barostat_frequency},
                       {"BAROSTAT_AXES", barostat->kind == HX_BAROSTAT_ISOTROPIC ? 0 : axes});
    HX_PRINT_CONSTANTS("bool", out, {"BAROSTAT_COUPLES_XY", barostat->couples_xy},
                       {"BAROSTAT_KEEPS_VOLUME", barostat->keeps_volume});
    hx_print_number("double", "PRESSURE_OFFSET_X", barostat->pressure_offsets[0], out);
    hx_print_number("double", "PRESSURE_OFFSET_Y", barostat->pressure_offsets[1], out);
    hx_print_number("double", "PRESSURE_OFFSET_Z", barostat->pressure_offsets[2], out);
    hx_print_number("double", "SURFACE_TENSION", barostat->surface_tension, out);
    hx_print_number("double", "NARROWEST_BOX", 2 * layout->system->periodic_cutoff, out);
}

static void print_sites_and_shared_force(const hx_layout *layout, FILE *out) {
    HX_PRINT_CONSTANTS("int", out, {"SITES", layout->system->site_count}, {"SITE_PARENTS", layout->site_parents},
                       {"SITE_INTEGERS_AT", layout->site_integers_at}, {"SITE_REALS_AT", layout->site_reals_at},
                       {"SHARED_FORCE", layout->shared_force}, {"PAIR_TYPES", layout->pair_type_count},
                       {"PAIR_COEFFICIENTS_AT", layout->pair_coefficients_at});
    hx_source_print_shared_table(layout, out);
}

static void print_groups(const hx_layout *layout, FILE *out) {
    fprintf(out, "#define HX_SHAKE_ARMS %d\n", layout->shake_arms);
    HX_PRINT_CONSTANTS("int", out, {"SHAKE_THREADS", layout->shake_threads}, {"WATER_THREADS", layout->water_threads},
                       {"LONE_THREADS", layout->lone_threads}, {"RESIDENT_THREADS", layout->resident_threads},
                       {"SHAKE_ATOMS_AT", layout->shake_atoms_at}, {"SHAKE_LENGTHS_AT", layout->shake_lengths_at},
                       {"WATER_ATOMS_AT", layout->water_atoms_at}, {"WATER_SHAPES_AT", layout->water_shapes_at},
                       {"LONE_ATOMS_AT", layout->lone_atoms_at});
    HX_PRINT_CONSTANTS("int", out, {"CONSTRAINT_BLOCKS", layout->constraint_block_count},
                       {"CONSTRAINT_BLOCK_DEPTH", layout->constraint_block_depth}, {"EDGE_DEPTH", layout->edge_depth},
                       {"MOST_EDGES_OF_AN_ATOM", layout->most_edges_of_an_atom},
                       {"NETWORK_ATOMS", layout->network_atom_count}, {"EDGES", layout->edge_count},
                       {"CONSTRAINT_BLOCK_STARTS_AT", layout->constraint_block_starts_at},
                       {"NETWORK_ATOMS_AT", layout->network_atoms_at}, {"EDGES_AT", layout->edges_at},
                       {"EDGE_LENGTHS_AT", layout->edge_lengths_at},
                       {"ATOM_EDGE_STARTS_AT", layout->atom_edge_starts_at}, {"ATOM_EDGES_AT", layout->atom_edges_at});
}

static void print_search(const hx_layout *layout, FILE *out) {
    HX_PRINT_CONSTANTS(
        "int", out, {"SORT_COLUMNS_X", layout->sort_columns[0]}, {"SORT_COLUMNS_Y", layout->sort_columns[1]},
        {"SORT_LAYERS", layout->sort_layers}, {"PAIR_PARTS", layout->pair_parts}, {"PAIR_WARPS", layout->pair_warps},
        {"PAIR_BLOCKS", layout->pair_blocks}, {"LIST_ENTRIES", layout->list_entries},
        {"LIST_MASKS", layout->list_masks}, {"NEAR_CLUSTERS", layout->near_clusters},
        {"EXCLUSION_STARTS", layout->exclusion_starts_at}, {"EXCLUSION_ITEMS", layout->exclusion_items_at});
    hx_print_number("real", "LIST_SKIN", layout->list_skin, out);
}

static void print_force_kinds(const hx_layout *layout, FILE *out) {
    for (int entry = 0; entry < hx_force_table_size; entry++)
        if (hx_force_table[entry].ops->print_constants)
            hx_force_table[entry].ops->print_constants(layout, layout->of_kind[entry], out);
    fputs("#define HX_KINDS_SCRATCH ", out);
    for (int entry = 0; entry < hx_force_table_size; entry++)
        if (hx_force_table[entry].ops->replica_scratch)
            fputs(hx_force_table[entry].ops->replica_scratch, out);
    fputs("\n", out);
}

hx_module_id hx_source_module_of(const hx_layout *layout, hx_file_id file) {
#define MODULE_IF_NEEDED(folder, name, module, needed) (needed) ? HX_MODULE_##module : HX_MODULES,
    return (const hx_module_id[]){HX_KERNEL_FILES(MODULE_IF_NEEDED)}[file];
}

static bool is_needed(const hx_layout *layout, hx_module_id module) {
    if (module == HX_MODULE_PROLATE)
        return layout->prolate;
    for (hx_file_id file = 0; file < HX_FILES; file++)
        if (hx_source_module_of(layout, file) == module)
            return true;
    for (int entry = 0; entry < hx_force_table_size && module == HX_MODULE_SPACE; entry++)
        if (hx_force_kernels_of(layout, entry))
            return true;
    return false;
}

static void print_module(const hx_layout *layout, const void *argument, FILE *out) {
    const hx_module_id module = *(const hx_module_id *)argument;
#define FILE_NAME(folder, name, module, needed) #folder "/" #name,
    static const char *const names[] = {HX_KERNEL_FILES(FILE_NAME)};
    if (module != HX_MODULE_MOTION)
        hx_screening_print(layout->nonbonded, layout->precision, out);
    if (module == HX_MODULE_TERMS || (module == HX_MODULE_PAIRS && layout->resident))
        hx_source_print_formulas(layout, out);
    else if (module == HX_MODULE_PAIRS || module == HX_MODULE_PROLATE)
        hx_source_print_shared_pair(layout, out);
    for (hx_file_id file = 0; file < HX_FILES; file++)
        if (hx_source_module_of(layout, file) == module)
            fprintf(out, "#include \"%s.cu\"\n", names[file]);
    for (int entry = 0; entry < hx_force_table_size && module == HX_MODULE_SPACE; entry++) {
        const hx_force_kernels *kernels = hx_force_kernels_of(layout, entry);
        if (kernels && hx_force_table[entry].ops->print_formulas)
            hx_force_table[entry].ops->print_formulas(layout, layout->of_kind[entry], out);
        if (kernels)
            fprintf(out, "#include \"%s\"\n", kernels->file);
    }
    if (module == HX_MODULE_PROLATE)
        fprintf(out, "#include \"nonbonded/pairs.cu\"\n#include \"nonbonded/sorted_positions.cu\"\n#include "
                     "\"pme/spread_gather.cu\"\n");
}

const char *hx_module_name(hx_module_id module) {
    static const char *const names[HX_MODULES] = {"pairs", "terms", "motion", "space", "prolate"};
    return names[module];
}

static hx_status print_source(const hx_layout *layout, bool is_prolate,
                              void (*print)(const hx_layout *, const void *argument, FILE *), const void *argument,
                              char **source, hx_error *error) {
    size_t size = 0;
    FILE *out = open_memstream(source, &size);
    if (!out)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for the kernels' source");
    if (layout->precision == HX_PRECISION_MIXED)
        fprintf(out, "#define HX_SINGLE\n");
    if (is_prolate)
        fprintf(out, "#define HX_PROLATE\n");
    fprintf(out, "#include \"physics/pair.h\"\n");
    print_system(layout, out);
    print_barostat(layout, out);
    print_sites_and_shared_force(layout, out);
    print_groups(layout, out);
    print_search(layout, out);
    hx_pme_print(layout, is_prolate, out);
    print_force_kinds(layout, out);
    print(layout, argument, out);
    const bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return HX_OK;
    free(*source);
    *source = NULL;
    return hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for the kernels' source");
}

hx_status hx_source_print(const hx_layout *layout, hx_module_id module, char **source, hx_error *error) {
    *source = NULL;
    if (!is_needed(layout, module))
        return HX_OK;
    return print_source(layout, module == HX_MODULE_PROLATE, print_module, &module, source, error);
}

hx_status hx_source_print_with(const hx_layout *layout, void (*print)(const hx_layout *, const void *argument, FILE *),
                               const void *argument, char **source, hx_error *error) {
    return print_source(layout, false, print, argument, source, error);
}

const char *const *hx_source_options(const hx_layout *layout) {
    /* NVRTC takes a generic lambda for host code unless it is told. The rest keep floats within 2 ulp, and each saves
     * the slow path that denormals or exact rounding would need. */
    static const char *const mixed[] = {"-default-device", "--ftz=true", "--prec-div=false", "--prec-sqrt=false", NULL};
    static const char *const exact[] = {"-default-device", NULL};
    return layout->precision == HX_PRECISION_MIXED ? mixed : exact;
}
