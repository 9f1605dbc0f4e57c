/* What OpenMM calls a State: positions, a box, and perhaps velocities and global parameters. */
#ifndef HX_MODEL_FRAME_H
#define HX_MODEL_FRAME_H

#include "model/system.h"

typedef struct {
    int32_t atom_count;
    double *positions;  /* [atom_count][3] */
    double *velocities; /* or NULL */
    bool has_box;
    hx_box box;
    int parameter_count;
    hx_global *parameters; /* as saved: it may name parameters that are not the System's globals */
    /* Attributes of <State> that hrex writes, and OpenMM ignores. NaN where it has none. */
    double temperature, pressure;
    hx_arena *arena;
} hx_frame;

hx_status hx_frame_parse(const char *xml, size_t size, const hx_model_limits *limits, hx_frame **frame,
                         hx_error *error);
void hx_frame_free(hx_frame *frame);

/* The System's barostat, with the temperature, pressures and surface tension that the frame has for it, if any. Where
 * the System has none, the temperature is that of any barostat that the frame was saved with, or 0. A
 * thermostat's temperature comes before a barostat's, both in the frame and in the System. */
hx_barostat hx_frame_barostat(const hx_frame *frame, const hx_system *system);

/* Refuses positions or velocities ([atom_count][3]) with a number that is not finite; `what` names them. */
hx_status hx_check_finite_vectors(const double *vectors, int32_t atom_count, const char *what, hx_error *error);

#endif
