#include "engine/cuda/integrators/barostat.h"

#include "engine/cuda/codegen/tables.h"
#include "engine/cuda/forces/evaluation.h"

/* Large molecules go first: see barostat_scale. */
void hx_layout_molecules(hx_build *build, hx_layout *layout) {
    enum { MOST_IN_SMALL = 4 * HX_MOLECULE_LANES };
    const hx_lists *molecules = &layout->system->molecules;
    if (layout->barostat_frequency == 0)
        return;
    layout->molecule_starts_at = hx_layout_add_integers(build, layout, (size_t)molecules->count + 1, 0);
    layout->molecule_atoms_at = hx_layout_add_integers(build, layout, layout->system->atom_count, 0);
    int32_t *start = layout->integers + layout->molecule_starts_at,
            *atoms = layout->integers + layout->molecule_atoms_at;
    for (int wants_large = 1; wants_large >= 0; wants_large--) {
        for (int32_t m = 0; m < molecules->count; m++) {
            const int32_t size = molecules->starts[m + 1] - molecules->starts[m];
            if ((size > MOST_IN_SMALL) != wants_large)
                continue;
            for (int32_t k = 0; k < size; k++)
                atoms[*start + k] = molecules->items[molecules->starts[m] + k];
            start[1] = start[0] + size;
            start++;
            layout->large_molecule_count += wants_large;
        }
    }
}

hx_status hx_batch_volume_move(const hx_batch *stepped, hx_error *error) {
    const hx_layout *layout = &stepped->context->layout;
    const hx_batch moved = hx_volume_move_batch(stepped), *batch = &moved;
    const int32_t small_molecules = layout->system->molecules.count - layout->large_molecule_count;
    HX_TRY(hx_batch_volume_move_energies(batch, error));
    HX_LAUNCH(batch, barostat_propose, .blocks = 1);
    HX_LAUNCH(batch, barostat_scale,
              .blocks =
                  layout->large_molecule_count + hx_divide_up(small_molecules * HX_MOLECULE_LANES, HX_REPLICA_THREADS));
    HX_TRY(hx_batch_volume_move_energies(batch, error));
    HX_LAUNCH(batch, barostat_decide, .blocks = 1);
    HX_LAUNCH(batch, barostat_restore, .threads = layout->system->atom_count);
    return HX_OK;
}
