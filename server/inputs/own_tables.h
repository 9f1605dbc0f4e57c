/* The parameter tables that a ladder's states have of their own: the fields overrides and override_values. */
#ifndef HX_INPUTS_OWN_TABLES_H
#define HX_INPUTS_OWN_TABLES_H

#include "model/parameters.h"
#include "proto/codec.h"
#include "service/systems.h"

/* All zero if the states have none. */
typedef struct {
    int32_t state_count; /* 1 serves a ladder of any length */
    hx_overrides *states;
    hx_system *variant; /* in which their rows vary, until it is adopted; NULL if none does */
    char pattern[HX_HASH_BYTES];
    int64_t most_bytes; /* that a ladder may keep of them */

    hx_override *items;
    int32_t *rows;
    double *values;
} hx_own_tables;

/* On any thread. `parts` is the field overrides, or NULL. Close the tables whether or not this succeeds. */
hx_status hx_own_tables_read(hx_own_tables *tables, const hx_system *system, const hx_value *parts, hx_bytes values,
                             const hx_limits *limits, hx_error *error);

/* On the loop: exchanges a reference to the System for one to the variant that the states need, if they need one. */
hx_status hx_own_tables_adopt(hx_own_tables *tables, hx_loaded_system **loaded, hx_error *error);

void hx_own_tables_close(hx_own_tables *tables);

#endif
