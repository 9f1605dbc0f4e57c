#include "inputs/methods.h"

#include "inputs/inputs.h"
#include "scheduler/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

enum { DEFAULT_WATER_PROPOSALS = 1000 };

typedef struct {
    const hx_value *fields;
    const char *prefix;
} field_group;

static const hx_value *find(field_group group, const char *name) {
    char key[64];
    snprintf(key, sizeof key, "%s%s", group.prefix, name);
    return hx_find(group.fields, key);
}

/* Assigns the error to the group's field of this name. */
static hx_status blame(field_group group, const char *name, hx_error *error) {
    char field[HX_ERROR_FIELD_BYTES];
    snprintf(field, sizeof field, "%s%s", group.prefix, name);
    return hx_error_blame(error, field);
}

static hx_status read_count(field_group group, const char *name, int32_t *count, hx_error *error) {
    const int64_t given = hx_as_int(find(group, name), *count);
    if (given < 1 || given > INT32_MAX) {
        hx_fail(error, HX_BAD_INPUT, "must be from 1 to %d", INT32_MAX);
        return blame(group, name, error);
    }
    *count = (int32_t)given;
    return HX_OK;
}

/* A setting without the atoms would be skipped. */
static hx_status refuse_strays(field_group group, hx_error *error) {
    const size_t length = strlen(group.prefix);
    for (uint32_t i = 0; i < group.fields->via.map.size; i++) {
        const msgpack_object_kv *entry = &group.fields->via.map.ptr[i];
        const hx_bytes key = hx_as_bytes(&entry->key);
        if (entry->val.type != MSGPACK_OBJECT_NIL && key.size > length && memcmp(key.data, group.prefix, length) == 0) {
            char field[HX_ERROR_FIELD_BYTES];
            return hx_fail_field(error, HX_BAD_INPUT, hx_copy_text(&entry->key, field, sizeof field),
                                 "it needs %satoms", group.prefix);
        }
    }
    return HX_OK;
}

static hx_status read_atoms(field_group group, const int32_t **atoms, int32_t *count, hx_error *error) {
    const hx_value *list = find(group, "atoms");
    if (!list)
        return refuse_strays(group, error);
    *count = (int32_t)hx_list_size(list);
    if (*count == 0) {
        hx_fail(error, HX_BAD_INPUT, "the list is empty");
        return blame(group, "atoms", error);
    }
    int32_t *copy = calloc((size_t)*count, sizeof *copy);
    if (!copy)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a move's atoms");
    hx_copy_indices(list, copy);
    *atoms = copy;
    return HX_OK;
}

hx_status hx_moves_read_local(hx_moves *moves, const hx_value *fields, const char *prefix, hx_error *error) {
    const field_group group = {fields, prefix};
    hx_local_move *move = &moves->local;
    *move = hx_default_local_move;
    HX_TRY(read_atoms(group, &move->atoms, &move->atom_count, error));
    /* A default gives way to the other radius. */
    const hx_value *least = find(group, "min_radius"), *most = find(group, "max_radius");
    move->least_radius = hx_as_real(least, fmin(move->least_radius, hx_as_real(most, move->most_radius)));
    move->most_radius = hx_as_real(most, fmax(move->most_radius, move->least_radius));
    move->stiffness = hx_as_real(find(group, "stiffness"), move->stiffness);
    return read_count(group, "move_steps", &move->steps, error);
}

hx_status hx_moves_read_water(hx_moves *moves, const hx_value *fields, const char *prefix, hx_error *error) {
    const field_group group = {fields, prefix};
    hx_water_chain *chain = &moves->water;
    *chain = hx_default_water_chain;
    moves->water_proposals = DEFAULT_WATER_PROPOSALS;
    HX_TRY(read_atoms(group, &chain->atoms, &chain->atom_count, error));
    chain->radius = hx_as_real(find(group, "radius"), chain->radius);
    HX_TRY(read_count(group, "proposals", &moves->water_proposals, error));
    return read_count(group, "chain_proposals", &chain->proposals, error);
}

void hx_moves_close(hx_moves *moves) {
    free((void *)moves->local.atoms);
    free((void *)moves->water.atoms);
    *moves = (hx_moves){0};
}

unsigned hx_moves_methods(const hx_moves *moves) {
    return (moves->local.atoms ? HX_METHOD_BIT(HX_METHOD_LOCAL_MD) : 0) |
           (moves->water.atoms ? HX_METHOD_BIT(HX_METHOD_WATER_EXCHANGE) : 0);
}

uint64_t hx_moves_settings(const hx_moves *moves) {
    const double costs[] = {moves->local.steps,
                            moves->local.least_radius,
                            moves->local.most_radius,
                            moves->local.stiffness,
                            MIN(moves->water.proposals, moves->water_proposals),
                            moves->water.radius};
    return XXH3_64bits(costs, sizeof costs);
}

int32_t hx_nearby_states_read(const hx_value *fields) {
    const int64_t nearby = hx_as_int(hx_find(fields, "nearby_states"), 0);
    return (int32_t)MIN(nearby, UINT16_MAX); /* no ladder is longer */
}

/* ---- Of a run ---- */

/* The global steps that are left then keep in phase with the GPU's sorts. */
static int32_t default_local_steps(int64_t steps_per_iteration) {
    enum { QUANTUM = 25 };
    const int32_t steps = (int32_t)MAX(1, steps_per_iteration * 4 / 5);
    return steps >= QUANTUM ? steps - steps % QUANTUM : steps;
}

hx_status hx_run_options_read(hx_run_options *options, const hx_value *fields, int64_t steps_per_iteration,
                              hx_error *error) {
    options->nearby_states = hx_nearby_states_read(fields);
    options->local_steps = default_local_steps(steps_per_iteration);
    options->water_every = hx_run_spec_default(NULL, 0).water_interval;
    HX_TRY(hx_moves_read_local(&options->moves, fields, "local_", error));
    HX_TRY(hx_moves_read_water(&options->moves, fields, "water_", error));
    HX_TRY(read_count((field_group){fields, "local_"}, "steps", &options->local_steps, error));
    return read_count((field_group){fields, "water_"}, "every", &options->water_every, error);
}

void hx_run_options_apply(const hx_run_options *options, hx_run_spec *spec) {
    spec->nearby_states = options->nearby_states;
    if (options->moves.local.atoms) {
        spec->local = options->moves.local;
        spec->local_steps = options->local_steps;
    }
    if (options->moves.water.atoms) {
        spec->water = options->moves.water;
        spec->water_proposals = options->moves.water_proposals;
        spec->water_interval = options->water_every;
    }
}

static json_t *atoms_to_json(const int32_t *atoms, int32_t count) {
    json_t *list = json_array();
    for (int32_t i = 0; i < count; i++) {
        if (json_array_append_new(list, json_integer(atoms[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

/* clang-format off */
static json_t *local_to_json(const hx_run_options *options) {
    const hx_local_move *move = &options->moves.local;
    return json_pack("{so si si sf sf sf}",
                     "local_atoms", atoms_to_json(move->atoms, move->atom_count),
                     "local_steps", options->local_steps,
                     "local_move_steps", move->steps,
                     "local_min_radius", move->least_radius,
                     "local_max_radius", move->most_radius,
                     "local_stiffness", move->stiffness);
}

static json_t *water_to_json(const hx_run_options *options) {
    const hx_water_chain *chain = &options->moves.water;
    return json_pack("{so si si si sf}",
                     "water_atoms", atoms_to_json(chain->atoms, chain->atom_count),
                     "water_every", options->water_every,
                     "water_proposals", options->moves.water_proposals,
                     "water_chain_proposals", chain->proposals,
                     "water_radius", chain->radius);
}
/* clang-format on */

json_t *hx_run_options_to_json(const hx_run_options *options, const hx_value *overrides) {
    json_t *json = json_object();
    int failures = 0;
    if (overrides)
        failures |= json_object_set_new(json, "overrides", hx_json_from_value(overrides));
    if (options->nearby_states > 0)
        failures |= json_object_set_new(json, "nearby_states", json_integer(options->nearby_states));
    if (options->moves.local.atoms)
        failures |= json_object_update_new(json, local_to_json(options));
    if (options->moves.water.atoms)
        failures |= json_object_update_new(json, water_to_json(options));
    if (!failures)
        return json;
    json_decref(json);
    return NULL;
}
