/* A ladder: a table with a row for each state, and how its columns combine with other sources into states. */
#ifndef HX_MODEL_LADDER_H
#define HX_MODEL_LADDER_H

#include "model/frame.h"
#include "model/state.h"

typedef struct {
    int column_count;
    const char **columns; /* "temperature", "pressure" or a global parameter's name */
    int32_t row_count;
    double *values; /* [row_count][column_count] */
    int32_t *lines; /* in the file, for messages: the header's, then each row's; or NULL */
    hx_arena *arena;
} hx_table;

/* Reads a ladder file's text. */
hx_status hx_table_parse(const char *text, size_t size, const hx_model_limits *limits, hx_table **table,
                         hx_error *error);
void hx_table_free(hx_table *table);

/* A parameter comes from the table, else `settings`, else the frame, else the System. Temperature and pressure come
 * from the table, else from here, else the frame, else the System's barostat; failing all, the temperature is 300 K. */
typedef struct {
    const hx_table *table; /* NULL: one state, or one for each of `overrides` */
    int setting_count;
    const hx_global *settings;
    const hx_frame *frame; /* or NULL */
    double temperature;    /* NaN: not given */
    double pressure;       /* NaN: not given */
    /* Each state's own parameters, if the System is a variant (parameters.h): none, one for all, or one a row. */
    int32_t override_count;
    const hx_overrides *overrides;
} hx_ladder_sources;

/* How far the making of a ladder came. */
typedef struct {
    enum { HX_LADDER_SIZES, HX_LADDER_PRESSURE, HX_LADDER_SETTINGS, HX_LADDER_COLUMNS, HX_LADDER_STATES } stage;
    int32_t state;
} hx_ladder_progress;

typedef struct {
    int32_t count;
    hx_state **states;
    hx_ladder_progress failed_at; /* if hx_ladder_create fails */
} hx_ladder;

/* Refuses unknown names, values out of range, and a pressure without a barostat. */
hx_status hx_ladder_create(const hx_system *system, const hx_ladder_sources *sources, hx_ladder *ladder,
                           hx_error *error);
void hx_ladder_close(hx_ladder *ladder);

typedef enum { HX_LADDER_FAULT_ELSEWHERE, HX_LADDER_FAULT_IN_TABLE, HX_LADDER_FAULT_IN_SETTINGS } hx_ladder_fault;

/* Which source made hx_ladder_create fail. It may make the ladder again without each of them. */
hx_ladder_fault hx_ladder_find_fault(const hx_system *system, hx_ladder_sources sources, hx_ladder_progress failed_at);

#endif
