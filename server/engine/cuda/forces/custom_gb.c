/* CustomGBForce: its formulas, printed for kernels/forces/custom_gb.cu. */
#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/gb_passes.h"
#include "model/forces/gb_formulas.h"

/* ---- The layout ---- */

static void ask_for_sort(hx_layout *layout, const hx_force *force) {
    hx_gb_ask_for_sort(layout, force->custom_gb.method);
}

/* A walk over the pairs takes one list of exclusions, so a force whose energy has its own leaves NonbondedForce's pairs
 * alone. */
static void add_force(hx_build *build, hx_layout *layout, int index, hx_gb_tables *tables) {
    const hx_custom_gb_force *force = &layout->system->forces[index].custom_gb;
    const hx_gb_pass *passes = force->formulas->passes;
    const size_t atoms = layout->system->atom_count;
    hx_gb_force_layout made = hx_gb_lay_out(layout, index, force->method, force->cutoff,
                                            passes[HX_GB_ENERGY].has_pairs && !passes[HX_GB_ENERGY].has_exclusions);
    made.screens = passes[HX_GB_SCREENING].has_pairs;
    made.has_pair_energy = passes[HX_GB_ENERGY].has_pairs;
    made.chains = passes[HX_GB_CHAIN].has_pairs;
    made.reads_globals = hx_gb_reads_globals(force->formulas);
    made.record.near_squared = hx_gb_number_of(force->formulas->far_distance * force->formulas->far_distance);
    made.record.parameters_at =
        (int32_t)hx_layout_copy_reals(build, layout, force->parameters, atoms * force->parameter_count);
    made.record.exclusion_starts_at =
        (int32_t)hx_layout_copy_integers(build, layout, force->exclusions.starts, atoms + 1);
    made.record.exclusion_items_at =
        (int32_t)hx_layout_copy_integers(build, layout, force->exclusions.items, force->exclusions.starts[atoms]);
    for (hx_gb_pass_id id = 0; id < HX_GB_PASSES; id++)
        tables->most_terms =
            hx_most(tables->most_terms,
                    passes[id].term_count + (id == HX_GB_ENERGY && made.takes_nonbonded ? HX_GB_NONBONDED_TERMS : 0));
    tables->most_carried = hx_most(tables->most_carried, force->formulas->carried_count);
    tables->forces[tables->count++] = made;
}

static void *lay_out(hx_build *build, hx_layout *layout, hx_force_kind kind) {
    hx_gb_tables *tables = HX_KEEP(build, 1, hx_gb_tables);
    tables->forces = HX_KEEP(build, layout->system->force_count, hx_gb_force_layout);
    for (int f = 0; f < layout->system->force_count; f++)
        if (layout->system->forces[f].kind == kind)
            add_force(build, layout, f, tables);
    return tables;
}

/* ---- The source ---- */

static void print_constants(const hx_layout *layout, const void *tables, FILE *out) {
    hx_gb_print_constants(layout, tables, "CUSTOM_GB", ((const hx_gb_tables *)tables)->count > 0, out);
}

/* A round has 16 copies of a formula that is inlined, and a long one would take minutes to compile. */
static void print_formula(const char *name, const hx_formula *formula, FILE *out) {
    enum { LONGEST_INLINED = 200 }; /* about twice GBn2's longest */
    fprintf(out,
            "%s real %s(const real *measure, const real *parameter, const real *global, const real *tables, "
            "real *derivative) {\nreal energy;\n",
            hx_formula_scratch_size(formula) > LONGEST_INLINED ? "static __device__ __noinline__" : "HX_FN", name);
    hx_formula_print(formula, out);
    fputs("return energy;\n}\n", out);
}

static void print_force(const hx_custom_gb_force *force, const hx_gb_force_layout *laid_out, FILE *out) {
    static const char *const names[HX_GB_PASSES] = {"screening", "energy", "chain"};
    const hx_gb_formulas *formulas = force->formulas;
    fprintf(out, "struct custom_gb_%1$d {\nstatic constexpr int INDEX = %1$d, PARAMETERS = %2$d, CARRIED = %3$d;\n",
            laid_out->record.index, force->parameter_count, formulas->carried_count);
    fprintf(out, "static constexpr bool READS_POSITIONS = %d, TAKES_NONBONDED = %d;\n", hx_gb_reads_positions(formulas),
            laid_out->takes_nonbonded);
    for (hx_gb_pass_id id = 0; id < HX_GB_PASSES; id++) {
        const hx_gb_pass *pass = &formulas->passes[id];
        fprintf(out, "struct %s : with_quick_functions {\n", names[id]);
        fprintf(out, "static constexpr int TERMS = %d;\nstatic constexpr bool EXCLUDES = %d;\n", pass->term_count,
                pass->has_exclusions);
        print_formula("of_atom", pass->of_atom, out);
        print_formula("of_pair", pass->of_pair, out);
        print_formula("of_far_pair", pass->of_far_pair, out);
        fputs("};\n", out);
    }
    fputs("};\n", out);
}

static void print_formulas(const hx_layout *layout, const void *argument, FILE *out) {
    const hx_gb_tables *tables = argument;
    fputs("#include \"forces/custom_gb_formulas.cuh\"\n", out);
    for (const hx_gb_force_layout *force = tables->forces; force < tables->forces + tables->count; force++)
        print_force(&layout->system->forces[force->record.index].custom_gb, force, out);
    fputs("using custom_gb_forces = custom_gb_list<", out);
    for (int i = 0; i < tables->count; i++)
        fprintf(out, "%scustom_gb_%d", i > 0 ? ", " : "", tables->forces[i].record.index);
    fputs(">;\n", out);
}

static const hx_force_kernels *choose_kernels(const hx_layout *layout, const void *tables) {
    static const hx_force_kernels kernels = {"forces/custom_gb.cu", HX_GB_KERNEL_NAMES("custom_gb")};
    (void)layout;
    return ((const hx_gb_tables *)tables)->count > 0 ? &kernels : NULL;
}

const hx_force_ops hx_custom_gb_ops = {
    .ask_for_sort = ask_for_sort,
    .lay_out = lay_out,
    .print_constants = print_constants,
    .replica_scratch = HX_GB_SCRATCH("custom_gb", "CUSTOM_GB"),
    .kernels = choose_kernels,
    .print_formulas = print_formulas,
    .launches = {[HX_STAGE_SUM] = hx_gb_sum},
    .takes_states = true,
};
