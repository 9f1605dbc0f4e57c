#include "net/request.h"

#include "net/in_flight.h"

#include <stdalign.h>
#include <stdlib.h>
#include <sys/param.h>

/* ---- Memory ---- */

typedef struct hx_block {
    struct hx_block *next;
    alignas(max_align_t) char data[];
} hx_block;

hx_status hx_request_charge(hx_request *request, double bytes, const char *what, hx_error *error) {
    enum { ALWAYS_GRANTED_BYTES = 16 << 10 };
    if ((double)request->charge.bytes + bytes > ALWAYS_GRANTED_BYTES && request->op != HX_OP_FREE_REPLICAS)
        return hx_charge_add(&request->charge, &request->user->budget, bytes, what, error);
    hx_charge_force(&request->charge, &request->user->budget, bytes);
    return HX_OK;
}

hx_status hx_request_reserve(hx_request *request, double bytes) {
    const double total = (double)request->user->used.request_bytes + bytes;
    HX_TRY(HX_CHECK_LIMIT(request->limits, request_bytes, total, &request->error));
    HX_TRY(hx_request_charge(request, bytes, "the request", &request->error));
    request->user->used.request_bytes += (int64_t)bytes;
    request->bytes += (int64_t)bytes;
    return HX_OK;
}

void *hx_request_allocate(hx_request *request, size_t count, size_t size) {
    if (request->error.status != HX_OK || hx_request_reserve(request, (double)count * (double)size) != HX_OK)
        return NULL;
    hx_block *block = calloc(1, sizeof *block + count * size);
    if (!block) {
        hx_fail(&request->error, HX_OUT_OF_MEMORY, "no memory for %zu bytes", count * size);
        return NULL;
    }
    block->next = request->blocks;
    request->blocks = block;
    return block->data;
}

void hx_request_free_blocks(hx_request *request) {
    for (hx_block *block = request->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

bool hx_request_is_small(const hx_request *request) {
    return request->bytes < HX_SMALL_BYTES;
}

/* ---- For handlers ---- */

hx_status hx_request_check_fields(const hx_request *request, const char *const *known, hx_error *error) {
    const hx_value *fields = hx_field_of(request, "fields");
    for (size_t i = 0; i < hx_list_size(fields); i++) {
        const char *const *name = known;
        while (*name && !hx_text_equals(hx_list_item(fields, i), *name))
            name++;
        char text[HX_NAME_BYTES];
        if (!*name)
            return hx_fail_field(error, HX_BAD_REQUEST, "fields", "%s has no '%s'; it has %s%s%s",
                                 hx_request_types[request->op].name,
                                 hx_copy_text(hx_list_item(fields, i), text, sizeof text), known[0],
                                 known[1] ? " and " : "", known[1] ? known[1] : "");
    }
    return HX_OK;
}

bool hx_request_wants(const hx_request *request, const char *field) {
    return hx_list_has_text(hx_field_of(request, "fields"), field);
}

hx_page hx_request_page(const hx_request *request, int64_t total, int64_t item_bytes) {
    const int64_t fitting = MAX(1, MIN(HX_CHUNK_BYTES, request->limits->message_bytes / 2) / item_bytes);
    const int64_t start = MIN(total, hx_as_int(hx_field_of(request, "start"), 0));
    const int64_t wanted = hx_as_int(hx_field_of(request, "count"), INT64_MAX);
    return (hx_page){start, MIN(MIN(wanted, fitting), total - start)};
}

void hx_put_page(hx_writer *reply, hx_page part, int64_t total) {
    hx_put_int(reply, "start", part.start);
    hx_put_int(reply, "count", part.count);
    hx_put_int(reply, "total", total);
}

static void on_probed(hx_task *task) {
    hx_task *request = &HX_CONTAINER(task, hx_probe, activity.task)->request->task;
    request->done(request);
}

void hx_request_probe(hx_request *request, hx_probe *probe, hx_resident *resident, int32_t replicas, int32_t states) {
    probe->request = request;
    probe->activity.task.done = on_probed;
    probe->activity.resident = resident;
    probe->activity.new_replicas = replicas;
    probe->activity.new_states = states;
    probe->activity.is_probe = true;
    hx_request_await(request, NULL, &probe->activity);
    hx_worker_submit(&probe->activity);
}

hx_status hx_activity_outcome(const hx_activity *activity, hx_error *error) {
    if (activity->outcome.status != HX_OK)
        *error = activity->outcome;
    return activity->outcome.status;
}
