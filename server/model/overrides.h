/* What the model's own files share of parameter tables and their overrides. */
#ifndef HX_MODEL_OVERRIDES_H
#define HX_MODEL_OVERRIDES_H

#include "base/build.h"
#include "model/parameters.h"

/* Describes the tables of forces that have been read, and lists them. */
void hx_list_parameter_tables(hx_build *build, hx_system *system);

/* Refuses a table or a row that is not there. `rows` may be NULL. */
hx_status hx_check_table_rows(const hx_system *system, int index, const int32_t *rows, int32_t count, hx_error *error);

/* One of the values of an override that has been checked. */
typedef struct {
    int32_t row;
    int column;
    double value;
    bool changes; /* it is not the System's own */
} hx_override_entry;

size_t hx_override_size(const hx_parameter_table *table, const hx_override *override);
hx_override_entry hx_override_entry_at(const hx_parameter_table *table, const hx_override *override, size_t index);

/* Checks overrides, and writes them into a state's values. Refuses a change to a row that does not vary. */
hx_status hx_overrides_apply(const hx_system *system, const hx_overrides *overrides, double *parameters,
                             hx_error *error);

/* A kept copy with forces and parameter tables of its own, which shares the arrays that those point to. */
hx_system *hx_system_copy(hx_build *build, const hx_system *system);

/* The same, with room at the ends of its lists for so many more forces of one table each. */
hx_system *hx_system_copy_with_room(hx_build *build, const hx_system *system, int more_forces);

/* Lets the marked rows of one of `variant`'s tables vary. It is called for each of the tables in turn. */
void hx_vary_table(hx_build *build, hx_system *variant, hx_parameter_table *table, const uint8_t *marks);

#endif
