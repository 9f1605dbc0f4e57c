#include "store/database.h"

#include <sodium.h>
#include <string.h>
#include <sys/param.h>

/* A part of the stored format: every part but the last has this size. */
static const size_t part_bytes = 4 << 20;

void hx_blob_write(hx_store *store, const char *name, const void *data, size_t size) {
    int64_t part = 0;
    for (size_t start = 0; start < size; start += part_bytes)
        HX_EXECUTE(store,
                   "INSERT INTO blobs VALUES (?, ?, ?)"
                   " ON CONFLICT (name, part) DO UPDATE SET data = excluded.data WHERE data IS NOT excluded.data",
                   hx_sql_text(name), hx_sql_int(part++),
                   hx_sql_blob((const char *)data + start, MIN(part_bytes, size - start)));
    HX_EXECUTE(store, "DELETE FROM blobs WHERE name = ? AND part NOT BETWEEN 0 AND ?", hx_sql_text(name),
               hx_sql_int(part - 1));
}

void hx_blob_delete(hx_store *store, const char *name) {
    HX_EXECUTE(store, "DELETE FROM blobs WHERE name = ?", hx_sql_text(name));
}

size_t hx_blob_size(hx_store *store, const char *name) {
    sqlite3_stmt *row = HX_SELECT(store, "SELECT total(length(data)) FROM blobs WHERE name = ?", hx_sql_text(name));
    const int64_t size = hx_sql_next(store, row) ? sqlite3_column_int64(row, 0) : 0;
    sqlite3_reset(row);
    return (size_t)size;
}

/* Gives each piece of the range to `take`, in order. False if parts are missing. */
static bool visit(hx_store *store, const char *name, size_t start, size_t size,
                  void (*take)(void *context, const void *piece, size_t size), void *context) {
    for (size_t done = 0; done < size;) {
        const size_t offset = (start + done) % part_bytes;
        const size_t wanted = MIN(part_bytes - offset, size - done);
        sqlite3_stmt *row = HX_SELECT(store, "SELECT data FROM blobs WHERE name = ? AND part = ?", hx_sql_text(name),
                                      hx_sql_int((int64_t)((start + done) / part_bytes)));
        const char *part = hx_sql_next(store, row) ? sqlite3_column_blob(row, 0) : NULL;
        const bool whole = part && (size_t)sqlite3_column_bytes(row, 0) >= offset + wanted;
        if (whole)
            take(context, part + offset, wanted);
        sqlite3_reset(row);
        if (!whole)
            return false;
        done += wanted;
    }
    return true;
}

static void copy_piece(void *cursor, const void *piece, size_t size) {
    *(void **)cursor = mempcpy(*(void **)cursor, piece, size);
}

bool hx_blob_read(hx_store *store, const char *name, size_t start, size_t size, void *out) {
    return visit(store, name, start, size, copy_piece, &out);
}

static void hash_piece(void *state, const void *piece, size_t size) {
    crypto_hash_sha256_update(state, piece, size);
}

bool hx_blob_matches_hash(hx_store *store, const char *hash, size_t size) {
    crypto_hash_sha256_state state;
    unsigned char bytes[crypto_hash_sha256_BYTES];
    char found[HX_HASH_BYTES];
    crypto_hash_sha256_init(&state);
    if (!visit(store, hash, 0, size, hash_piece, &state))
        return false;
    crypto_hash_sha256_final(&state, bytes);
    return strcmp(sodium_bin2hex(found, sizeof found, bytes, sizeof bytes), hash) == 0;
}
