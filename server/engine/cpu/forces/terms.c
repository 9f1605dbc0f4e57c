/* Bonded forces of every kind, between atoms or between centroids. */
#include "engine/cpu/forces/force_kinds.h"
#include "engine/cpu/forces/formula_batch.h"

typedef real3 measure_gradients[4];

typedef struct {
    const hx_term_force *force;
    hx_formula_batch batch;
    measure_gradients *gradients; /* [item][measure] */
} hx_cpu_terms;

static const int measure_arities[] = {
    [HX_MEASURE_DISTANCE] = 2, [HX_MEASURE_ANGLE] = 3, [HX_MEASURE_DIHEDRAL] = 4, [HX_MEASURE_X] = 1,
    [HX_MEASURE_Y] = 1,        [HX_MEASURE_Z] = 1,     [HX_MEASURE_BOX] = 0,
};

static hx_cpu_terms *create_term_evaluator(hx_build *build, const hx_system *system, const hx_term_force *force) {
    hx_cpu_terms *terms = HX_KEEP(build, 1, hx_cpu_terms);
    terms->force = force;
    terms->batch = hx_formula_batch_create(build, system, force->formula, force->measure_count, &force->table, 1);
    terms->gradients = HX_KEEP(build, (size_t)HX_FORMULA_BATCH * force->measure_count, measure_gradients);
    return terms;
}

static void *create_terms(hx_build *build, const hx_system *system, const hx_force *force) {
    return create_term_evaluator(build, system, &force->terms);
}

static double take_measure(const hx_pass *pass, const hx_measure *measure, const int32_t *atoms, bool periodic,
                           real3 gradients[4]) {
    const int *slots = measure->slots;
    real3 bonds[3] = {{0, 0, 0}};
    for (int k = 1; k < measure_arities[measure->kind]; k++)
        bonds[k - 1] = hx_pass_displacement(pass, atoms[slots[k]], atoms[slots[k - 1]], periodic);
    switch (measure->kind) {
    case HX_MEASURE_DISTANCE:
        return hx_distance(bonds[0], gradients);
    case HX_MEASURE_ANGLE:
        return hx_angle(bonds[0], bonds[1], gradients);
    case HX_MEASURE_DIHEDRAL:
        return hx_dihedral(bonds[0], bonds[1], bonds[2], gradients);
    case HX_MEASURE_BOX:
        return pass->box->vectors[slots[0]][slots[1]];
    default:
        gradients[0] =
            hx_real3(measure->kind == HX_MEASURE_X, measure->kind == HX_MEASURE_Y, measure->kind == HX_MEASURE_Z);
        return hx_dot(gradients[0], pass->positions[atoms[slots[0]]]);
    }
}

static void load_term(hx_cpu_terms *terms, const hx_pass *pass, size_t term, int item) {
    const hx_term_force *force = terms->force;
    const int32_t *atoms = force->atoms + term * force->arity;
    measure_gradients *gradients = terms->gradients + (size_t)item * force->measure_count;
    for (int m = 0; m < force->measure_count; m++)
        terms->batch.measures[m][item] = take_measure(pass, &force->measures[m], atoms, force->periodic, gradients[m]);
    terms->batch.rows[0][item] = (int32_t)term;
}

static void apply_term(const hx_cpu_terms *terms, real3 *forces, size_t term, int item) {
    const hx_term_force *force = terms->force;
    const int32_t *atoms = force->atoms + term * force->arity;
    measure_gradients *gradients = terms->gradients + (size_t)item * force->measure_count;
    for (int m = 0; m < force->measure_count; m++) {
        const hx_measure *measure = &force->measures[m];
        for (int k = 0; k < measure_arities[measure->kind]; k++) {
            real3 *sum = &forces[atoms[measure->slots[k]]];
            *sum = hx_add_scaled(*sum, gradients[m][k], -terms->batch.derivatives[m][item]);
        }
    }
}

static void add_terms(void *evaluator, const hx_pass *pass) {
    hx_cpu_terms *terms = evaluator;
    hx_formula_batch *batch = &terms->batch;
    for (int32_t first = 0; first < terms->force->count; first += batch->count) {
        const int32_t left = terms->force->count - first;
        batch->count = left < HX_FORMULA_BATCH ? left : HX_FORMULA_BATCH;
        for (int item = 0; item < batch->count; item++)
            load_term(terms, pass, (size_t)first + item, item);
        hx_formula_batch_evaluate(batch, pass);
        for (int item = 0; pass->forces && item < batch->count; item++)
            apply_term(terms, pass->forces, (size_t)first + item, item);
    }
}

typedef struct {
    const hx_centroid_force *force;
    hx_cpu_terms *terms;
    real3 *centres;
    real3 *forces; /* on the centres */
} hx_cpu_centroids;

static void *create_centroids(hx_build *build, const hx_system *system, const hx_force *any) {
    const hx_centroid_force *force = &any->centroids;
    hx_cpu_centroids *centroids = HX_KEEP(build, 1, hx_cpu_centroids);
    centroids->force = force;
    centroids->terms = create_term_evaluator(build, system, &force->terms);
    centroids->centres = HX_KEEP(build, force->groups.count, real3);
    centroids->forces = HX_KEEP(build, force->groups.count, real3);
    return centroids;
}

static void add_centroids(void *evaluator, const hx_pass *pass) {
    hx_cpu_centroids *centroids = evaluator;
    const hx_lists *groups = &centroids->force->groups;
    const double *weights = centroids->force->weights;
    for (int32_t g = 0; g < groups->count; g++) {
        centroids->centres[g] = centroids->forces[g] = hx_real3(0, 0, 0);
        for (int32_t item = groups->starts[g]; item < groups->starts[g + 1]; item++)
            centroids->centres[g] =
                hx_add_scaled(centroids->centres[g], pass->positions[groups->items[item]], weights[item]);
    }
    hx_pass of_centres = *pass;
    of_centres.positions = centroids->centres;
    of_centres.forces = pass->forces ? centroids->forces : NULL;
    add_terms(centroids->terms, &of_centres);
    for (int32_t g = 0; pass->forces && g < groups->count; g++) {
        for (int32_t item = groups->starts[g]; item < groups->starts[g + 1]; item++) {
            real3 *sum = &pass->forces[groups->items[item]];
            *sum = hx_add_scaled(*sum, centroids->forces[g], weights[item]);
        }
    }
}

const hx_cpu_force_ops hx_cpu_terms_ops = {create_terms, add_terms};

const hx_cpu_force_ops hx_cpu_centroids_ops = {create_centroids, add_centroids};
