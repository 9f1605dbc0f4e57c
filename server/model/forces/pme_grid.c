#include "model/forces/pme_grid.h"

#include <math.h>
#include <string.h>

enum { MAX_GRID_SIZE = 2048, MAX_GRID_POINTS = 1 << 29 };

/* The error of interpolated forces falls as the fourth power of this, and the cost grows as its cube. */
enum { SUM_POINTS_PER_ALPHA_WIDTH = 12 };

static bool has_only_small_factors(int size) {
    for (int factor = 2; factor <= 7; factor++)
        while (size % factor == 0)
            size /= factor;
    return size == 1;
}

int hx_mesh_round_size(double least) {
    int size = (int)fmin(fmax(ceil(least), HX_LEAST_GRID_SIZE), MAX_GRID_SIZE + 1);
    while (!has_only_small_factors(size))
        size++;
    return size;
}

static double sum_error(int wave, double alpha_width) {
    return 0.05 * sqrt(alpha_width) * wave * exp(-pow(M_PI * wave / alpha_width, 2));
}

/* OpenMM's cut on an Ewald sum: the odd number at which its estimate of the error falls below the tolerance. */
static int choose_wave_limit(double alpha_width, double tolerance) {
    int limit = 10;
    while (limit < MAX_GRID_SIZE && sum_error(limit, alpha_width) > tolerance)
        limit++;
    while (limit > 1 && sum_error(limit - 1, alpha_width) < tolerance)
        limit--;
    return limit | 1;
}

hx_mesh_size hx_mesh_size_for(const hx_nonbonded_force *force, const double edges[3]) {
    hx_mesh_size size = {0};
    for (int axis = 0; axis < 3; axis++) {
        const double alpha_width = force->ewald_alpha * edges[axis];
        if (force->is_ewald_sum) {
            size.wave_limits[axis] = choose_wave_limit(alpha_width, force->ewald_tolerance);
            size.grid[axis] =
                hx_mesh_round_size(fmax(SUM_POINTS_PER_ALPHA_WIDTH * alpha_width, 4 * size.wave_limits[axis]));
        } else {
            size.grid[axis] = hx_mesh_round_size(2 * alpha_width / (3 * pow(force->ewald_tolerance, 0.2)));
        }
    }
    return size;
}

void hx_dispersion_mesh_resize(hx_dispersion_mesh *mesh, const double edges[3]) {
    for (int axis = 0; mesh->tolerance > 0 && axis < 3; axis++)
        mesh->grid[axis] = hx_mesh_round_size(mesh->alpha * edges[axis] / (3 * pow(mesh->tolerance, 0.2)));
}

hx_mesh_size hx_mesh_size_of(const hx_nonbonded_force *force) {
    hx_mesh_size size;
    memcpy(size.grid, force->grid, sizeof size.grid);
    memcpy(size.wave_limits, force->wave_limits, sizeof size.wave_limits);
    return size;
}

void hx_mesh_resize(hx_nonbonded_force *force, const hx_mesh_size *size) {
    memcpy(force->grid, size->grid, sizeof size->grid);
    memcpy(force->wave_limits, size->wave_limits, sizeof size->wave_limits);
}

hx_status hx_mesh_size_check(const hx_mesh_size *size, hx_error *error) {
    const int *grid = size->grid;
    if (fmax(grid[0], fmax(grid[1], grid[2])) <= MAX_GRID_SIZE &&
        (double)grid[0] * grid[1] * grid[2] <= MAX_GRID_POINTS)
        return HX_OK;
    return hx_fail(error, HX_LIMIT_EXCEEDED,
                   "the PME grid is past the limit of %d points along an axis, or %d in all%s", MAX_GRID_SIZE,
                   MAX_GRID_POINTS, size->wave_limits[0] ? ": the Ewald method needs a very fine one, so use PME" : "");
}

hx_status hx_dispersion_mesh_check(const hx_dispersion_mesh *mesh, hx_error *error) {
    const hx_mesh_size size = {.grid = {mesh->grid[0], mesh->grid[1], mesh->grid[2]}};
    return hx_mesh_size_check(&size, error) == HX_OK ? HX_OK : hx_error_prefix(error, "LJPME's second mesh");
}
