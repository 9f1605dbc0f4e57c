/* The input is a ladder file, for a System with a barostat and two globals. */
#include "exercise.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const hx_system system = {
        .global_count = 2,
        .globals = (hx_global[]){{"lambda_sterics", 1}, {"k", 0}},
        .barostat = {.kind = HX_BAROSTAT_ISOTROPIC, .pressure = 1, .temperature = 300},
    };
    hx_table *table;
    hx_error error;
    if (!accepted(hx_table_parse((const char *)data, size, &hx_default_model_limits, &table, &error), &error))
        return 0;
    REQUIRE(table->row_count > 0 && table->column_count > 0);
    for (int i = 0; i < table->row_count * table->column_count; i++)
        REQUIRE(isfinite(table->values[i]));
    hx_ladder ladder;
    const hx_ladder_sources sources = {.table = table, .temperature = NAN, .pressure = NAN};
    if (accepted(hx_ladder_create(&system, &sources, &ladder, &error), &error)) {
        REQUIRE(ladder.count == table->row_count);
        hx_ladder_close(&ladder);
    }
    hx_table_free(table);
    return 0;
}
