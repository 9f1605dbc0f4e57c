/* What passes in pieces: large fields that are sent ahead, and large results that are fetched afterwards. */
#include "net/handlers.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const double abandoned_seconds = 600;

/* Each transfer is charged at least this, so that the limit on bytes also bounds their number. */
enum { LEAST_CHARGE_BYTES = 4096 };

typedef struct hx_transfer {
    int64_t id;
    hx_user *owner;
    bool is_download;
    char *data;
    int64_t size;
    int64_t received;
    hx_charge charge;
    double last_used;
    LIST_ENTRY(hx_transfer) link;
} hx_transfer;

static int64_t charge_for(int64_t size) {
    return size > LEAST_CHARGE_BYTES ? size : LEAST_CHARGE_BYTES;
}

static void drop(hx_server *server, hx_transfer *transfer) {
    hx_index_remove(&server->transfer_index, transfer);
    LIST_REMOVE(transfer, link);
    transfer->owner->used.upload_bytes -= charge_for(transfer->size);
    hx_charge_release(&transfer->charge);
    free(transfer->data);
    free(transfer);
}

void hx_transfers_sweep(hx_server *server, bool all) {
    const double now = hx_now();
    for (hx_transfer *transfer = LIST_FIRST(&server->transfers), *next; transfer; transfer = next) {
        next = LIST_NEXT(transfer, link);
        if (all || now - transfer->last_used > abandoned_seconds)
            drop(server, transfer);
    }
}

static hx_status find(const hx_request *request, int64_t id, bool is_download, hx_transfer **transfer,
                      hx_error *error) {
    const char *kind = is_download ? "download" : "upload";
    *transfer = hx_index_find(&request->server->transfer_index, id);
    if (!*transfer || (*transfer)->is_download != is_download)
        return hx_fail_field(error, HX_NOT_FOUND, kind, "there is no %s %" PRId64 "; each can be used once", kind, id);
    if ((*transfer)->owner != request->user)
        return hx_fail_field(error, HX_FORBIDDEN, kind, "%" PRId64 " belongs to another user", id);
    return HX_OK;
}

/* Adds a transfer that has no data yet. */
static hx_status add(hx_request *request, int64_t size, hx_transfer **transfer, hx_error *error) {
    HX_TRY(HX_CHECK_LIMIT(request->limits, upload_bytes, size, error));
    HX_TRY(HX_CHECK_LIMIT(request->limits, upload_bytes, request->user->used.upload_bytes + charge_for(size), error));
    hx_charge charge = {0};
    HX_TRY(hx_charge_add(&charge, &request->user->budget, (double)charge_for(size), "the transfer", error));
    hx_transfer *added = malloc(sizeof *added);
    if (added)
        *added = (hx_transfer){.id = request->service->next_id++,
                               .owner = request->user,
                               .size = size,
                               .charge = charge,
                               .last_used = hx_now()};
    if (!added || !hx_index_add(&request->server->transfer_index, added)) {
        hx_charge_release(&charge);
        free(added);
        hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a transfer");
        return HX_OUT_OF_MEMORY;
    }
    LIST_INSERT_HEAD(&request->server->transfers, added, link);
    request->user->used.upload_bytes += charge_for(size);
    *transfer = added;
    return HX_OK;
}

/* ---- Uploads ---- */

hx_status hx_upload_take(hx_request *request, int64_t id, char **data, size_t *size, hx_error *error) {
    hx_transfer *upload = NULL;
    HX_TRY(find(request, id, false, &upload, error));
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

static hx_status begin(hx_request *request, int64_t size, hx_transfer **upload, hx_error *error) {
    HX_TRY(add(request, size, upload, error));
    (*upload)->data = malloc((size_t)size + 1);
    if ((*upload)->data)
        return HX_OK;
    drop(request->server, *upload);
    hx_fail(error, HX_OUT_OF_MEMORY, "no memory for an upload of %" PRId64 " bytes", size);
    return HX_OUT_OF_MEMORY;
}

static hx_status check_piece(int64_t offset, size_t size, int64_t received, int64_t whole, hx_error *error) {
    if (offset > received)
        return hx_fail_field(error, HX_BAD_REQUEST, "offset", "only %" PRId64 " bytes have come so far", received);
    if ((int64_t)size > whole - offset)
        return hx_fail_field(error, HX_BAD_REQUEST, "data", "goes past the upload's size of %" PRId64 " bytes", whole);
    return HX_OK;
}

static hx_status receive_piece(hx_request *request, hx_error *error) {
    const hx_value *id = hx_field_of(request, "upload");
    const hx_bytes piece = hx_as_bytes(hx_field_of(request, "data"));
    const int64_t offset = hx_as_int(hx_field_of(request, "offset"), 0);
    const int64_t size = hx_as_int(hx_field_of(request, "size"), (int64_t)piece.size);
    hx_transfer *upload = NULL;
    if (hx_field_of(request, "data")->type == MSGPACK_OBJECT_MAP)
        return hx_fail_field(error, HX_BAD_REQUEST, "data", "must be a bin");
    if (id) {
        HX_TRY(find(request, hx_as_int(id, 0), false, &upload, error));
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

/* ---- Downloads ---- */

hx_status hx_download_offer(hx_request *request, void *data, size_t size, int64_t *id, hx_error *error) {
    hx_transfer *download = NULL;
    HX_TRY(add(request, (int64_t)size, &download, error));
    download->is_download = true;
    download->data = data;
    *id = download->id;
    return HX_OK;
}

void hx_download_withdraw(hx_request *request, int64_t id) {
    hx_transfer *download = hx_index_find(&request->server->transfer_index, id);
    if (download)
        drop(request->server, download);
}

static hx_status send_piece(hx_request *request, hx_error *error) {
    hx_transfer *download = NULL;
    HX_TRY(find(request, hx_as_int(hx_field_of(request, "download"), 0), true, &download, error));
    const hx_page part = hx_request_page(request, download->size, 1);
    hx_put_page(&request->reply, part, download->size);
    hx_put_bin(&request->reply, "data", download->data + part.start, (size_t)part.count);
    download->last_used = hx_now();
    if (part.count > 0 && part.start + part.count == download->size)
        drop(request->server, download);
    return HX_OK;
}

const hx_handler hx_handle_download = {.steps = HX_STEPS(HX_LOOP(send_piece))};
