#include "proto/requests.h"

#include "proto/run_options.h"

/* clang-format off */
#define FIELDS(...) (const hx_field[]){__VA_ARGS__, {0}}
#define NO_FIELDS (const hx_field[]){{0}}
#define NEEDS(name, type) {name, HX_FIELD_##type, true, NULL}
#define TAKES(name, type) {name, HX_FIELD_##type, false, NULL}

#define PLACE TAKES("device", NAME), TAKES("precision", NAME)
#define OVERRIDES {"overrides", HX_FIELD_MAPS, false, \
                   FIELDS(NEEDS("table", NAME), TAKES("column", NAME), TAKES("rows", INTS))}
#define STATES TAKES("table", DATA), TAKES("columns", NAMES), TAKES("values", F64), TAKES("set", REALS_BY_NAME), \
               TAKES("temperature", REAL), TAKES("pressure", REAL), OVERRIDES, TAKES("override_values", F64)
#define COORDINATES TAKES("frame", DATA), TAKES("positions", F64), TAKES("velocities", F64), TAKES("boxes", F64)
#define DYNAMICS TAKES("timestep", REAL), TAKES("friction", REAL), TAKES("constraint_tolerance", REAL), \
                 TAKES("seed", INT)
#define PAGE TAKES("start", INT), TAKES("count", INT)
#define NEARBY TAKES("nearby_states", INT)
#define LOCAL_MOVE(prefix) TAKES(prefix "move_steps", INT), TAKES(prefix "min_radius", REAL), \
                           TAKES(prefix "max_radius", REAL), TAKES(prefix "stiffness", REAL)
#define WATER_CHAIN(prefix) TAKES(prefix "radius", REAL), TAKES(prefix "proposals", INT), \
                            TAKES(prefix "chain_proposals", INT)
#define SEARCH NEEDS("replicas", INTS), NEEDS("distance", REAL), TAKES("atoms", INTS), TAKES("periodic", BOOL)

/* The field that carries each type of run option. */
#define CARRIER_BOOL HX_FIELD_BOOL
#define CARRIER_INT HX_FIELD_INT
#define CARRIER_REAL HX_FIELD_REAL
#define CARRIER_CHOICE HX_FIELD_NAME
#define CARRIER_ATOMS HX_FIELD_INTS
#define CARRIER_TORSIONS HX_FIELD_QUADRUPLES
#define CARRIER_TEXTS HX_FIELD_NAMES

static const hx_field submit_fields[] = {
    NEEDS("system", NAME), TAKES("key", NAME), TAKES("reuse", BOOL), TAKES("name", NAME), STATES, COORDINATES, PLACE,
#define HX_RUN_OPTION(name, type, ...) {#name, CARRIER_##type, HX_RUN_OPTION_##name == HX_REQUIRED_RUN_OPTION, NULL},
#include "proto/run_options.def"
#undef HX_RUN_OPTION
    {0},
};

const hx_request_type hx_request_types[HX_OP_COUNT] = {
    [HX_OP_HELLO] = {"hello", NO_FIELDS},
    [HX_OP_STATUS] = {"status", NO_FIELDS},
    [HX_OP_UPLOAD] = {"upload", FIELDS(TAKES("upload", INT), TAKES("size", INT), TAKES("offset", INT),
                                       NEEDS("data", DATA))},
    [HX_OP_LOAD_SYSTEM] = {"load_system", FIELDS(TAKES("xml", DATA), TAKES("system", NAME), TAKES("fields", NAMES))},
    [HX_OP_FREE_SYSTEM] = {"free_system", FIELDS(NEEDS("system", NAME))},
    [HX_OP_DEFINE_STATES] = {"define_states", FIELDS(NEEDS("system", NAME), STATES, TAKES("frame", DATA), PLACE)},
    [HX_OP_FREE_STATES] = {"free_states", FIELDS(NEEDS("ladder", INT))},
    [HX_OP_RESIDENT] = {"resident", FIELDS(TAKES("all", BOOL))},
    [HX_OP_CREATE_REPLICAS] = {"create_replicas", FIELDS(NEEDS("ladder", INT), TAKES("states", INTS), COORDINATES,
                                                         DYNAMICS, TAKES("streams", INTS), TAKES("steps", INTS),
                                                         TAKES("thermalize", BOOL), TAKES("constrain", BOOL))},
    [HX_OP_READ_REPLICAS] = {"read_replicas", FIELDS(NEEDS("replicas", INTS), TAKES("fields", NAMES))},
    [HX_OP_WRITE_REPLICAS] = {"write_replicas", FIELDS(NEEDS("replicas", INTS), TAKES("states", INTS), COORDINATES,
                                                       DYNAMICS, TAKES("streams", INTS), TAKES("steps", INTS),
                                                       TAKES("thermalize", BOOL), TAKES("constrain", BOOL))},
    [HX_OP_FREE_REPLICAS] = {"free_replicas", FIELDS(NEEDS("replicas", INTS))},
    [HX_OP_EVALUATE] = {"evaluate", FIELDS(NEEDS("replicas", INTS), TAKES("ladder", INT), TAKES("states", INTS),
                                           TAKES("fields", NAMES))},
    [HX_OP_ENERGY_MATRIX] = {"energy_matrix", FIELDS(NEEDS("replicas", INTS), TAKES("ladder", INT),
                                                     TAKES("states", INTS), NEARBY)},
    [HX_OP_STEP] = {"step", FIELDS(NEEDS("replicas", INTS), NEEDS("steps", INT), TAKES("fields", NAMES), NEARBY)},
    [HX_OP_MINIMIZE] = {"minimize", FIELDS(NEEDS("replicas", INTS), TAKES("tolerance", REAL),
                                           TAKES("max_evaluations", INT))},
    [HX_OP_EXCHANGE] = {"exchange", FIELDS(NEEDS("replicas", INTS), TAKES("round", INT), NEARBY)},
    [HX_OP_SUBMIT] = {"submit", submit_fields},
    [HX_OP_WATCH] = {"watch", FIELDS(NEEDS("job", INT), TAKES("timeout", REAL))},
    [HX_OP_JOBS] = {"jobs", FIELDS(TAKES("before", INT), TAKES("count", INT), TAKES("all", BOOL))},
    [HX_OP_RESULT] = {"result", FIELDS(NEEDS("job", INT), TAKES("estimate", BOOL))},
    [HX_OP_FETCH_SAMPLES] = {"fetch_samples", FIELDS(NEEDS("job", INT), PAGE)},
    [HX_OP_FETCH_FRAMES] = {"fetch_frames", FIELDS(NEEDS("job", INT), NEEDS("track", INT), PAGE)},
    [HX_OP_FETCH_LAST] = {"fetch_last", FIELDS(NEEDS("job", INT), NEEDS("track", INT))},
    [HX_OP_FETCH_INPUT] = {"fetch_input", FIELDS(NEEDS("job", INT), NEEDS("input", NAME), PAGE)},
    [HX_OP_CANCEL] = {"cancel", FIELDS(NEEDS("job", INT))},
    [HX_OP_PAUSE] = {"pause", FIELDS(NEEDS("job", INT))},
    [HX_OP_RESUME] = {"resume", FIELDS(NEEDS("job", INT))},
    [HX_OP_EXTEND] = {"extend", FIELDS(NEEDS("job", INT), NEEDS("time", REAL))},
    [HX_OP_DELETE] = {"delete", FIELDS(NEEDS("job", INT))},
    [HX_OP_USAGE] = {"usage", FIELDS(TAKES("since", REAL))},
    [HX_OP_PROFILE] = {"profile", FIELDS(NEEDS("replicas", INTS), NEEDS("steps", INT))},
    [HX_OP_READ_PARAMETERS] = {"read_parameters", FIELDS(NEEDS("system", NAME), NEEDS("table", NAME), PAGE)},
    [HX_OP_EVALUATE_FRAMES] = {"evaluate_frames", FIELDS(NEEDS("ladder", INT), NEEDS("positions", NUMBERS),
                                                         TAKES("boxes", F64), TAKES("states", INTS),
                                                         TAKES("pairs", NUMBERS), TAKES("fields", NAMES),
                                                         TAKES("globals", NAMES), TAKES("tables", NAMES),
                                                         TAKES("single_positions", BOOL),
                                                         TAKES("single_gradients", BOOL))},
    [HX_OP_STEP_LOCAL] = {"step_local", FIELDS(NEEDS("replicas", INTS), NEEDS("atoms", INTS), NEEDS("steps", INT),
                                               LOCAL_MOVE(""), TAKES("fields", NAMES), NEARBY)},
    [HX_OP_EXCHANGE_WATER] = {"exchange_water", FIELDS(NEEDS("replicas", INTS), NEEDS("atoms", INTS), WATER_CHAIN(""))},
    [HX_OP_ADD_VELOCITY_FORCE] = {"add_velocity_force",
                                  FIELDS(NEEDS("system", NAME), TAKES("radial", STR), TAKES("pair", VECTOR),
                                         TAKES("body", VECTOR), TAKES("definitions", STR), TAKES("cutoff", REAL),
                                         TAKES("periodic", BOOL), TAKES("parameters", NAMES),
                                         TAKES("parameter_values", F64), TAKES("globals", REALS_BY_NAME),
                                         TAKES("thermostat", BOOL), TAKES("name", NAME), TAKES("fields", NAMES))},
    [HX_OP_NEIGHBOURS] = {"neighbours", FIELDS(SEARCH, TAKES("max_pairs", INT))},
    [HX_OP_CLUSTERS] = {"clusters", FIELDS(SEARCH)},
    [HX_OP_DOWNLOAD] = {"download", FIELDS(NEEDS("download", INT), PAGE)},
    [HX_OP_CHOOSE_LADDER] = {"choose_ladder", FIELDS(NEEDS("ladder", INT), TAKES("frame", DATA), TAKES("positions", F64),
                                                     TAKES("boxes", F64), DYNAMICS, TAKES("minimize", BOOL),
                                                     TAKES("time", REAL), TAKES("equilibrate", REAL),
                                                     TAKES("exchange_every", REAL), TAKES("overlap", REAL),
                                                     TAKES("max_states", INT), TAKES("search", DATA))},
    [HX_OP_SURFACE] = {"surface", FIELDS(NEEDS("job", INT), NEEDS("variables", NAMES), TAKES("bins", INTS),
                                         TAKES("lower", REALS_BY_NAME), TAKES("upper", REALS_BY_NAME),
                                         TAKES("state", INT))},
    [HX_OP_STOP] = {"stop", FIELDS(TAKES("request", INT), TAKES("user", NAME))},
};
/* clang-format on */

static void begin_message(hx_writer *writer, int64_t id) {
    hx_writer_init(writer);
    if (id >= 0)
        hx_put_int(writer, "id", id);
    else
        hx_put_nil(writer, "id");
}

void hx_request_begin(hx_writer *writer, hx_op op, int64_t id) {
    begin_message(writer, id);
    hx_put_text(writer, "op", hx_request_types[op].name);
}

void hx_reply_begin(hx_writer *writer, int64_t id) {
    begin_message(writer, id);
    writer->keeps_text_printable = true;
    hx_put_bool(writer, "ok", true);
}

void hx_reply_error(hx_writer *writer, int64_t id, const char *code, const char *message, const char *field,
                    int64_t frame) {
    begin_message(writer, id);
    writer->keeps_text_printable = true;
    hx_put_bool(writer, "ok", false);
    hx_begin_map(writer, "error");
    hx_put_text(writer, "code", code);
    hx_put_text(writer, "message", message);
    hx_put_text(writer, "field", field);
    if (frame >= 0)
        hx_put_int(writer, "frame", frame);
    hx_end(writer);
}
