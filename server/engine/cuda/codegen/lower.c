/* Chooses how a System runs on the card, and the sizes that follow from its density and its cutoff. */
#include "engine/cuda/codegen/layout.h"

#include "model/forces/velocity_force.h"

#include <stdlib.h>
#include <string.h>

/* Atoms in a cubic nanometre of water. Capacities allow for at least this, wherever the System's atoms gather. */
#define LIQUID_DENSITY 100.0

/* A lane of the hot kernel keeps this many in registers. */
enum { MOST_SHARED_PARAMETERS = 8 };

int32_t hx_tunable(const char *name, int32_t usual) {
    char variable[64];
    snprintf(variable, sizeof variable, "HREX_TUNE_%s", name);
    const char *text = getenv(variable);
    return text ? (int32_t)strtol(text, NULL, 10) : usual;
}

static size_t add_stretch(hx_build *build, void **items, size_t *used, size_t *capacity, size_t count, size_t size) {
    const size_t start = *used, padded = (count + HX_PACK) / HX_PACK * HX_PACK;
    if (start + padded > INT32_MAX)
        hx_build_fail(build, HX_LIMIT_EXCEEDED, "the System has more terms than the cuda engine can index");
    *items = hx_scratch_grow(build, *items, capacity, start + padded, size);
    memset((char *)*items + start * size, 0, padded * size);
    *used += padded;
    return start;
}

size_t hx_layout_add_integers(hx_build *build, hx_layout *layout, size_t count, int32_t fill) {
    void *items = layout->integers;
    const size_t at =
        add_stretch(build, &items, &layout->integer_count, &layout->integer_capacity, count, sizeof(int32_t));
    layout->integers = items;
    for (size_t i = 0; i < count; i++)
        layout->integers[at + i] = fill;
    return at;
}

size_t hx_layout_add_reals(hx_build *build, hx_layout *layout, size_t count) {
    void *items = layout->reals;
    const size_t at = add_stretch(build, &items, &layout->real_count, &layout->real_capacity, count, sizeof(double));
    layout->reals = items;
    return at;
}

size_t hx_layout_copy_integers(hx_build *build, hx_layout *layout, const int32_t *values, size_t count) {
    const size_t at = hx_layout_add_integers(build, layout, count, 0);
    if (count > 0)
        memcpy(layout->integers + at, values, count * sizeof *values);
    return at;
}

size_t hx_layout_copy_reals(hx_build *build, hx_layout *layout, const double *values, size_t count) {
    const size_t at = hx_layout_add_reals(build, layout, count);
    if (count > 0)
        memcpy(layout->reals + at, values, count * sizeof *values);
    return at;
}

bool hx_formula_varies(const hx_system *system, const hx_formula *formula) {
    for (int global = 0; global < system->global_count; global++)
        if (hx_formula_reads_global(formula, global))
            return true;
    return false;
}

bool hx_list_holds(const hx_lists *lists, int32_t list, int32_t item) {
    for (int32_t i = lists->starts[list]; i < lists->starts[list + 1]; i++)
        if (lists->items[i] == item)
            return true;
    return false;
}

const hx_term_force *hx_terms_of(const hx_force *force) {
    return force->kind == HX_FORCE_TERMS       ? &force->terms
           : force->kind == HX_FORCE_CENTROIDS ? &force->centroids.terms
                                               : NULL;
}

static bool needs_own_kernels(const hx_system *system) {
    for (int f = 0; f < system->force_count; f++)
        if (system->forces[f].kind == HX_FORCE_CENTROIDS || system->forces[f].kind == HX_FORCE_GBSA)
            return true;
    return system->site_count > 0 || system->constraints.networks.count > 0 || system->velocity_force;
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
        const hx_pair_force *pairs = &system->forces[f].pairs;
        if (system->forces[f].kind != HX_FORCE_PAIRS || pairs->group_count > 0 ||
            pairs->parameter_count > MOST_SHARED_PARAMETERS || hx_formula_varies(system, pairs->formula))
            continue;
        if (!layout->nonbonded) {
            const hx_nonbonded_force empty = {.method = pairs->method,
                                              .cutoff = pairs->cutoff,
                                              .switch_distance = -1,
                                              .reaction_field_dielectric = 1,
                                              .particles = HX_KEEP(build, system->atom_count, hx_charge_lj),
                                              .exclusions = pairs->exclusions};
            layout->nonbonded = hx_keep_copy(build, &empty, 1, sizeof empty);
        }
        if (searches_alike(layout->nonbonded, pairs, system->atom_count))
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
                      "a single launch takes up to %d atoms, without a box, virtual sites, centroids, GBSA, "
                      "constraint networks or velocity forces",
                      HX_RESIDENT_ATOMS);
    if (layout->listed)
        return;
    for (int f = 0; f < system->force_count; f++) {
        if (system->forces[f].kind == HX_FORCE_PAIRS) {
            layout->sorted = true;
            layout->wrapped = layout->wrapped || system->forces[f].pairs.method == HX_CUTOFF_PERIODIC;
        }
        if (system->forces[f].kind == HX_FORCE_GBSA && !system->periodic)
            layout->sorted = true;
    }
    choose_shared_force(build, layout);
    if (layout->nonbonded) {
        layout->sorted = layout->cluster_pairs = true;
        layout->pme = layout->nonbonded->method == HX_PME;
        layout->wrapped = layout->pme || layout->nonbonded->method == HX_CUTOFF_PERIODIC;
    }
}

static int barostat_frequency(const hx_barostat *barostat) {
    const bool moves =
        barostat->kind == HX_BAROSTAT_ISOTROPIC ||
        (barostat->kind != HX_BAROSTAT_NONE && (barostat->scales[0] || barostat->scales[1] || barostat->scales[2]));
    return moves ? barostat->frequency : 0;
}

/* Columns are as wide as a cubic cluster would be, and a layer holds four atoms. */
static void size_sort(hx_layout *layout) {
    const hx_system *system = layout->system;
    const double clusters = (double)system->atom_count / HX_CLUSTER;
    for (int axis = 0; axis < 2; axis++) {
        const double aspect =
            layout->wrapped ? system->sizing_box.vectors[axis][axis] / cbrt(hx_sizing_volume(system)) : 1;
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

static void size_pair_search(hx_build *build, hx_layout *layout, double density) {
    enum { WARPS_ON_A_LARGE_CARD = 1536, MOST_ENTRIES = 1024, MOST_NEAR = 192 };
    const hx_nonbonded_force *force = layout->nonbonded;
    const int32_t atoms = layout->system->atom_count, clusters = hx_divide_up(atoms, HX_CLUSTER);
    /* Past this the largest bulge in water at 4 fs hardly ever outlasts a list between two sorts. */
    layout->list_skin = 0.001 * hx_tunable("SKIN_PM", 450);
    /* Local MD gives a cluster its frozen neighbours too, and so up to twice as many. */
    double entries = 2.2 * expected_entries(density, force->cutoff + layout->list_skin);
    if (force->method == HX_NO_CUTOFF) {
        layout->pair_parts = hx_most(1, hx_least(hx_divide_up(WARPS_ON_A_LARGE_CARD, clusters), clusters / 32));
        entries = 0.5 * clusters / layout->pair_parts + 16;
    }

    layout->list_entries = hx_round_up(hx_tunable("LIST_ENTRIES", (int32_t)fmin(entries, MOST_ENTRIES)), HX_PACK);
    const double near = force->method == HX_NO_CUTOFF ? entries : 1.6 * expected_entries(density, force->cutoff);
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
    const double density = fmax(LIQUID_DENSITY, layout->wrapped ? system->atom_count / hx_sizing_volume(system) : 0);
    if (layout->cluster_pairs)
        size_pair_search(build, layout, density);

    layout->tables_at = hx_layout_copy_reals(build, layout, system->tables.values, system->tables.count);
    const hx_velocity_force *velocity = system->velocity_force;
    if (velocity)
        layout->velocity_parameters_at = hx_layout_copy_reals(build, layout, velocity->parameters,
                                                              (size_t)system->atom_count * velocity->parameter_count);
    hx_layout_particles(build, layout);
    hx_layout_pair_types(build, layout);
    if (layout->pme)
        hx_layout_pme(layout, density);
    hx_layout_constraint_groups(build, layout);
    hx_layout_molecules(build, layout);
    hx_layout_sites(build, layout);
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
