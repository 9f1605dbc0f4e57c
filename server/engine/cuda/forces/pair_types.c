#include "engine/cuda/forces/pair_types.h"

#include "base/key_set.h"
#include "engine/cuda/codegen/particles.h"
#include "engine/cuda/codegen/tables.h"
#include "model/expression/lennard_jones_form.h"

#include <string.h>

/* Keeps the table within the card's cache. Force fields have a few dozen. */
enum { MOST_TYPES = 256 };

/* Atoms with the same parameters have the same type. False if there are too many. */
static bool find_types(hx_build *build, const hx_layout *layout, hx_keys *types, int32_t *type_of) {
    const hx_pair_force *pairs = &layout->system->forces[layout->shared_force].pairs;
    for (int32_t atom = 0; atom < layout->system->atom_count && types->count <= MOST_TYPES; atom++)
        type_of[atom] = hx_keys_add(build, types, pairs->parameters + (size_t)atom * pairs->parameter_count,
                                    pairs->parameter_count * sizeof(double));
    return types->count <= MOST_TYPES;
}

static bool fill_forms(hx_build *build, const hx_pair_force *pairs, const hx_keys *types,
                       hx_lennard_jones_form *forms) {
    const size_t bytes = pairs->parameter_count * sizeof(double);
    double *parameters = HX_SCRATCH(build, 2 * (size_t)pairs->parameter_count, double);
    for (int32_t a = 0; a < types->count; a++) {
        for (int32_t b = 0; b < types->count; b++) {
            memcpy(parameters, types->keys[a].bytes, bytes);
            memcpy(parameters + pairs->parameter_count, types->keys[b].bytes, bytes);
            if (!hx_formula_is_lennard_jones(pairs->formula, parameters, &forms[a * types->count + b]))
                return false;
        }
    }
    return true;
}

static bool meets_any(const hx_lennard_jones_form *forms, int32_t count, int32_t type) {
    for (int32_t other = 0; other < count; other++) {
        const hx_lennard_jones_form there = forms[type * count + other], back = forms[other * count + type];
        if (there.c12 != 0 || there.c6 != 0 || back.c12 != 0 || back.c6 != 0)
            return true;
    }
    return false;
}

void hx_layout_pair_types(hx_build *build, hx_layout *layout) {
    if (layout->shared_force < 0 || layout->has_lennard_jones)
        return;
    const int32_t atom_count = layout->system->atom_count;
    const hx_pair_force *pairs = &layout->system->forces[layout->shared_force].pairs;
    hx_keys types = {0};
    int32_t *type_of = HX_SCRATCH(build, atom_count, int32_t);
    if (pairs->parameter_count == 0 || pairs->table.varying_count > 0 || !find_types(build, layout, &types, type_of))
        return;
    const int32_t count = types.count;
    hx_lennard_jones_form *forms = HX_SCRATCH(build, (size_t)count * count, hx_lennard_jones_form);
    if (!fill_forms(build, pairs, &types, forms))
        return;

    /* The kernel's type 0 stands for all that meet nothing, and its others are numbered from 1. */
    layout->pair_type_count = count + 1;
    layout->pair_coefficients_at = hx_layout_add_reals(build, layout, 2 * (size_t)(count + 1) * (count + 1));
    layout->pair_types_at = hx_layout_add_reals(build, layout, atom_count);
    for (int32_t a = 0; a < count; a++) {
        types.keys[a].value = meets_any(forms, count, a) ? a + 1 : 0;
        double *row = layout->reals + layout->pair_coefficients_at + 2 * ((size_t)(a + 1) * (count + 1) + 1);
        memcpy(row, forms + (size_t)a * count, count * sizeof *forms);
    }
    for (int32_t atom = 0; atom < atom_count; atom++) {
        const int32_t type = types.keys[type_of[atom]].value;
        layout->reals[layout->pair_types_at + atom] = type;
        hx_layout_mark_lennard_jones(layout, atom, type != 0);
    }
}
