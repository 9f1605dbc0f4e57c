/* --tables: a JSON file that gives each state its own values for parts of the System's parameter tables. */
#ifndef HX_CLI_TABLES_H
#define HX_CLI_TABLES_H

#include "hrex.h"
#include "input.h"

#include <jansson.h>

/* Sets `overrides` and `override_values`, if there is a file. `system` is the reply to load_system. */
void hx_tables_send(const hx_input *file, const json_t *system, hrex_request *request);

/* The way back, for a reply that has those two fields with whole rows: a new object to be saved as such a file. */
json_t *hx_tables_of_reply(const hrex_value *reply, const json_t *system, size_t state_count);

#endif
