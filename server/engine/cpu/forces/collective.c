/* CustomCVForce. Each variable goes through its own kind's evaluator: once for its value, and once for its forces. */
#include "model/forces/collective.h"
#include "engine/cpu/forces/force_kinds.h"

#include <string.h>

typedef struct {
    const hx_collective_force *force;
    int32_t atom_count;
    void *evaluators[HX_MAX_VARIABLES]; /* of the variables that are read */
    double values[HX_MAX_VARIABLES], derivatives[HX_MAX_VARIABLES];
    double *scratch;
    real3 *forces; /* of one variable */
} hx_cpu_collective;

static void *create_collective(hx_build *build, const hx_system *system, const hx_force *force) {
    hx_cpu_collective *collective = HX_KEEP(build, 1, hx_cpu_collective);
    collective->force = force->collective;
    collective->atom_count = system->atom_count;
    for (int v = 0; v < force->collective->variable_count; v++) {
        const hx_variable *variable = &force->collective->variables[v];
        if (variable->is_read)
            collective->evaluators[v] =
                hx_cpu_force_kinds[variable->force.kind]->create(build, system, &variable->force);
    }
    collective->scratch = HX_KEEP(build, hx_formula_scratch_size(force->collective->formula), double);
    collective->forces = HX_KEEP(build, system->atom_count, real3);
    return collective;
}

static double evaluate_variable(const hx_cpu_collective *collective, int v, const hx_pass *pass, int32_t state,
                                real3 *forces) {
    double value = 0;
    hx_pass own = hx_pass_begin(pass->positions, pass->box, pass->states + state, 1);
    own.energies = &value;
    own.forces = forces;
    hx_cpu_force_kinds[collective->force->variables[v].force.kind]->add(collective->evaluators[v], &own);
    return value;
}

static void push_variable(const hx_cpu_collective *collective, int v, const hx_pass *pass) {
    evaluate_variable(collective, v, pass, 0, memset(collective->forces, 0, collective->atom_count * sizeof(real3)));
    for (int32_t atom = 0; atom < collective->atom_count; atom++)
        pass->forces[atom] = hx_add_scaled(pass->forces[atom], collective->forces[atom], collective->derivatives[v]);
}

static void add_collective(void *evaluator, const hx_pass *pass) {
    hx_cpu_collective *collective = evaluator;
    const hx_collective_force *force = collective->force;
    for (int32_t s = 0; s < pass->state_count; s++) {
        for (int v = 0; v < force->variable_count; v++)
            if (force->variables[v].is_read && (s == 0 || force->variables[v].varies))
                collective->values[v] = evaluate_variable(collective, v, pass, s, NULL);
        const hx_formula_inputs inputs = {.measures = collective->values, .globals = pass->states[s]->globals};
        pass->energies[s] += hx_formula_evaluate(force->formula, &inputs, collective->derivatives, collective->scratch);
    }
    for (int v = 0; pass->forces && v < force->variable_count; v++)
        if (force->variables[v].is_read && collective->derivatives[v] != 0)
            push_variable(collective, v, pass);
}

const hx_cpu_force_ops hx_cpu_collective_ops = {create_collective, add_collective};
