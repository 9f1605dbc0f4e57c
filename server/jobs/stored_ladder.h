/* Reads a job's ladder from its stored JSON, a state at a time: parsed whole, it would take ten times the memory. */
#ifndef HX_JOBS_STORED_LADDER_H
#define HX_JOBS_STORED_LADDER_H

#include <jansson.h>

/* The next state, or NULL. `*cursor` starts at the text. */
json_t *hx_next_stored_state(const char **cursor, const char *end);

/* kT in kJ/mol. Each is NaN where those states differ in temperature. */
typedef struct {
    double of_all;
    double of_ends;
} hx_thermal_energies;

hx_thermal_energies hx_stored_thermal_energies(const char *states);

/* Of one state. */
double hx_stored_thermal_energy(const char *states, int index);

#endif
