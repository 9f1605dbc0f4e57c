/* SYSTEM and its states on the device, for the commands that drive replicas themselves. */
#ifndef HX_CLI_RESIDENT_H
#define HX_CLI_RESIDENT_H

#include "session.h"

typedef struct {
    const hx_options *options;
    hx_inputs inputs;
    json_t *system, *ladder; /* the replies to load_system and define_states */
    size_t state_count;
} hx_resident;

/* Begins the session, whose end frees the ladder and its replicas. */
hx_resident hx_resident_open(const hx_options *options);
void hx_resident_close(hx_resident *resident);

/* A replica of STATE in the first state, with its own random stream. Returns its id. */
int64_t hx_resident_add_replica(const hx_resident *resident, int64_t stream);

/* A new object with the device, model and precision. */
json_t *hx_resident_describe(const hx_resident *resident);

#endif
