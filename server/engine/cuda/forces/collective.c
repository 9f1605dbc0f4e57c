/* CustomCVForce (kernels/forces/collective.cu). The centroids of its variables are laid out by centroids.c. */
#include "model/forces/collective.h"
#include "engine/cuda/codegen/constants.h"
#include "engine/cuda/codegen/formulas.h"
#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/force.h"
#include "engine/cuda/forces/structure.h"

enum { FORCES, ENERGIES };

typedef struct {
    hx_structure_record structure;
    size_t atoms_at, parameters_at; /* of terms */
} variable_tables;

typedef struct {
    int count;
    int *indices;               /* in the System */
    variable_tables **of_force; /* by variable */
} collective_tables;

/* ---- The layout ---- */

static variable_tables lay_out_terms(hx_build *build, hx_layout *layout, const hx_term_force *terms) {
    const size_t count = terms->count, atoms_at = hx_layout_add_integers(build, layout, count * terms->arity, 0);
    const size_t parameters_at = hx_layout_add_reals(build, layout, count * terms->parameter_count);
    for (size_t term = 0; term < count; term++) {
        for (int k = 0; k < terms->arity; k++)
            layout->integers[atoms_at + k * count + term] = terms->atoms[term * terms->arity + k];
        for (int k = 0; k < terms->parameter_count; k++)
            layout->reals[parameters_at + k * count + term] = terms->parameters[term * terms->parameter_count + k];
    }
    return (variable_tables){.atoms_at = atoms_at, .parameters_at = parameters_at};
}

static variable_tables *lay_out_variables(hx_build *build, hx_layout *layout, int index) {
    const hx_collective_force *collective = layout->system->forces[index].collective;
    variable_tables *tables = HX_KEEP(build, collective->variable_count, variable_tables);
    for (int v = 0; v < collective->variable_count; v++) {
        const hx_force *force = &collective->variables[v].force;
        if (!collective->variables[v].is_read)
            continue;
        if (force->kind == HX_FORCE_STRUCTURE)
            tables[v].structure = hx_layout_structure(build, layout, force->structure, index);
        else
            tables[v] = lay_out_terms(build, layout, hx_variable_terms(force));
    }
    return tables;
}

static void *lay_out(hx_build *build, hx_layout *layout, hx_force_kind kind) {
    const hx_system *system = layout->system;
    collective_tables *all = HX_KEEP(build, 1, collective_tables);
    all->indices = HX_KEEP(build, system->force_count, int);
    all->of_force = HX_KEEP(build, system->force_count, variable_tables *);
    for (int f = 0; f < system->force_count; f++) {
        if (system->forces[f].kind == kind) {
            all->indices[all->count] = f;
            all->of_force[all->count++] = lay_out_variables(build, layout, f);
        }
    }
    return all;
}

/* ---- The source ---- */

static void print_structure(const hx_structure_record *record, FILE *out) {
    fprintf(out, "HX_FN hx_structure_record record(void) { return {%d, %d, %d, %d, %d}; }\n", record->force,
            record->measure, record->count, record->atoms_at, record->references_at);
}

static void print_terms(const hx_variable *variable, const variable_tables *tables, int32_t first_point, FILE *out) {
    const hx_term_force *terms = hx_variable_terms(&variable->force);
    HX_PRINT_CONSTANTS("static int", out, {"COUNT", terms->count}, {"ARITY", terms->arity},
                       {"PARAMETERS", terms->parameter_count}, {"ATOMS_AT", tables->atoms_at},
                       {"PARAMETERS_AT", tables->parameters_at}, {"FIRST_POINT", first_point});
    HX_PRINT_CONSTANTS("static bool", out, {"USES_BOX", terms->periodic}, {"VARIES", variable->varies});
    hx_source_print_evaluate(terms, out);
}

static void print_variables(const hx_layout *layout, int index, const variable_tables *tables, FILE *out) {
    const hx_collective_force *collective = layout->system->forces[index].collective;
    int32_t next_centroid = layout->first_points[index];
    for (int v = 0; v < collective->variable_count; v++) {
        const hx_variable *variable = &collective->variables[v];
        const bool has_centroids = variable->force.kind == HX_FORCE_CENTROIDS;
        if (!variable->is_read)
            continue;
        fprintf(out, "struct variable_%d {\nstatic constexpr int INDEX = %d;\n", v, v);
        if (variable->force.kind == HX_FORCE_STRUCTURE)
            print_structure(&tables[v].structure, out);
        else
            print_terms(variable, &tables[v], has_centroids ? next_centroid : 0, out);
        fputs("};\n", out);
        next_centroid += has_centroids ? variable->force.centroids.groups.count : 0;
    }
    fputs("using variables = variable_list<", out);
    for (int v = 0, listed = 0; v < collective->variable_count; v++)
        if (collective->variables[v].is_read)
            fprintf(out, "%s%s_variable<variable_%d>", listed++ > 0 ? ", " : "",
                    collective->variables[v].force.kind == HX_FORCE_STRUCTURE ? "structure" : "term", v);
    fputs(">;\n", out);
}

static void print_formulas(const hx_layout *layout, const void *tables, FILE *out) {
    const collective_tables *all = tables;
    int most_variables = 1;
    for (int i = 0; i < all->count; i++)
        most_variables = hx_most(most_variables, layout->system->forces[all->indices[i]].collective->variable_count);
    HX_PRINT_CONSTANTS("int", out, {"MOST_VARIABLES", most_variables});
    fputs("#include \"forces/collective.cuh\"\n", out);
    for (int i = 0; i < all->count; i++) {
        fprintf(out, "struct collective_%d {\nstatic constexpr int FORCE = %d;\n", i, all->indices[i]);
        print_variables(layout, all->indices[i], all->of_force[i], out);
        fputs("HX_FN real formula(const real *measure, const real *global, const real *tables, real *derivative) {\n"
              "real energy;\n",
              out);
        hx_formula_print(layout->system->forces[all->indices[i]].collective->formula, out);
        fputs("return energy;\n}\n};\n", out);
    }
    fputs("using collective_force_list = collective_list<", out);
    for (int i = 0; i < all->count; i++)
        fprintf(out, "%scollective_%d", i > 0 ? ", " : "", i);
    fputs(">;\n", out);
}

static int count_of(const void *tables) {
    return ((const collective_tables *)tables)->count;
}

static const hx_force_kernels *choose_kernels(const hx_layout *layout, const void *tables) {
    static const hx_force_kernels kernels = {"forces/collective.cu",
                                             {[FORCES] = "collective_forces", [ENERGIES] = "collective_energies"}};
    (void)layout;
    return count_of(tables) > 0 ? &kernels : NULL;
}

/* ---- The launches ---- */

static bool needs_branch(const hx_force_call *call) {
    return count_of(call->tables) > 0;
}

/* The energy matrix takes all of its energy state by state, and none with the common part. */
static hx_status sum(const hx_force_call *call, hx_error *error) {
    if (call->wanted == HX_WANT_FORCES)
        HX_LAUNCH_OWN(call, FORCES, .blocks = count_of(call->tables));
    else if (!call->of_charge_basis)
        HX_LAUNCH_OWN(call, ENERGIES, .blocks = count_of(call->tables), .arguments = {(void *)call->states});
    return HX_OK;
}

const hx_force_ops hx_collective_ops = {
    .lay_out = lay_out,
    .print_formulas = print_formulas,
    .kernels = choose_kernels,
    .branch = HX_BRANCH_TERMS,
    .needs_branch = needs_branch,
    .launches = {[HX_STAGE_SUM] = sum},
    .takes_states = true,
};
