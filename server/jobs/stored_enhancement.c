#include "jobs/stored_enhancement.h"

#include "sampling/samplers/exchange.h"
#include "sampling/scout/flattening.h"

#include <jansson.h>
#include <math.h>

/* Takes both references. NULL if either is. */
static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *indices_to_json(const int32_t *indices, int32_t count) {
    json_t *list = json_array();
    for (int32_t i = 0; i < count; i++)
        list = append(list, json_integer(indices[i]));
    return list;
}

/* Takes the reference. */
static char *to_text(json_t *json) {
    char *text = json ? json_dumps(json, JSON_COMPACT) : NULL;
    json_decref(json);
    return text;
}

/* ---- What the run needs ---- */

#define ENHANCEMENT_FORMAT "{so so si so sb si sb sf so}"
#define MOTION_FORMAT "{si so sf sf}"
#define FLIP_FORMAT "{si si s[ii] so}"
#define TWIN_FORMAT "{si sf sf}"

char *hx_enhancement_to_text(const hx_enhancement *enhancement) {
    const hx_motions *found = &enhancement->motions;
    json_t *motions = json_array(), *twins = json_array(), *flips = json_array();
    for (const hx_motion *motion = found->items; motion < found->items + found->count; motion++)
        motions = append(motions, json_pack(MOTION_FORMAT, "kind", (int)motion->kind, "atoms",
                                            indices_to_json(motion->atoms, HX_MOTION_ATOMS), "scale", motion->scale,
                                            "offset", motion->offset));
    for (const hx_twin *twin = enhancement->twins.items; twin < enhancement->twins.items + enhancement->twins.count;
         twin++)
        twins = append(twins, json_pack(TWIN_FORMAT, "state", twin->state, "heat", twin->heat, "time_in_wells",
                                        twin->time_in_wells));
    for (const hx_ring_flip *ring = found->flips; ring < found->flips + found->flip_count; ring++)
        flips = append(flips, json_pack(FLIP_FORMAT, "torsion", ring->torsion, "pivot", ring->flip.pivot, "far",
                                        ring->flip.far[0], ring->flip.far[1], "atoms",
                                        indices_to_json(ring->flip.atoms, ring->flip.atom_count)));
    return to_text(json_pack(ENHANCEMENT_FORMAT, "motions", motions, "atoms",
                             indices_to_json(found->atoms, found->atom_count), "left_out", found->left_out, "twins",
                             twins, "in_vacuum", enhancement->twins.in_vacuum, "most_bridges",
                             enhancement->most_bridges, "twins_give_way", enhancement->twins_give_way, "scouting_time",
                             enhancement->scouting_time, "flips", flips));
}

/* Returns their number, or -1 if there are too many. */
static int32_t indices_from_json(const json_t *list, int32_t *indices, size_t most) {
    if (json_array_size(list) > most)
        return -1;
    for (size_t i = 0; i < json_array_size(list); i++)
        indices[i] = (int32_t)json_integer_value(json_array_get(list, i));
    return (int32_t)json_array_size(list);
}

static bool motion_from_json(json_t *json, hx_motion *motion) {
    int kind = 0;
    json_t *atoms = NULL;
    if (json_unpack(json, MOTION_FORMAT, "kind", &kind, "atoms", &atoms, "scale", &motion->scale, "offset",
                    &motion->offset) != 0)
        return false;
    motion->kind = (hx_motion_kind)kind;
    return indices_from_json(atoms, motion->atoms, HX_MOTION_ATOMS) == HX_MOTION_ATOMS;
}

static bool flip_from_json(json_t *json, hx_ring_flip *ring) {
    hx_flip *flip = &ring->flip;
    json_t *atoms = NULL;
    if (json_unpack(json, FLIP_FORMAT, "torsion", &ring->torsion, "pivot", &flip->pivot, "far", &flip->far[0],
                    &flip->far[1], "atoms", &atoms) != 0)
        return false;
    flip->atom_count = indices_from_json(atoms, flip->atoms, HX_FLIP_ATOMS);
    return flip->atom_count > 0;
}

static bool enhancement_from_json(json_t *json, hx_enhancement *enhancement) {
    hx_motions *found = &enhancement->motions;
    json_t *motions = NULL, *atoms = NULL, *twins = NULL, *flips = NULL;
    int in_vacuum = 0, twins_give_way = 0;
    if (json_unpack(json, ENHANCEMENT_FORMAT, "motions", &motions, "atoms", &atoms, "left_out", &found->left_out,
                    "twins", &twins, "in_vacuum", &in_vacuum, "most_bridges", &enhancement->most_bridges,
                    "twins_give_way", &twins_give_way, "scouting_time", &enhancement->scouting_time, "flips",
                    &flips) != 0 ||
        json_array_size(flips) > HX_MOST_FLIPS || json_array_size(motions) > HX_MOST_MOTIONS ||
        json_array_size(twins) > HX_MOST_TWINS)
        return false;
    enhancement->twins_give_way = twins_give_way;
    found->count = (int)json_array_size(motions);
    found->atom_count = indices_from_json(atoms, found->atoms, HX_MOST_MOTION_ATOMS);
    enhancement->twins = (hx_twins){.count = (int)json_array_size(twins), .in_vacuum = in_vacuum};
    bool is_sound = found->atom_count >= 0;
    for (int i = 0; i < found->count; i++)
        is_sound &= motion_from_json(json_array_get(motions, i), &found->items[i]);
    found->flip_count = (int)json_array_size(flips);
    for (int i = 0; i < found->flip_count; i++)
        is_sound &= flip_from_json(json_array_get(flips, i), &found->flips[i]);
    for (int i = 0; i < enhancement->twins.count; i++) {
        hx_twin *twin = &enhancement->twins.items[i];
        is_sound &= json_unpack(json_array_get(twins, i), TWIN_FORMAT, "state", &twin->state, "heat", &twin->heat,
                                "time_in_wells", &twin->time_in_wells) == 0;
    }
    return is_sound;
}

hx_status hx_enhancement_from_text(const char *text, size_t size, hx_enhancement *enhancement, hx_error *error) {
    json_t *json = json_loadb(text, size, 0, NULL);
    *enhancement = (hx_enhancement){0};
    const bool is_sound = json && enhancement_from_json(json, enhancement);
    json_decref(json);
    return is_sound ? HX_OK : hx_fail(error, HX_STORAGE_FAILED, "the stored motions and twins cannot be read");
}

/* ---- What users see ---- */

/* A well reaches from the barrier before it to the one after. */
static int first_point(const hx_wells *wells, int well) {
    return wells->tops[(well + wells->count - 1) % wells->count];
}

static json_t *wells_to_json(const hx_wells *wells) {
    json_t *list = json_array();
    for (int well = 0; well < wells->count; well++)
        list = append(list, json_pack("{sf sf sf}", "from", hx_curve_angle(first_point(wells, well)), "bottom",
                                      hx_curve_angle(wells->bottoms[well]), "to", hx_curve_angle(wells->tops[well])));
    return list;
}

static json_t *shares_to_json(const hx_wells *wells, const hx_curve *profile, double thermal_energy) {
    double weights[HX_MOST_WELLS] = {0}, total = 0;
    for (int well = 0; well < wells->count; well++) {
        int point = first_point(wells, well);
        do {
            weights[well] += exp(-profile->at[point] / thermal_energy);
            point = (point + 1) % HX_CURVE_POINTS;
        } while (point != wells->tops[well]);
        total += weights[well];
    }
    json_t *list = json_array();
    for (int well = 0; well < wells->count; well++)
        list = append(list, json_real(total > 0 ? weights[well] / total : 0));
    return list;
}

/* One set of wells serves all states: those of the lowest of their profiles, point by point. */
static hx_wells common_wells(const hx_enhancement *enhancement, int motion) {
    hx_curve lowest;
    hx_wells most = {0};
    for (int point = 0; point < HX_CURVE_POINTS; point++)
        lowest.at[point] = INFINITY;
    for (int32_t twin = 0; twin < enhancement->twins.count; twin++) {
        const hx_motion_profile *profile = &hx_enhancement_profiles(enhancement, twin)[motion];
        if (!profile->is_slow)
            continue;
        for (int point = 0; point < HX_CURVE_POINTS; point++)
            lowest.at[point] = fmin(lowest.at[point], profile->free_energy.at[point]);
        const hx_wells own = hx_find_wells(&profile->free_energy);
        most = own.count > most.count ? own : most;
    }
    /* One state's well may lie on another's barrier, and hide it. */
    const hx_wells wells = hx_find_wells(&lowest);
    return wells.count > 1 ? wells : most;
}

static json_t *describe_motion(const hx_enhancement *enhancement, hx_state *const *states, int index) {
    const hx_motion *motion = &enhancement->motions.items[index];
    const hx_twin *twins = enhancement->twins.items;
    const hx_wells wells = common_wells(enhancement, index);
    json_t *scouted = json_array();
    double highest = 0;
    for (int32_t twin = 0; twin < enhancement->twins.count; twin++) {
        if (twin > 0 && twins[twin].state == twins[twin - 1].state)
            continue;
        const hx_curve *profile = &hx_enhancement_profiles(enhancement, twin)[index].free_energy;
        const double barrier = hx_slowest_barrier(profile, motion);
        highest = fmax(highest, barrier);
        scouted = append(scouted, json_pack("{si sf so}", "state", twins[twin].state, "barrier", barrier, "shares",
                                            shares_to_json(&wells, profile, hx_thermal_energy(states[twin]))));
    }
    return json_pack("{ss so sf sf so so}", "kind", hx_motion_kind_name(motion->kind), "atoms",
                     indices_to_json(motion->atoms, 4), "scale", motion->scale, "barrier", highest, "wells",
                     wells_to_json(&wells), "states", scouted);
}

char *hx_describe_slow_motions(const hx_enhancement *enhancement, hx_state *const *states) {
    int slow[HX_MOST_MOTIONS];
    const int count = hx_enhancement_slow_motions(enhancement, slow);
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        list = append(list, describe_motion(enhancement, states, slow[i]));
    return to_text(list);
}
