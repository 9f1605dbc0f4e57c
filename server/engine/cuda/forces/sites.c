#include "engine/cuda/forces/sites.h"

#include "engine/cuda/codegen/tables.h"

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

void hx_layout_sites(hx_build *build, hx_layout *layout) {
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

hx_status hx_batch_construct_sites(const hx_batch *batch, bool is_new_frame, hx_error *error) {
    int32_t is_new = is_new_frame;
    HX_LAUNCH(batch, construct_sites, .threads = batch->context->layout.system->site_count, .arguments = {&is_new});
    return HX_OK;
}
