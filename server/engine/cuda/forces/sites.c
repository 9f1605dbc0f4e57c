/* The tables of virtual sites, centroids and GBSA. */
#include "engine/cuda/codegen/layout.h"

#include "physics/gbsa.h"

/* As load_site in kernels/forces/sites.cu reads them. */
static void fill_site(const hx_virtual_site *site, int parents, int32_t *integers, double *reals) {
    static const int kinds[] = {[HX_SITE_AVERAGE] = HX_SITE_AT_ORIGIN,
                                [HX_SITE_OUT_OF_PLANE] = HX_SITE_OFF_PLANE,
                                [HX_SITE_LOCAL_COORDINATES] = HX_SITE_IN_FRAME};
    static const double in_plane[3][3] = {{1, -1, -1}, {0, 1, 0}, {0, 0, 1}};
    const bool off_plane = site->kind == HX_SITE_OUT_OF_PLANE;
    integers[0] = kinds[site->kind];
    integers[1] = site->atom;
    reals[3] = -1;
    for (int k = 0; k < 3; k++)
        reals[k] = off_plane ? site->weights[k] : site->position[k];
    for (int p = 0; p < parents; p++) {
        integers[2 + p] = site->parents[p < site->parent_count ? p : 0];
        if (p >= site->parent_count)
            continue;
        const double weights[3] = {site->weights[p], site->x_weights[p], site->y_weights[p]};
        for (int k = 0; k < 3; k++)
            reals[4 + 3 * p + k] = off_plane ? in_plane[p][k] : weights[k];
        reals[3] += reals[4 + 3 * p];
    }
}

static void add_sites(hx_build *build, hx_layout *layout) {
    const hx_system *system = layout->system;
    layout->site_parents = 1;
    for (int32_t i = 0; i < system->site_count; i++)
        layout->site_parents = hx_most(layout->site_parents, system->sites[i].parent_count);
    const size_t integers = 2 + layout->site_parents, reals = 4 + 3 * layout->site_parents;
    layout->site_integers_at = hx_layout_add_integers(build, layout, integers * system->site_count, 0);
    layout->site_reals_at = hx_layout_add_reals(build, layout, reals * system->site_count);
    for (int32_t i = 0; i < system->site_count; i++)
        fill_site(&system->sites[i], layout->site_parents, layout->integers + layout->site_integers_at + i * integers,
                  layout->reals + layout->site_reals_at + i * reals);
}

static void add_centroids(hx_build *build, hx_layout *layout) {
    const hx_system *system = layout->system;
    size_t item_count = 0;
    layout->first_centroids = HX_KEEP(build, system->force_count, int32_t);
    for (int f = 0; f < system->force_count; f++) {
        const hx_lists *groups = &system->forces[f].centroids.groups;
        layout->first_centroids[f] = layout->centroid_count;
        if (system->forces[f].kind == HX_FORCE_CENTROIDS && groups->count > 0) {
            layout->centroid_count += groups->count;
            item_count += groups->starts[groups->count];
        }
    }
    layout->centroid_starts_at = hx_layout_add_integers(build, layout, (size_t)layout->centroid_count + 1, 0);
    layout->centroid_atoms_at = hx_layout_add_integers(build, layout, item_count, 0);
    layout->centroid_weights_at = hx_layout_add_reals(build, layout, item_count);
    int32_t *end = layout->integers + layout->centroid_starts_at, next = 0;
    for (int f = 0; f < system->force_count; f++) {
        const hx_centroid_force *force = &system->forces[f].centroids;
        for (int32_t g = 0; system->forces[f].kind == HX_FORCE_CENTROIDS && g < force->groups.count; g++) {
            for (int32_t item = force->groups.starts[g]; item < force->groups.starts[g + 1]; item++, next++) {
                layout->integers[layout->centroid_atoms_at + next] = force->groups.items[item];
                layout->reals[layout->centroid_weights_at + next] = force->weights[item];
            }
            *++end = next;
        }
    }
}

static void add_solvation(hx_build *build, hx_layout *layout, int index) {
    const hx_gbsa_force *force = &layout->system->forces[index].gbsa;
    const bool has_cutoff = force->method != HX_NO_CUTOFF;
    const size_t at = hx_layout_add_reals(build, layout, 4 * (size_t)layout->system->atom_count);
    double largest_core = 0, largest_sphere = 0;
    for (int32_t atom = 0; atom < layout->system->atom_count; atom++) {
        const hx_gbsa_particle particle = force->particles[atom];
        double *record = layout->reals + at + 4 * (size_t)atom;
        record[0] = particle.charge;
        record[1] = particle.radius;
        record[2] = particle.radius - HX_GBSA_RADIUS_OFFSET;
        record[3] = record[2] * particle.scale;
        largest_core = fmax(largest_core, record[2]);
        largest_sphere = fmax(largest_sphere, fabs(record[3]));
    }
    /* The series of gbsa_tiles.cu holds from sqrt(8) spheres on, if the atoms do not touch. */
    const double near = fmax(sqrt(8) * largest_sphere, largest_core + largest_sphere);
    if (layout->sorted && !layout->system->periodic)
        layout->gbsa_parts = 2; /* on an H200, 1 and 4 took 10% and 3% longer */
    layout->solvations[layout->solvation_count++] = (hx_gbsa_record){
        .index = index,
        .particles_at = (int32_t)at,
        .uses_box = force->method == HX_CUTOFF_PERIODIC,
        .near_squared = near * near,
        .cutoff_squared = has_cutoff ? force->cutoff * force->cutoff : 1e30,
        .inverse_cutoff = has_cutoff ? 1 / force->cutoff : 0,
        .prefactor = hx_gbsa_prefactor(force->solute_dielectric, force->solvent_dielectric),
        .surface_energy = force->surface_energy,
    };
}

void hx_layout_sites(hx_build *build, hx_layout *layout) {
    add_sites(build, layout);
    add_centroids(build, layout);
    layout->solvations = HX_KEEP(build, layout->system->force_count, hx_gbsa_record);
    for (int f = 0; f < layout->system->force_count; f++)
        if (layout->system->forces[f].kind == HX_FORCE_GBSA)
            add_solvation(build, layout, f);
}
