#include "engine/cpu/forces/virtual_sites.h"

#include "physics/sites.h"

/* The weights of the three sums in physics/sites.h. */
typedef struct {
    const double *origin, *a, *b;
} site_weights;

static site_weights weights_of(const hx_virtual_site *site) {
    static const double first[3] = {1, 0, 0}, to_second[3] = {-1, 1, 0}, to_third[3] = {-1, 0, 1};
    if (site->kind == HX_SITE_OUT_OF_PLANE)
        return (site_weights){first, to_second, to_third};
    return (site_weights){site->weights, site->x_weights, site->y_weights};
}

static real3 weighted_sum(const hx_virtual_site *site, const double *weights, const real3 *positions) {
    real3 sum = {0, 0, 0};
    for (int p = 0; p < site->parent_count; p++)
        sum = hx_add_scaled(sum, positions[site->parents[p]], weights[p]);
    return sum;
}

static void share_out(const hx_virtual_site *site, const double *weights, real3 force, real3 *forces) {
    for (int p = 0; p < site->parent_count; p++)
        forces[site->parents[p]] = hx_add_scaled(forces[site->parents[p]], force, weights[p]);
}

static real3 as_vector(const double *numbers) {
    return hx_real3(numbers[0], numbers[1], numbers[2]);
}

void hx_cpu_place_sites(const hx_system *system, real3 *positions) {
    for (int32_t i = 0; i < system->site_count; i++) {
        const hx_virtual_site *site = &system->sites[i];
        const site_weights weights = weights_of(site);
        positions[site->atom] = weighted_sum(site, weights.origin, positions);
        if (site->kind == HX_SITE_AVERAGE)
            continue;
        const real3 a = weighted_sum(site, weights.a, positions), b = weighted_sum(site, weights.b, positions);
        const real3 offset = site->kind == HX_SITE_OUT_OF_PLANE ? hx_out_of_plane_offset(as_vector(site->weights), a, b)
                                                                : hx_local_offset(as_vector(site->position), a, b);
        positions[site->atom] = hx_add(positions[site->atom], offset);
    }
}

void hx_cpu_pass_on_site_forces(const hx_system *system, const real3 *positions, real3 *forces) {
    for (int32_t i = 0; i < system->site_count; i++) {
        const hx_virtual_site *site = &system->sites[i];
        const site_weights weights = weights_of(site);
        const real3 force = forces[site->atom];
        forces[site->atom] = hx_real3(0, 0, 0);
        share_out(site, weights.origin, force, forces);
        if (site->kind == HX_SITE_AVERAGE)
            continue;
        const real3 a = weighted_sum(site, weights.a, positions), b = weighted_sum(site, weights.b, positions);
        real3 on_a, on_b;
        if (site->kind == HX_SITE_OUT_OF_PLANE)
            hx_out_of_plane_forces(as_vector(site->weights), a, b, force, &on_a, &on_b);
        else
            hx_local_forces(as_vector(site->position), a, b, force, &on_a, &on_b);
        share_out(site, weights.a, on_a, forces);
        share_out(site, weights.b, on_b, forces);
    }
}
