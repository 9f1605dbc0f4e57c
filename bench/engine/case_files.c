#include "case_files.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <zlib.h>

char *hx_case_read(const char *folder, const char *name, size_t *size) {
    char path[PATH_MAX], block[1 << 16], *text = NULL;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    gzFile file = gzopen(path, "rb");
    if (!file)
        return NULL;
    FILE *out = open_memstream(&text, size);
    for (int length = 0; (length = gzread(file, block, sizeof block)) > 0;)
        fwrite(block, 1, length, out);
    fclose(out);
    gzclose(file);
    return text;
}

hx_status hx_case_open(const char *folder, hx_case *loaded, hx_error *error) {
    const hx_model_limits *limits = &hx_default_model_limits;
    size_t system_size = 0, state_size = 0, ladder_size = 0;
    char *system = hx_case_read(folder, "system.xml.gz", &system_size),
         *state = hx_case_read(folder, "state.xml.gz", &state_size);
    char *ladder = hx_case_read(folder, "states.tsv", &ladder_size);
    hx_table *table = NULL;
    *loaded = (hx_case){0};
    hx_status status =
        system && state ? HX_OK : hx_fail(error, HX_BAD_INPUT, "%s lacks system.xml.gz or state.xml.gz", folder);
    if (status == HX_OK)
        status = hx_system_parse(system, system_size, limits, &loaded->system, error);
    if (status == HX_OK)
        status = hx_frame_parse(state, state_size, limits, &loaded->frame, error);
    if (status == HX_OK && ladder)
        status = hx_table_parse(ladder, ladder_size, limits, &table, error);
    const hx_ladder_sources sources = {.table = table, .frame = loaded->frame, .temperature = NAN, .pressure = NAN};
    if (status == HX_OK)
        status = hx_ladder_create(loaded->system, &sources, &loaded->ladder, error);
    hx_table_free(table);
    free(system);
    free(state);
    free(ladder);
    return status;
}

void hx_case_close(hx_case *loaded) {
    hx_ladder_close(&loaded->ladder);
    hx_frame_free(loaded->frame);
    hx_system_free(loaded->system);
}
