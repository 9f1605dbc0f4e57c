#include "engine/cpu/integrators/constraints.h"

#include "physics/settle.h"
#include "physics/shake.h"

#include <string.h>

_Static_assert(HX_SHAKE_ARMS == HX_SHAKE_CLUSTER_ARMS, "the solver must hold the model's largest star");

struct hx_cpu_constraints {
    const hx_constraints *model;
    int32_t atom_count;
    hx_water_shape *waters;
    hx_shake_shape *shake_clusters;
    hx_networks *networks;
};

hx_cpu_constraints *hx_cpu_constraints_create(hx_build *build, const hx_system *system, const double *inverse_masses) {
    const hx_constraints *model = &system->constraints;
    hx_cpu_constraints *constraints = HX_KEEP(build, 1, hx_cpu_constraints);
    *constraints = (hx_cpu_constraints){model, system->atom_count, HX_KEEP(build, model->water_count, hx_water_shape),
                                        HX_KEEP(build, model->shake_cluster_count, hx_shake_shape),
                                        hx_networks_create(build, system, inverse_masses)};
    for (int32_t w = 0; w < model->water_count; w++) {
        const hx_rigid_water *water = &model->waters[w];
        constraints->waters[w] = hx_water_shape_make(system->masses[water->atoms[0]], system->masses[water->atoms[1]],
                                                     water->leg, water->base);
    }
    for (int32_t s = 0; s < model->shake_cluster_count; s++) {
        const hx_shake_cluster *shake_cluster = &model->shake_clusters[s];
        constraints->shake_clusters[s].inverse_masses[0] = inverse_masses[shake_cluster->centre];
        for (int k = 0; k < shake_cluster->arm_count; k++) {
            constraints->shake_clusters[s].inverse_masses[k + 1] = inverse_masses[shake_cluster->arms[k]];
            constraints->shake_clusters[s].lengths[k] = shake_cluster->lengths[k];
        }
    }
    return constraints;
}

/* A water or a SHAKE cluster, with a vector for each of its atoms. */
typedef struct {
    int32_t centre;
    const int32_t *arms;
    int arm_count;
    real3 offsets[HX_SHAKE_CLUSTER_ARMS];
    real3 vectors[HX_SHAKE_CLUSTER_ARMS + 1];
} group;

static inline group gather(int32_t centre, const int32_t *arms, int arm_count, const real3 *positions,
                           const real3 *vectors) {
    group loaded = {centre, arms, arm_count, .vectors = {vectors[centre]}};
    for (int k = 0; k < arm_count; k++) {
        loaded.offsets[k] = hx_sub(positions[arms[k]], positions[centre]);
        loaded.vectors[k + 1] = vectors[arms[k]];
    }
    return loaded;
}

static inline void scatter(const group *atoms, const real3 *results, real3 *vectors) {
    vectors[atoms->centre] = results[0];
    for (int k = 0; k < atoms->arm_count; k++)
        vectors[atoms->arms[k]] = results[k + 1];
}

static void blame(int32_t atom, int32_t *lowest) {
    if (*lowest < 0 || atom < *lowest)
        *lowest = atom;
}

static void blame_group(const group *atoms, int32_t *lowest) {
    blame(atoms->centre, lowest);
    for (int k = 0; k < atoms->arm_count; k++)
        blame(atoms->arms[k], lowest);
}

static void blame_network(const hx_constraints *model, int32_t index, int32_t *lowest) {
    for (int32_t item = model->networks.starts[index]; item < model->networks.starts[index + 1]; item++)
        for (int end = 0; end < 2; end++)
            blame(model->all[model->networks.items[item]].atoms[end], lowest);
}

int32_t hx_cpu_constrain_moves(hx_cpu_constraints *constraints, const real3 *positions, const real3 *moves,
                               double tolerance, real3 *corrections) {
    const hx_constraints *model = constraints->model;
    int32_t lowest = -1;
    real3 results[HX_SHAKE_CLUSTER_ARMS + 1];
    memset(corrections, 0, (size_t)constraints->atom_count * sizeof *corrections);
    for (int32_t w = 0; w < model->water_count; w++) {
        const group water = gather(model->waters[w].atoms[0], model->waters[w].atoms + 1, 2, positions, moves);
        if (!hx_settle_moves(&constraints->waters[w], water.offsets, water.vectors, results))
            blame_group(&water, &lowest);
        scatter(&water, results, corrections);
    }
    for (int32_t s = 0; s < model->shake_cluster_count; s++) {
        const group shake_cluster = gather(model->shake_clusters[s].centre, model->shake_clusters[s].arms,
                                           model->shake_clusters[s].arm_count, positions, moves);
        if (!hx_shake_moves(&constraints->shake_clusters[s], shake_cluster.offsets, shake_cluster.vectors, tolerance,
                            results))
            blame_group(&shake_cluster, &lowest);
        scatter(&shake_cluster, results, corrections);
    }
    for (int32_t n = 0; n < model->networks.count; n++)
        if (!hx_network_moves(constraints->networks, n, positions, moves, tolerance, corrections))
            blame_network(model, n, &lowest);
    return lowest;
}

void hx_cpu_constrain_velocities(hx_cpu_constraints *constraints, const real3 *positions, double tolerance,
                                 real3 *velocities) {
    const hx_constraints *model = constraints->model;
    for (int32_t w = 0; w < model->water_count; w++) {
        group water = gather(model->waters[w].atoms[0], model->waters[w].atoms + 1, 2, positions, velocities);
        hx_settle_velocities(&constraints->waters[w], water.offsets, water.vectors);
        scatter(&water, water.vectors, velocities);
    }
    for (int32_t s = 0; s < model->shake_cluster_count; s++) {
        group shake_cluster = gather(model->shake_clusters[s].centre, model->shake_clusters[s].arms,
                                     model->shake_clusters[s].arm_count, positions, velocities);
        hx_shake_velocities(&constraints->shake_clusters[s], shake_cluster.offsets, shake_cluster.vectors);
        scatter(&shake_cluster, shake_cluster.vectors, velocities);
    }
    for (int32_t n = 0; n < model->networks.count; n++)
        hx_network_velocities(constraints->networks, n, positions, tolerance, velocities);
}
