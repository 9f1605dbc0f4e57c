#include "engine/cuda/integrators/constraint_groups.h"

#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/integrators/constraint_blocks.h"
#include "engine/cuda/tuning/tunable.h"
#include "physics/settle.h"

enum { WATER_SHAPE_REALS = 5 };

static void add_shake_clusters(hx_build *build, hx_layout *layout, bool *grouped) {
    const hx_constraints *constraints = &layout->system->constraints;
    layout->shake_arms = 1;
    for (int32_t i = 0; i < constraints->shake_cluster_count; i++)
        layout->shake_arms = hx_most(layout->shake_arms, constraints->shake_clusters[i].arm_count);
    const size_t column = layout->shake_threads = hx_round_up(constraints->shake_cluster_count, HX_PACK);
    layout->shake_atoms_at = hx_layout_add_integers(build, layout, (layout->shake_arms + 1) * column, -1);
    layout->shake_lengths_at = hx_layout_add_reals(build, layout, layout->shake_arms * column);
    for (int32_t i = 0; i < constraints->shake_cluster_count; i++) {
        const hx_shake_cluster *shake_cluster = &constraints->shake_clusters[i];
        layout->integers[layout->shake_atoms_at + i] = shake_cluster->centre;
        grouped[shake_cluster->centre] = true;
        for (int arm = 0; arm < shake_cluster->arm_count; arm++) {
            layout->integers[layout->shake_atoms_at + (arm + 1) * column + i] = shake_cluster->arms[arm];
            layout->reals[layout->shake_lengths_at + arm * column + i] = shake_cluster->lengths[arm];
            grouped[shake_cluster->arms[arm]] = true;
        }
    }
}

static void add_waters(hx_build *build, hx_layout *layout, bool *grouped) {
    const hx_constraints *constraints = &layout->system->constraints;
    const double *masses = layout->system->masses;
    const size_t column = layout->water_threads = hx_round_up(constraints->water_count, HX_PACK);
    layout->water_atoms_at = hx_layout_add_integers(build, layout, 3 * column, -1);
    layout->water_shapes_at = hx_layout_add_reals(build, layout, WATER_SHAPE_REALS * column);
    for (int32_t i = 0; i < constraints->water_count; i++) {
        const hx_rigid_water *water = &constraints->waters[i];
        const hx_water_shape shape =
            hx_water_shape_make(masses[water->atoms[0]], masses[water->atoms[1]], water->leg, water->base);
        const double values[WATER_SHAPE_REALS] = {shape.mass_ratio, shape.leg_share, shape.apex_height,
                                                  shape.base_depth, shape.half_base};
        for (int k = 0; k < WATER_SHAPE_REALS; k++)
            layout->reals[layout->water_shapes_at + k * column + i] = values[k];
        for (int k = 0; k < 3; k++) {
            layout->integers[layout->water_atoms_at + k * column + i] = water->atoms[k];
            grouped[water->atoms[k]] = true;
        }
    }
}

void hx_layout_constraint_groups(hx_build *build, hx_layout *layout) {
    const int32_t atom_count = layout->system->atom_count;
    bool *grouped = HX_SCRATCH(build, atom_count, bool);
    add_shake_clusters(build, layout, grouped);
    add_waters(build, layout, grouped);
    hx_layout_constraint_blocks(build, layout, grouped);
    int32_t count = 0;
    for (int32_t atom = 0; atom < atom_count; atom++)
        count += !grouped[atom];
    layout->lone_threads = hx_round_up(count, HX_PACK);
    size_t next = layout->lone_atoms_at = hx_layout_add_integers(build, layout, layout->lone_threads, -1);
    for (int32_t atom = 0; atom < atom_count; atom++)
        if (!grouped[atom])
            layout->integers[next++] = atom;
    layout->resident_threads = hx_tunable("RESIDENT_THREADS", 512);
}
