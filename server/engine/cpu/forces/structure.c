/* OrientationRestraintForce, RMSDForce and RGForce. */
#include "model/forces/structure.h"
#include "engine/cpu/forces/force_kinds.h"

/* It needs no memory of its own. */
static void *create_structure(hx_build *build, const hx_system *system, const hx_force *force) {
    (void)build;
    (void)system;
    return (void *)force->structure;
}

static real3 position_of(const hx_structure_force *force, const hx_pass *pass, int32_t item) {
    return hx_pass_displacement(pass, force->atoms[item], force->atoms[0], false);
}

static hx_structure_fit fit_group(const hx_structure_force *force, const hx_pass *pass) {
    hx_structure_sums sums = {0};
    for (int32_t item = 0; item < force->count; item++)
        hx_structure_add(&sums, position_of(force, pass, item), force->references[item]);
    hx_structure_fit fit = hx_structure_fit_of(force->measure, &sums, force->count, force->stiffness);
    if (force->measure == HX_STRUCTURE_ORIENTATION)
        return fit;
    double squares = 0;
    for (int32_t item = 0; item < force->count; item++)
        squares += hx_norm2(hx_structure_misfit(&fit, position_of(force, pass, item), force->references[item]));
    hx_structure_finish(&fit, squares, force->count, force->radius);
    return fit;
}

static void add_structure(void *evaluator, const hx_pass *pass) {
    const hx_structure_force *force = evaluator;
    const hx_structure_fit fit = fit_group(force, pass);
    hx_pass_add_to_all(pass, fit.value);
    for (int32_t item = 0; pass->forces && item < force->count; item++) {
        const real3 reference = force->references[item];
        real3 *sum = &pass->forces[force->atoms[item]];
        *sum = hx_sub(*sum, force->measure == HX_STRUCTURE_ORIENTATION
                                ? hx_orientation_gradient(&fit, reference)
                                : hx_misfit_gradient(&fit, position_of(force, pass, item), reference));
    }
}

const hx_cpu_force_ops hx_cpu_structure_ops = {create_structure, add_structure};
