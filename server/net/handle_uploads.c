/* Large fields, sent ahead in pieces. */
#include "net/handlers.h"

#include "model/support/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const double abandoned_seconds = 600;

/* So that the limit on bytes also bounds their number. */
enum { LEAST_CHARGE_BYTES = 4096 };

typedef struct hx_upload {
    int64_t id;
    hx_user *owner;
    char *data;
    int64_t size;
    int64_t received;
    double last_used;
    LIST_ENTRY(hx_upload) link;
} hx_upload;

static int64_t charge_for(int64_t size) {
    return size > LEAST_CHARGE_BYTES ? size : LEAST_CHARGE_BYTES;
}

static void drop(hx_server *server, hx_upload *upload) {
    hx_index_remove(&server->upload_index, upload);
    LIST_REMOVE(upload, link);
    upload->owner->used.upload_bytes -= charge_for(upload->size);
    free(upload->data);
    free(upload);
}

void hx_uploads_sweep(hx_server *server, bool all) {
    const double now = hx_now();
    for (hx_upload *upload = LIST_FIRST(&server->uploads), *next; upload; upload = next) {
        next = LIST_NEXT(upload, link);
        if (all || now - upload->last_used > abandoned_seconds)
            drop(server, upload);
    }
}

static hx_status find(const hx_request *request, int64_t id, hx_upload **upload, hx_error *error) {
    *upload = hx_index_find(&request->server->upload_index, id);
    if (!*upload)
        return hx_fail(error, HX_NOT_FOUND, "upload: there is no upload %" PRId64 "; each can be used once", id);
    if ((*upload)->owner != request->user)
        return hx_fail(error, HX_FORBIDDEN, "upload: %" PRId64 " belongs to another user", id);
    return HX_OK;
}

hx_status hx_upload_take(hx_request *request, int64_t id, char **data, size_t *size, hx_error *error) {
    hx_upload *upload = NULL;
    HX_TRY(find(request, id, &upload, error));
    hx_status status = HX_OK;
    if (upload->received == upload->size) {
        *data = upload->data;
        *size = (size_t)upload->size;
        upload->data = NULL;
    } else {
        status = hx_fail(error, HX_BAD_REQUEST, "its upload has only %" PRId64 " of %" PRId64 " bytes",
                         upload->received, upload->size);
    }
    drop(request->server, upload);
    return status;
}

static hx_status begin(hx_request *request, int64_t size, hx_upload **upload, hx_error *error) {
    HX_TRY(HX_CHECK_LIMIT(request->limits, upload_bytes, size, error));
    HX_TRY(HX_CHECK_LIMIT(request->limits, upload_bytes, request->user->used.upload_bytes + charge_for(size), error));
    hx_upload *begun = malloc(sizeof *begun);
    char *data = malloc((size_t)size + 1);
    if (begun)
        *begun = (hx_upload){.id = request->service->next_id++, .owner = request->user, .data = data, .size = size};
    if (!begun || !data || !hx_index_add(&request->server->upload_index, begun)) {
        free(begun);
        free(data);
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for an upload of %" PRId64 " bytes", size);
    }
    LIST_INSERT_HEAD(&request->server->uploads, begun, link);
    request->user->used.upload_bytes += charge_for(size);
    *upload = begun;
    return HX_OK;
}

static hx_status check_piece(int64_t offset, size_t size, int64_t received, int64_t whole, hx_error *error) {
    if (offset > received)
        return hx_fail(error, HX_BAD_REQUEST, "offset: only %" PRId64 " bytes have come so far", received);
    if ((int64_t)size > whole - offset)
        return hx_fail(error, HX_BAD_REQUEST, "data: goes past the upload's size of %" PRId64 " bytes", whole);
    return HX_OK;
}

static hx_status receive_piece(hx_request *request, hx_error *error) {
    const hx_value *id = hx_field_of(request, "upload");
    const hx_bytes piece = hx_as_bytes(hx_field_of(request, "data"));
    const int64_t offset = hx_as_int(hx_field_of(request, "offset"), 0);
    const int64_t size = hx_as_int(hx_field_of(request, "size"), (int64_t)piece.size);
    hx_upload *upload = NULL;
    if (hx_field_of(request, "data")->type == MSGPACK_OBJECT_MAP)
        return hx_fail(error, HX_BAD_REQUEST, "data: must be a bin");
    if (id) {
        HX_TRY(find(request, hx_as_int(id, 0), &upload, error));
        HX_TRY(check_piece(offset, piece.size, upload->received, upload->size, error));
    } else {
        HX_TRY(check_piece(offset, piece.size, 0, size, error));
        HX_TRY(begin(request, size, &upload, error));
    }
    if (piece.size > 0)
        memcpy(upload->data + offset, piece.data, piece.size);
    if (offset + (int64_t)piece.size > upload->received)
        upload->received = offset + (int64_t)piece.size;
    upload->last_used = hx_now();
    hx_put_int(&request->reply, "upload", upload->id);
    hx_put_int(&request->reply, "received", upload->received);
    return HX_OK;
}

const hx_handler hx_handle_upload = {.steps = HX_STEPS(HX_LOOP(receive_piece))};
