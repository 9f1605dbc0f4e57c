#include "engine/cuda/codegen/lower.h"

#include "engine/cuda/codegen/formulas.h"
#include "engine/cuda/codegen/particles.h"
#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/force.h"
#include "engine/cuda/forces/group_pair_layout.h"
#include "engine/cuda/forces/pair_types.h"
#include "engine/cuda/forces/sites.h"
#include "engine/cuda/forces/term_layout.h"
#include "engine/cuda/integrators/barostat.h"
#include "engine/cuda/integrators/constraint_groups.h"
#include "engine/cuda/tuning/tunable.h"
#include "model/forces/ljpme.h"
#include "model/forces/velocity_force.h"

#include <stdlib.h>
#include <string.h>

/* Atoms in a cubic nanometre of water. Capacities allow for at least this, wherever the System's atoms gather. */
#define LIQUID_DENSITY 100.0

/* A lane of the hot kernel keeps this many parameters in registers. */
enum { MOST_SHARED_PARAMETERS = 8 };

static bool needs_own_kernels(const hx_system *system) {
    for (int f = 0; f < system->force_count; f++)
        if (hx_force_ops_of(&system->forces[f])->kernels)
            return true;
    return system->site_count > 0 || system->constraints.networks.count > 0 || system->velocity_force || system->atm;
}

static bool searches_alike(const hx_nonbonded_force *nonbonded, const hx_pair_force *pairs, int32_t atom_count) {
    const hx_lists *own = &nonbonded->exclusions, *other = &pairs->exclusions;
    return (nonbonded->method == HX_PME ? HX_CUTOFF_PERIODIC : nonbonded->method) == pairs->method &&
           (pairs->method == HX_NO_CUTOFF || nonbonded->cutoff == pairs->cutoff) &&
           memcmp(own->starts, other->starts, ((size_t)atom_count + 1) * sizeof(int32_t)) == 0 &&
           (own->starts[atom_count] == 0 ||
            memcmp(own->items, other->items, own->starts[atom_count] * sizeof(int32_t)) == 0);
}

/* Without a NonbondedForce, an empty one does the search. */
static void choose_shared_force(hx_build *build, hx_layout *layout) {
    const hx_system *system = layout->system;
    for (int f = 0; f < system->force_count && layout->shared_force < 0; f++) {
        const hx_pair_force *pairs = hx_pairs_of(&system->forces[f]);
        if (!pairs || pairs->group_count > 0 || pairs->parameter_count > MOST_SHARED_PARAMETERS ||
            hx_formula_varies(system, pairs->formula))
            continue;
        if (!layout->nonbonded) {
            layout->pairs_in_atm = system->forces[f].in_atm;
            const hx_nonbonded_force empty = {.method = pairs->method,
                                              .cutoff = pairs->cutoff,
                                              .switch_distance = -1,
                                              .reaction_field_dielectric = 1,
                                              .particles = HX_KEEP(build, system->atom_count, hx_charge_lj),
                                              .exclusions = pairs->exclusions};
            layout->nonbonded = hx_keep_copy(build, &empty, 1, sizeof empty);
        }
        if (system->forces[f].in_atm == layout->pairs_in_atm &&
            searches_alike(layout->nonbonded, pairs, system->atom_count))
            layout->shared_force = f;
    }
}

static void choose_paths(hx_build *build, hx_layout *layout) {
    const hx_system *system = layout->system;
    layout->listed = !system->periodic && system->atom_count <= HX_RESIDENT_ATOMS &&
                     (layout->path == HX_STEP_FASTEST || layout->path == HX_STEP_SINGLE_LAUNCH);
    layout->resident = layout->listed && !needs_own_kernels(system);
    if (layout->path == HX_STEP_SINGLE_LAUNCH && !layout->resident)
        hx_build_fail(build, HX_UNSUPPORTED,
                      "a single launch takes up to %d atoms, without a box, virtual sites, constraint networks or "
                      "forces with kernels of their own",
                      HX_RESIDENT_ATOMS);
    if (layout->listed)
        return;
    for (int f = 0; f < system->force_count; f++) {
        const hx_force_ops *ops = hx_force_ops_of(&system->forces[f]);
        if (ops->ask_for_sort)
            ops->ask_for_sort(layout, &system->forces[f]);
    }
    choose_shared_force(build, layout);
    if (layout->nonbonded) {
        layout->sorted = layout->cluster_pairs = true;
        layout->pme = layout->nonbonded->method == HX_PME;
        layout->ljpme = hx_is_ljpme(layout->nonbonded);
        layout->wrapped = layout->pme || layout->nonbonded->method == HX_CUTOFF_PERIODIC;
    }
}

static int barostat_frequency(const hx_barostat *barostat) {
    const bool moves =
        barostat->kind == HX_BAROSTAT_ISOTROPIC ||
        (barostat->kind != HX_BAROSTAT_NONE && (barostat->scales[0] || barostat->scales[1] || barostat->scales[2]));
    return moves ? barostat->frequency : 0;
}

/* Columns are as wide as a cubic cluster would be, and a layer holds four atoms. Without a box, atoms fill under half
 * of the brick around them. */
static void size_sort(hx_layout *layout) {
    const hx_system *system = layout->system;
    const double clusters = (double)system->atom_count / HX_CLUSTER;
    for (int axis = 0; axis < 2; axis++) {
        const double aspect =
            layout->wrapped ? system->sizing_box.vectors[axis][axis] / cbrt(hx_sizing_volume(system)) : 1.3;
        layout->sort_columns[axis] = (int32_t)fmax(1, fmin(round(aspect * cbrt(clusters)), sqrt(clusters)));
    }
    layout->sort_layers = hx_divide_up(system->atom_count, 4 * layout->sort_columns[0] * layout->sort_columns[1]);
}

/* Half of the clusters whose boxes come within `reach` of one cluster's box. */
static double expected_entries(double density, double reach) {
    const double sides = 1.6 * cbrt(HX_CLUSTER / density); /* of two boxes together */
    const double volume =
        pow(sides, 3) + 6 * sides * sides * reach + 3 * HX_PI * sides * reach * reach + 4 * HX_PI / 3 * pow(reach, 3);
    return volume * density / HX_CLUSTER / 2;
}

static void size_pair_search(hx_build *build, hx_layout *layout) {
    enum { WARPS_ON_A_LARGE_CARD = 1536, MOST_ENTRIES = 1024, MOST_NEAR = 192 };
    const hx_nonbonded_force *force = layout->nonbonded;
    const int32_t atoms = layout->system->atom_count, clusters = hx_divide_up(atoms, HX_CLUSTER);
    /* With this skin, clusters of water at 4 fs hardly ever spread enough between two sorts to need a new list. */
    layout->list_skin = 0.001 * hx_tunable("SKIN_PM", 450);
    /* Local MD gives a cluster its frozen neighbours too, and so up to twice as many. */
    double entries = 2.2 * expected_entries(layout->density, force->cutoff + layout->list_skin);
    if (force->method == HX_NO_CUTOFF) {
        layout->pair_parts = hx_most(1, hx_least(hx_divide_up(WARPS_ON_A_LARGE_CARD, clusters), clusters / 32));
        entries = 0.5 * clusters / layout->pair_parts + 16;
    }

    layout->list_entries = hx_round_up(hx_tunable("LIST_ENTRIES", (int32_t)fmin(entries, MOST_ENTRIES)), HX_PACK);
    const double near =
        force->method == HX_NO_CUTOFF ? entries : 1.6 * expected_entries(layout->density, force->cutoff);
    layout->near_clusters = hx_round_up((int32_t)fmin(near, MOST_NEAR), HX_PACK);
    layout->list_masks = hx_most(HX_PACK, hx_tunable("LIST_MASKS", 64));
    const hx_lists *exclusions = &force->exclusions;
    layout->exclusion_starts_at = hx_layout_copy_integers(build, layout, exclusions->starts, (size_t)atoms + 1);
    layout->exclusion_items_at = hx_layout_copy_integers(build, layout, exclusions->items, exclusions->starts[atoms]);
}

static void make_layout(hx_build *build, void *argument) {
    hx_layout *layout = argument;
    const hx_system *system = layout->system;
    if (system->atom_count >= (HX_CLUSTER << HX_CLUSTER_BITS) - HX_CLUSTER)
        hx_build_fail(build, HX_LIMIT_EXCEEDED, "the cuda engine takes fewer than %d atoms",
                      (HX_CLUSTER << HX_CLUSTER_BITS) - HX_CLUSTER);
    choose_paths(build, layout);
    size_sort(layout);
    layout->density = fmax(LIQUID_DENSITY, layout->wrapped ? system->atom_count / hx_sizing_volume(system) : 0);
    if (layout->cluster_pairs)
        size_pair_search(build, layout);

    layout->tables_at = hx_layout_copy_reals(build, layout, system->tables.values, system->tables.count);
    const hx_velocity_force *velocity = system->velocity_force;
    if (velocity)
        layout->velocity_parameters_at = hx_layout_copy_reals(build, layout, velocity->parameters,
                                                              (size_t)system->atom_count * velocity->parameter_count);
    hx_layout_particles(build, layout);
    hx_layout_pair_types(build, layout);
    hx_layout_constraint_groups(build, layout);
    hx_layout_molecules(build, layout);
    hx_layout_sites(build, layout);
    layout->first_points = HX_KEEP(build, system->force_count, int32_t);
    for (int entry = 0; entry < hx_force_table_size; entry++)
        if (hx_force_table[entry].ops->lay_out)
            layout->of_kind[entry] = hx_force_table[entry].ops->lay_out(build, layout, hx_force_table[entry].kind);
    hx_layout_terms(build, layout);
    hx_layout_group_pairs(build, layout);
    layout->integers = hx_keep_copy(build, layout->integers, layout->integer_count, sizeof *layout->integers);
    layout->reals = hx_keep_copy(build, layout->reals, layout->real_count, sizeof *layout->reals);
}

hx_status hx_layout_make(const hx_system *system, const hx_context_options *options, hx_layout *layout,
                         hx_error *error) {
    const bool mixed = options->precision == HX_PRECISION_MIXED;
    *layout = (hx_layout){
        .system = system,
        .nonbonded = system->nonbonded_index >= 0 ? &system->forces[system->nonbonded_index].nonbonded : NULL,
        .pairs_in_atm = system->nonbonded_index >= 0 && system->forces[system->nonbonded_index].in_atm,
        .precision = options->precision,
        .path = options->path,
        .shared_force = -1,
        .barostat_frequency = barostat_frequency(&system->barostat),
        .pair_parts = 1,
        .pair_warps = hx_tunable("PAIR_WARPS", mixed ? 4 : 2),
        .pair_blocks = hx_tunable("PAIR_BLOCKS", mixed ? 5 : 6), /* on an SM, which sets the registers of a thread */
    };
    return hx_build_run(make_layout, layout, &layout->arena, error);
}

void hx_layout_close(hx_layout *layout) {
    hx_arena_free(layout->arena);
    layout->arena = NULL;
}
