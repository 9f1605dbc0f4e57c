#include "saver.h"

#include "report.h"
#include "session.h"
#include "staging.h"

#include <stdlib.h>

hx_output hx_saver_open(const hx_saver *saver, char *name) {
    json_array_append_new(json_object_get(saver->result, "files"), json_string(name));
    char *path = hx_staging_path(name);
    free(name);
    return hx_output_create(path);
}

hrex_value *hx_fetch_page(const hx_saver *saver, hx_source source, size_t start, size_t count, size_t *got) {
    hrex_value *page = NULL;
    hrex_request *request = NULL;
    do {
        request = hx_job_request(source.op, saver->job);
        hrex_set_text(request, "input", source.input);
        if (source.has_track)
            hrex_set_int(request, "track", (int64_t)source.track);
        hrex_set_int(request, "start", (int64_t)start);
        hrex_set_int(request, "count", (int64_t)count);
    } while (hx_must_repeat(hrex_call(request, &page)));
    *got = (size_t)hrex_as_int(hrex_get(page, "count"), 0);
    if (*got > count || (*got == 0 && hrex_as_int(hrex_get(page, "total"), 0) > 0))
        hx_die("internal", "%s gave %zu items where %zu were asked for", source.op, *got, count);
    return page;
}
