#include "engine/waters.h"

/* A water's mass may be from H2O's to T2O's. Repartitioning leaves the sum as it is. */
static bool weighs_as_water(const double masses[3]) {
    const double total = masses[0] + masses[1] + masses[2];
    const bool has_twins = masses[0] == masses[1] || masses[1] == masses[2] || masses[0] == masses[2];
    return has_twins && total > 17.9 && total < 22.1;
}

static bool is_water(const hx_system *system, int32_t molecule, const bool *is_site) {
    const hx_lists *molecules = &system->molecules;
    const int32_t first = molecules->starts[molecule], end = molecules->starts[molecule + 1];
    if (end - first > HX_WATER_ATOMS)
        return false;
    double masses[HX_WATER_ATOMS];
    int count = 0;
    for (const int32_t *atom = molecules->items + first; atom < molecules->items + end; atom++) {
        if (system->masses[*atom] > 0)
            masses[count++] = system->masses[*atom];
        else if (!is_site[*atom])
            return false;
    }
    return count == 3 && weighs_as_water(masses);
}

hx_waters hx_waters_find(hx_build *build, const hx_system *system) {
    const hx_lists *molecules = &system->molecules;
    bool *is_site = HX_SCRATCH(build, system->atom_count, bool);
    for (int32_t site = 0; site < system->site_count; site++)
        is_site[system->sites[site].atom] = true;
    hx_waters waters = {.size = 3, .water_of = HX_KEEP(build, system->atom_count, int32_t)};
    for (int32_t m = 0; m < molecules->count; m++) {
        const int32_t water = is_water(system, m, is_site) ? waters.count++ : -1;
        for (int32_t item = molecules->starts[m]; item < molecules->starts[m + 1]; item++)
            waters.water_of[molecules->items[item]] = water;
        if (water >= 0 && molecules->starts[m + 1] - molecules->starts[m] > waters.size)
            waters.size = molecules->starts[m + 1] - molecules->starts[m];
    }

    waters.atoms = hx_keep(build, waters.count, waters.size * sizeof(int32_t));
    for (int32_t item = 0; item < waters.count * waters.size; item++)
        waters.atoms[item] = -1;
    int *filled = HX_SCRATCH(build, waters.count, int);
    for (int sites = 0; sites <= 1; sites++) {
        for (int32_t atom = 0; atom < system->atom_count; atom++) {
            const int32_t water = waters.water_of[atom];
            if (water >= 0 && is_site[atom] == sites)
                waters.atoms[water * waters.size + filled[water]++] = atom;
        }
    }
    return waters;
}

typedef struct {
    const hx_system *system;
    hx_waters *waters;
} water_search;

static void find_waters(hx_build *build, void *argument) {
    const water_search *search = argument;
    *search->waters = hx_waters_find(build, search->system);
}

hx_status hx_waters_open(const hx_system *system, hx_waters *waters, hx_arena **arena, hx_error *error) {
    return hx_build_run(find_waters, &(water_search){system, waters}, arena, error);
}

hx_water_field hx_water_field_of(const hx_system *system) {
    const hx_nonbonded_force *force =
        system->nonbonded_index < 0 ? NULL : &system->forces[system->nonbonded_index].nonbonded;
    if (!force || force->method < HX_CUTOFF_PERIODIC)
        return (hx_water_field){0};
    const double conductor = 1e12, dielectric = force->method == HX_PME ? conductor : force->reaction_field_dielectric;
    hx_water_field field = {.cutoff = force->cutoff,
                            .curvature = hx_reaction_field_curvature(force->cutoff, dielectric),
                            .shift = hx_reaction_field_shift(force->cutoff, dielectric)};
    if (force->switch_distance >= 0) {
        field.switch_start = force->switch_distance;
        field.inverse_switch_width = 1 / (force->cutoff - force->switch_distance);
    }
    return field;
}
