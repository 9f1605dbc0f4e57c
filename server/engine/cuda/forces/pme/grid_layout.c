#include "engine/cuda/forces/pme/grid_layout.h"

#include "engine/cuda/codegen/constants.h"
#include "engine/cuda/tuning/tunable.h"
#include "model/forces/pme_grid.h"

/* The Coulomb cutoff of the prolate split, over the System's. With a shorter one, the finer mesh would cost what the
 * pairs gain. */
static const double COULOMB_SHARE = 2.0 / 3;

/* A grid that was rounded up serves a shorter cutoff. Down to this share of the usual one, the error stays under
 * OpenMM's. */
static const double SHORTEST_COULOMB_SHARE = 0.93;

/* Of the System, in nm. At still shorter ranges the prolate split's error grows faster than OpenMM's. */
static const double LEAST_CUTOFF = 0.8;

/* Atoms in a cubic nanometre, a third of water's. In a gas pairs cost little, and OpenMM's error is much smaller. */
static const double LEAST_PROLATE_DENSITY = 30;

/* A tile's rows, with their overhang, fit a warp. */
enum { LONGEST_ROW = 28 };

static double points_of(const hx_pme_grid *grid) {
    return (double)grid->points[0] * grid->points[1] * grid->points[2];
}

static void cut_axis(hx_pme_grid *grid, int axis, int32_t longest) {
    grid->tile[axis] = hx_divide_up(grid->points[axis], hx_divide_up(grid->points[axis], hx_most(longest, 1)));
    grid->tiles[axis] = hx_divide_up(grid->points[axis], grid->tile[axis]);
}

static void size_tile_lists(const hx_layout *layout, double atoms_at_a_point, hx_pme_grid *grid) {
    const double atoms = atoms_at_a_point * grid->tile[0] * grid->tile[1] * grid->tile[2];
    const double capacity = fmin(1.8 * atoms + HX_PACK, layout->system->atom_count);
    grid->tile_capacity = hx_tunable("TILE_CAPACITY", hx_round_up((int32_t)capacity, HX_PACK));
}

/* On OpenMM's usual grid, such a tile of water has a little under one atom for each thread. */
static void size_own_grid(hx_layout *layout, double atoms_in_box) {
    const int32_t longest[3] = {hx_tunable("TILE_X", 8), hx_tunable("TILE_Y", 8), hx_tunable("TILE_Z", LONGEST_ROW)};
    for (int axis = 0; axis < 3; axis++) {
        layout->grid.points[axis] = layout->nonbonded->grid[axis];
        cut_axis(&layout->grid, axis, longest[axis]);
    }
    size_tile_lists(layout, atoms_in_box / points_of(&layout->grid), &layout->grid);
}

/* A grid resolves waves by the spacing along each box vector. The sizing box has no tilt, so the tilt is taken from the
 * default box. */
static double vector_length(const hx_system *system, int axis) {
    const double *vector = system->default_box.vectors[axis];
    return hypot(hypot(vector[0], vector[1]), vector[2]) * system->sizing_box.vectors[axis][axis] / vector[axis];
}

static void size_prolate_grid(hx_layout *layout, double atoms_in_box) {
    hx_pme_grid *grid = &layout->prolate_grid;
    const double usual_cutoff = COULOMB_SHARE * layout->nonbonded->cutoff;
    layout->least_coulomb_cutoff = fmax(SHORTEST_COULOMB_SHARE * usual_cutoff, COULOMB_SHARE * LEAST_CUTOFF);
    for (int axis = 0; axis < 3; axis++)
        grid->points[axis] =
            hx_mesh_round_size(vector_length(layout->system, axis) / (layout->prolate->spacing * usual_cutoff));
    const double atoms_at_a_point = atoms_in_box / points_of(grid);
    cut_axis(grid, 2, LONGEST_ROW);
    /* Likewise a little under one atom for each thread. */
    const double rows = 0.95 * layout->mesh_threads / (atoms_at_a_point * grid->tile[2]);
    cut_axis(grid, 0, (int32_t)fmin(sqrt(rows), 8));
    cut_axis(grid, 1, (int32_t)fmin(rows / grid->tile[0], 8));
    size_tile_lists(layout, atoms_at_a_point, grid);
}

/* The short cutoff pays where many atoms have no Lennard-Jones. Double precision is for those who want OpenMM's very
 * numbers. */
static bool prolate_split_pays(const hx_layout *layout) {
    const hx_system *system = layout->system;
    int32_t without_lennard_jones = 0;
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        without_lennard_jones += layout->nonbonded->particles[atom].epsilon == 0;
    return layout->precision == HX_PRECISION_MIXED && layout->charged && layout->shared_force < 0 && !layout->ljpme &&
           layout->nonbonded->cutoff >= LEAST_CUTOFF && 3 * without_lennard_jones > system->atom_count &&
           system->atom_count >= LEAST_PROLATE_DENSITY * hx_sizing_volume(system);
}

void hx_layout_pme(hx_layout *layout) {
    const double atoms_in_box = layout->density * hx_sizing_volume(layout->system);
    layout->mesh_threads = hx_tunable("MESH_THREADS", 256);
    size_own_grid(layout, atoms_in_box);
    layout->prolate = prolate_split_pays(layout) ? hx_prolate_split_for(layout->nonbonded) : NULL;
    if (layout->prolate)
        size_prolate_grid(layout, atoms_in_box);
}

static void print_axes(const char *name, const int32_t sizes[3], FILE *out) {
    fprintf(out, "[[maybe_unused]] constexpr int %1$s_X = %2$d, %1$s_Y = %3$d, %1$s_Z = %4$d;\n", name,
            hx_most(sizes[0], 1), hx_most(sizes[1], 1), hx_most(sizes[2], 1));
}

/* A replica has room for the tiles of either grid. */
void hx_pme_print(const hx_layout *layout, bool is_prolate, FILE *out) {
    const hx_pme_grid *own = &layout->grid, *prolate = &layout->prolate_grid, *used = is_prolate ? prolate : own;
    HX_PRINT_CONSTANTS("int", out, {"MESH_THREADS", layout->mesh_threads}, {"MESH_TILE_CAPACITY", used->tile_capacity},
                       {"MOST_TILES", hx_most(hx_pme_tile_count(own), hx_pme_tile_count(prolate))},
                       {"MOST_TILE_SLOTS", hx_most(hx_pme_tile_count(own) * own->tile_capacity,
                                                   hx_pme_tile_count(prolate) * prolate->tile_capacity)});
    print_axes("DISPERSION_MESH", layout->ljpme ? layout->nonbonded->dispersion_mesh.grid : (const int[3]){0}, out);
    print_axes("MESH", used->points, out);
    print_axes("MESH_TILE", used->tile, out);
    print_axes("MESH_TILES", used->tiles, out);
    HX_PRINT_CONSTANTS("bool", out, {"PROLATE", is_prolate});
    fprintf(out, "#define HAS_PROLATE %d\n", layout->prolate != NULL);
    if (!layout->prolate)
        return;
    print_axes("PROLATE_MESH", prolate->points, out);
    hx_print_number("real", "PROLATE_SPACING", layout->prolate->spacing, out);
    hx_print_number("real", "LEAST_COULOMB_CUTOFF", layout->least_coulomb_cutoff, out);
    hx_prolate_print_for_atoms(layout->prolate, out);
}
