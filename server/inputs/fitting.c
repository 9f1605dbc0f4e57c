#include "inputs/fitting.h"

#include <string.h>

hx_status hx_fit_to_start(const hx_system *system, const hx_coordinates *start, hx_fit *fit, hx_error *error) {
    const hx_frame *frame = start->frame;
    const void *box = start->boxes.values       ? (const void *)start->boxes.values
                      : frame && frame->has_box ? &frame->box
                                                : NULL;
    *fit = hx_fit_for(system, frame);
    if (!box || hx_system_check_box(system, box, &(hx_error){0}) != HX_OK)
        return HX_OK; /* a frame that serves only for its parameters may have any box */
    double edges[3];
    hx_longest_edges(box, 1, edges);
    return hx_fit_to_edges(system, edges, fit, error);
}

bool hx_system_has_fit(const hx_system *system, const hx_fit *fit) {
    const hx_fit own = hx_fit_of(system);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): by its bytes, as it is hashed */
    return memcmp(&own, fit, sizeof own) == 0;
}

hx_loaded_system *hx_system_unfitted(hx_loaded_system *loaded) {
    return loaded->system->unfitted ? loaded->origin : loaded;
}

hx_status hx_system_find_fitted(hx_loaded_system *origin, const hx_fit *fit, hx_loaded_system **found,
                                hx_error *error) {
    if (hx_system_has_fit(origin->system, fit)) {
        origin->references++;
        *found = origin;
        return HX_OK;
    }
    char identity[HX_HASH_BYTES + sizeof *fit] = {0}, pattern[HX_HASH_BYTES];
    memcpy(identity, origin->pattern, strlen(origin->pattern));
    memcpy(identity + HX_HASH_BYTES, fit, sizeof *fit);
    hx_hash(identity, sizeof identity, pattern);
    hx_system *fitted = NULL;
    HX_TRY(hx_system_fit(origin->system, fit, &fitted, error));
    *found = hx_system_adopt_variant(origin, pattern, fitted);
    return *found ? HX_OK : hx_fail(error, HX_OUT_OF_MEMORY, "no memory to keep the system");
}

hx_status hx_fit_adopt(const hx_fit *fit, hx_loaded_system **loaded, hx_ladder *ladder, hx_error *error) {
    hx_loaded_system *fitted = NULL;
    HX_TRY(hx_system_find_fitted(hx_system_unfitted(*loaded), fit, &fitted, error));
    for (int32_t i = 0; i < ladder->count; i++)
        ladder->states[i]->system = fitted->system;
    hx_system_release(*loaded);
    *loaded = fitted;
    return HX_OK;
}
