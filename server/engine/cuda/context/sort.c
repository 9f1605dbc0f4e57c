#include "engine/cuda/context/sort.h"

#include "engine/cuda/forces/atm.h"

static hx_status sort_frames(const hx_batch *batch, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    const int32_t atoms = layout->system->atom_count;
    if (!layout->sorted) {
        HX_LAUNCH(batch, rebase_atoms, .threads = atoms);
        return HX_OK;
    }
    HX_LAUNCH(batch, sort_extent, .blocks = !layout->wrapped);
    HX_LAUNCH(batch, sort_count, .threads = atoms);
    HX_LAUNCH(batch, sort_scan, .blocks = 1);
    HX_LAUNCH(batch, sort_scatter, .threads = atoms);
    HX_LAUNCH(batch, sort_rank, .threads = atoms);
    HX_LAUNCH(batch, sort_finish, .threads = hx_slot_count(layout));
    return HX_OK;
}

hx_status hx_batch_sort(const hx_batch *batch, hx_error *error) {
    const hx_layout *layout = &batch->context->layout;
    HX_TRY(sort_frames(batch, error));
    if (!layout->system->atm || !layout->sorted)
        return HX_OK;
    const hx_batch shadows = hx_shadow_batch(batch);
    HX_TRY(hx_batch_place_shadows(batch, true, error));
    HX_TRY(sort_frames(&shadows, error));
    if (layout->wrapped && layout->barostat_frequency > 0)
        HX_LAUNCH(&shadows, count_shadows_boxes, .threads = layout->system->atom_count);
    return HX_OK;
}
