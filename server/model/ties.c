#include "model/ties.h"

#include "model/forces/force_kinds.h"
#include "model/forces/velocity_force.h"

#include <math.h>

static bool follows_its_parents(const hx_virtual_site *site) {
    double total = 0;
    for (int i = 0; i < site->parent_count; i++)
        total += site->weights[i];
    return site->kind == HX_SITE_OUT_OF_PLANE || fabs(total - 1) < 1e-4;
}

static const char *find_tie(hx_build *build, const hx_system *system) {
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++)
        if (hx_model_ops_of(force)->is_tied_to_space && hx_model_ops_of(force)->is_tied_to_space(build, force))
            return hx_scratch_format(build, "a %s", force->type);
    if (system->velocity_force && system->velocity_force->body.formula)
        return "a velocity force on each particle";
    const hx_virtual_site *site = system->sites, *end = site + system->site_count;
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        const bool is_site = site < end && site->atom == atom;
        if (is_site && !follows_its_parents(site++))
            return hx_scratch_format(build, "virtual site %d, whose weights do not add up to 1,", atom);
        if (!is_site && system->masses[atom] == 0)
            return hx_scratch_format(build, "the massless atom %d", atom);
    }
    return NULL;
}

const char *hx_find_tie_to_space(hx_build *build, const hx_system *system) {
    const char *tie = find_tie(build, system);
    return tie ? hx_keep_text(build, tie) : NULL;
}
