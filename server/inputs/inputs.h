/* From the fields of a request, or what a job has stored, to states and coordinates. Any thread may call these. An
 * error's message starts with the name of the field at fault. */
#ifndef HX_INPUTS_INPUTS_H
#define HX_INPUTS_INPUTS_H

#include "engine/engine.h"
#include "inputs/own_tables.h"
#include "inputs/run_options.h"
#include "model/ladder.h"

typedef enum {
    HX_INPUT_XML,
    HX_INPUT_TABLE,
    HX_INPUT_VALUES,
    HX_INPUT_OVERRIDE_VALUES,
    HX_INPUT_PARAMETER_VALUES,
    HX_INPUT_PAIRS,
    HX_INPUT_FRAME, /* this and the rest are coordinates */
    HX_INPUT_POSITIONS,
    HX_INPUT_VELOCITIES,
    HX_INPUT_BOXES,
    HX_INPUT_COUNT,
} hx_input;

/* The names of the fields, and of the stored inputs. */
extern const char *const hx_input_names[HX_INPUT_COUNT];

/* The large fields of a request. One that is absent has no data. */
typedef struct {
    hx_bytes bytes[HX_INPUT_COUNT];
} hx_inputs;

/* Numbers for some replicas: each has its own, or all have the same. */
typedef struct {
    double *values; /* NULL: not given */
    size_t stride;  /* 0: all have the same */
} hx_replica_array;

static inline double *hx_replica_values(const hx_replica_array *array, int32_t replica) {
    return array->values ? array->values + array->stride * (size_t)replica : NULL;
}

/* How many different ones `count` replicas have. */
static inline size_t hx_replica_array_count(const hx_replica_array *array, int32_t count) {
    return !array->values ? 0 : array->stride ? (size_t)count : 1;
}

typedef struct {
    hx_replica_array positions, velocities, boxes;
    hx_frame *frame; /* or NULL */
    double *copies[3];
} hx_coordinates;

/* Parses `frame` alone, and checks its number of atoms. */
hx_status hx_coordinates_read_frame(hx_coordinates *coordinates, const hx_system *system, const hx_inputs *inputs,
                                    const hx_model_limits *limits, hx_error *error);

/* Reads and checks the frame and the arrays, for `count` replicas. New replicas must have positions, and get the
 * System's box unless they have their own. Boxes are reduced, and molecules made whole in them. Close the coordinates
 * whether or not this succeeds. */
hx_status hx_coordinates_read(hx_coordinates *coordinates, const hx_system *system, const hx_inputs *inputs,
                              int32_t count, bool are_new, const hx_model_limits *limits, hx_error *error);
void hx_coordinates_close(hx_coordinates *coordinates);

/* From table or columns and values, set, temperature and pressure. `frame` may be NULL. `system` is the variant that
 * the tables need. */
hx_status hx_ladder_read(const hx_system *system, const hx_value *fields, const hx_inputs *inputs,
                         const hx_frame *frame, const hx_own_tables *tables, const hx_model_limits *limits,
                         hx_ladder *ladder, hx_error *error);

/* What so many states keep of their own tables, on the host. */
int64_t hx_ladder_table_bytes(const hx_system *system, int32_t state_count);

/* The protocol's list of states, which is also how a job stores all of them but their tables. NULL if memory ran out.
 */
json_t *hx_ladder_to_json(const hx_ladder *ladder);

/* The same as text, which the caller frees. It and the next hold the JSON of only one state at a time. */
char *hx_ladder_to_text(const hx_ladder *ladder);
hx_status hx_ladder_from_json(const hx_system *system, const char *text, const hx_own_tables *tables, hx_ladder *ladder,
                              hx_error *error);

/* Changes timestep, friction, constraint_tolerance and seed where they are given. */
hx_status hx_dynamics_read(const hx_value *fields, hx_dynamics *dynamics, hx_error *error);

/* With a random seed. */
hx_dynamics hx_dynamics_default(void);

#endif
