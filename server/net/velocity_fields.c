/* From the fields of add_velocity_force to the new System's XML. */
#include "net/handlers.h"

#include "base/build.h"
#include "model/forces/velocity_force.h"

enum { MOST_GLOBALS = 4096 };

typedef struct {
    const hx_request *request;
    int32_t atom_count;
    hx_velocity_force_text force;
} reading;

/* NULL unless it is a str. */
static const char *keep_text(hx_build *build, const hx_value *value) {
    const size_t capacity = hx_as_bytes(value).size + 1;
    return value && value->type == MSGPACK_OBJECT_STR ? hx_copy_text(value, HX_KEEP(build, capacity, char), capacity)
                                                      : NULL;
}

static void read_parameters(hx_build *build, reading *state) {
    const hx_value *names = hx_field_of(state->request, "parameters");
    const hx_bytes bytes = state->request->inputs.bytes[HX_INPUT_PARAMETER_VALUES];
    const size_t count = hx_list_size(names);
    const size_t atoms = (size_t)state->atom_count;
    if (count > HX_MAX_VELOCITY_PARAMETERS)
        hx_build_fail_field(build, HX_LIMIT_EXCEEDED, "parameters", "there are at most %d", HX_MAX_VELOCITY_PARAMETERS);
    if (bytes.size != count * atoms * sizeof(double))
        hx_build_fail_field(build, HX_BAD_INPUT, "parameter_values",
                            "has %zu bytes, but %zu parameters of %zu particles take %zu", bytes.size, count, atoms,
                            count * atoms * sizeof(double));
    const char **kept_names = HX_KEEP(build, count, const char *);
    const double **columns = HX_KEEP(build, count, const double *);
    for (size_t i = 0; i < count; i++) {
        kept_names[i] = keep_text(build, hx_list_item(names, i));
        columns[i] = hx_keep_copy(build, bytes.data + i * atoms * sizeof(double), atoms, sizeof(double));
    }
    state->force.parameter_count = (int)count;
    state->force.parameter_names = kept_names;
    state->force.particle_count = state->atom_count;
    state->force.parameters = columns;
}

static void read_globals(hx_build *build, reading *state) {
    const hx_value *map = hx_field_of(state->request, "globals");
    const uint32_t count = map ? map->via.map.size : 0;
    if (count > MOST_GLOBALS)
        hx_build_fail_field(build, HX_LIMIT_EXCEEDED, "globals", "there are at most %d", MOST_GLOBALS);
    hx_global *globals = HX_KEEP(build, count, hx_global);
    for (uint32_t i = 0; i < count; i++)
        globals[i] = (hx_global){keep_text(build, &map->via.map.ptr[i].key), hx_as_real(&map->via.map.ptr[i].val, 0)};
    state->force.global_count = (int)count;
    state->force.globals = globals;
}

static void read_force(hx_build *build, void *argument) {
    reading *state = argument;
    const hx_value *fields = state->request->fields;
    state->force = (hx_velocity_force_text){
        .name = keep_text(build, hx_find(fields, "name")),
        .radial = keep_text(build, hx_find(fields, "radial")),
        .cutoff = hx_as_real(hx_find(fields, "cutoff"), 0),
        .periodic = hx_as_bool(hx_find(fields, "periodic"), true),
        .definitions = keep_text(build, hx_find(fields, "definitions")),
        .thermostat = hx_as_bool(hx_find(fields, "thermostat"), false),
    };
    for (size_t axis = 0; axis < 3; axis++) {
        state->force.pair[axis] = keep_text(build, hx_list_item(hx_find(fields, "pair"), axis));
        state->force.body[axis] = keep_text(build, hx_list_item(hx_find(fields, "body"), axis));
    }
    read_parameters(build, state);
    read_globals(build, state);
}

hx_status hx_request_write_velocity_force(hx_request *request, const hx_loaded_system *loaded, hx_error *error) {
    reading state = {.request = request, .atom_count = loaded->system->atom_count};
    hx_bytes *xml = &request->inputs.bytes[HX_INPUT_XML];
    hx_arena *arena = NULL;
    HX_TRY(hx_build_run(read_force, &state, &arena, error));
    const hx_status status = hx_velocity_force_add(loaded->xml, loaded->xml_size, &state.force,
                                                   &request->uploads[HX_INPUT_XML], &xml->size, error);
    xml->data = request->uploads[HX_INPUT_XML];
    hx_arena_free(arena);
    return status;
}
