#include "exercise.h"

#include "model/forces/collective.h"
#include "model/forces/structure.h"

#include <math.h>

bool accepted(hx_status status, const hx_error *error) {
    if (status == HX_OK)
        return true;
    REQUIRE(status == HX_BAD_INPUT || status == HX_UNSUPPORTED || status == HX_LIMIT_EXCEEDED ||
            status == HX_BOX_TOO_SMALL);
    REQUIRE(error->status == status && error->message[0]);
    return false;
}

static void check_indices(const int32_t *indices, size_t count, int32_t bound) {
    for (size_t i = 0; i < count; i++)
        REQUIRE(indices[i] >= 0 && indices[i] < bound);
}

static void check_lists(const hx_lists *lists, int32_t bound) {
    check_indices(lists->items, lists->starts[lists->count], bound);
}

static double *filled(size_t count) {
    double *values = malloc((count ? count : 1) * sizeof *values);
    REQUIRE(values);
    for (size_t i = 0; i < count; i++)
        values[i] = 0.4 * (double)i - 0.4;
    return values;
}

static void run_formula(const hx_system *system, const hx_formula *formula, int measure_count, int parameter_count) {
    double *measures = filled(measure_count), *parameters = filled(parameter_count),
           *derivatives = filled(measure_count);
    double *globals = filled(system->global_count), *scratch = filled(hx_formula_scratch_size(formula));
    hx_formula_evaluate(formula, &(hx_formula_inputs){measures, parameters, globals}, derivatives, scratch);
    char *code;
    size_t size;
    FILE *out = open_memstream(&code, &size);
    hx_formula_print(formula, out);
    REQUIRE(fclose(out) == 0 && size > 0);
    free(code);
    free(scratch);
    free(globals);
    free(derivatives);
    free(parameters);
    free(measures);
}

static void check_terms(const hx_system *system, const hx_term_force *terms, int32_t bound) {
    check_indices(terms->atoms, (size_t)terms->count * terms->arity, bound);
    for (int m = 0; m < terms->measure_count; m++)
        check_indices(terms->measures[m].slots, 4, terms->measures[m].kind == HX_MEASURE_BOX ? 3 : terms->arity);
    run_formula(system, terms->formula, terms->measure_count, terms->parameter_count);
}

static void check_force(const hx_system *system, const hx_force *force) {
    if (force->kind == HX_FORCE_STRUCTURE)
        check_indices(force->structure->atoms, force->structure->count, system->atom_count);
    if (force->kind == HX_FORCE_COLLECTIVE)
        run_formula(system, force->collective->formula, HX_MAX_VARIABLES, 0);
    if (force->kind == HX_FORCE_TERMS)
        check_terms(system, &force->terms, system->atom_count);
    if (force->kind == HX_FORCE_CENTROIDS) {
        check_terms(system, &force->centroids.terms, force->centroids.groups.count);
        check_lists(&force->centroids.groups, system->atom_count);
    }
    if (force->kind == HX_FORCE_NONBONDED)
        check_lists(&force->nonbonded.exclusions, system->atom_count);
    if (force->kind == HX_FORCE_PAIRS) {
        check_lists(&force->pairs.exclusions, system->atom_count);
        run_formula(system, force->pairs.formula, 1, 2 * force->pairs.parameter_count);
    }
}

static void check_constraints(const hx_constraints *constraints) {
    int32_t sorted = 3 * constraints->water_count + constraints->networks.starts[constraints->networks.count];
    for (int32_t i = 0; i < constraints->shake_cluster_count; i++)
        sorted += constraints->shake_clusters[i].arm_count;
    REQUIRE(sorted == constraints->count);
    check_lists(&constraints->networks, constraints->count);
}

void exercise_system(const char *xml, size_t size) {
    hx_system *system;
    hx_error error;
    if (!accepted(hx_system_parse(xml, size, &hx_default_model_limits, &system, &error), &error))
        return;
    REQUIRE(system->molecules.starts[system->molecules.count] == system->atom_count);
    check_constraints(&system->constraints);
    for (int32_t i = 0; i < system->site_count; i++)
        check_indices(system->sites[i].parents, system->sites[i].parent_count, system->atom_count);
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++) {
        check_force(system, force);
        for (int v = 0; force->kind == HX_FORCE_COLLECTIVE && v < force->collective->variable_count; v++)
            check_force(system, &force->collective->variables[v].force);
    }
    hx_ladder ladder;
    if (accepted(hx_ladder_create(system, &(hx_ladder_sources){.temperature = NAN, .pressure = NAN}, &ladder, &error),
                 &error))
        hx_ladder_close(&ladder);
    hx_system_free(system);
}
