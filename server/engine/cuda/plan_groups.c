/* The atoms that move together: constraint groups for the integrator (kernels/group.cuh), and molecules for the
 * barostat. */
#include "engine/cuda/plan.h"

#include "physics/settle.h"

enum { WATER_SHAPE_REALS = 5 };

static void add_shake_clusters(hx_build *build, hx_plan *plan, bool *grouped) {
    const hx_constraints *constraints = &plan->system->constraints;
    plan->shake_arms = 1;
    for (int32_t i = 0; i < constraints->shake_cluster_count; i++)
        plan->shake_arms = hx_most(plan->shake_arms, constraints->shake_clusters[i].arm_count);
    const size_t column = plan->shake_threads = hx_round_up(constraints->shake_cluster_count, HX_PACK);
    plan->shake_atoms_at = hx_plan_add_integers(build, plan, (plan->shake_arms + 1) * column, -1);
    plan->shake_lengths_at = hx_plan_add_reals(build, plan, plan->shake_arms * column);
    for (int32_t i = 0; i < constraints->shake_cluster_count; i++) {
        const hx_shake_cluster *shake_cluster = &constraints->shake_clusters[i];
        plan->integers[plan->shake_atoms_at + i] = shake_cluster->centre;
        grouped[shake_cluster->centre] = true;
        for (int arm = 0; arm < shake_cluster->arm_count; arm++) {
            plan->integers[plan->shake_atoms_at + (arm + 1) * column + i] = shake_cluster->arms[arm];
            plan->reals[plan->shake_lengths_at + arm * column + i] = shake_cluster->lengths[arm];
            grouped[shake_cluster->arms[arm]] = true;
        }
    }
}

static void add_waters(hx_build *build, hx_plan *plan, bool *grouped) {
    const hx_constraints *constraints = &plan->system->constraints;
    const double *masses = plan->system->masses;
    const size_t column = plan->water_threads = hx_round_up(constraints->water_count, HX_PACK);
    plan->water_atoms_at = hx_plan_add_integers(build, plan, 3 * column, -1);
    plan->water_shapes_at = hx_plan_add_reals(build, plan, WATER_SHAPE_REALS * column);
    for (int32_t i = 0; i < constraints->water_count; i++) {
        const hx_rigid_water *water = &constraints->waters[i];
        const hx_water_shape shape =
            hx_water_shape_make(masses[water->atoms[0]], masses[water->atoms[1]], water->leg, water->base);
        const double values[WATER_SHAPE_REALS] = {shape.mass_ratio, shape.leg_share, shape.apex_height,
                                                  shape.base_depth, shape.half_base};
        for (int k = 0; k < WATER_SHAPE_REALS; k++)
            plan->reals[plan->water_shapes_at + k * column + i] = values[k];
        for (int k = 0; k < 3; k++) {
            plan->integers[plan->water_atoms_at + k * column + i] = water->atoms[k];
            grouped[water->atoms[k]] = true;
        }
    }
}

void hx_plan_groups(hx_build *build, hx_plan *plan) {
    const int32_t atom_count = plan->system->atom_count;
    bool *grouped = HX_SCRATCH(build, atom_count, bool);
    add_shake_clusters(build, plan, grouped);
    add_waters(build, plan, grouped);
    hx_plan_bundles(build, plan, grouped);
    int32_t count = 0;
    for (int32_t atom = 0; atom < atom_count; atom++)
        count += !grouped[atom];
    plan->lone_threads = hx_round_up(count, HX_PACK);
    size_t next = plan->lone_atoms_at = hx_plan_add_integers(build, plan, plan->lone_threads, -1);
    for (int32_t atom = 0; atom < atom_count; atom++)
        if (!grouped[atom])
            plan->integers[next++] = atom;
    plan->resident_threads = hx_tunable("RESIDENT_THREADS", 512);
}

/* Large molecules go first: see barostat_scale. */
void hx_plan_molecules(hx_build *build, hx_plan *plan) {
    enum { MOST_IN_SMALL = 4 * HX_MOLECULE_LANES };
    const hx_lists *molecules = &plan->system->molecules;
    if (plan->barostat_frequency == 0)
        return;
    plan->molecule_starts_at = hx_plan_add_integers(build, plan, (size_t)molecules->count + 1, 0);
    plan->molecule_atoms_at = hx_plan_add_integers(build, plan, plan->system->atom_count, 0);
    int32_t *start = plan->integers + plan->molecule_starts_at, *atoms = plan->integers + plan->molecule_atoms_at;
    for (int wants_large = 1; wants_large >= 0; wants_large--) {
        for (int32_t m = 0; m < molecules->count; m++) {
            const int32_t size = molecules->starts[m + 1] - molecules->starts[m];
            if ((size > MOST_IN_SMALL) != wants_large)
                continue;
            for (int32_t k = 0; k < size; k++)
                atoms[*start + k] = molecules->items[molecules->starts[m] + k];
            start[1] = start[0] + size;
            start++;
            plan->large_molecule_count += wants_large;
        }
    }
}
