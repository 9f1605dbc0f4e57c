#include "store/database.h"

#include <string.h>
#include <sys/param.h>

/* A part of the stored format: every part but the last has this size. */
static const size_t part_bytes = 4 << 20;

void hx_blob_write(hx_store *store, const char *name, const void *data, size_t size) {
    for (size_t start = 0; start < size; start += part_bytes)
        HX_EXECUTE(store, "INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", hx_sql_text(name),
                   hx_sql_int((int64_t)(start / part_bytes)),
                   hx_sql_blob((const char *)data + start, MIN(part_bytes, size - start)));
}

void hx_blob_delete(hx_store *store, const char *name) {
    HX_EXECUTE(store, "DELETE FROM blobs WHERE name = ?", hx_sql_text(name));
}

bool hx_blob_read(hx_store *store, const char *name, size_t start, size_t size, void *out) {
    for (size_t done = 0; done < size;) {
        const size_t offset = (start + done) % part_bytes;
        const size_t wanted = MIN(part_bytes - offset, size - done);
        sqlite3_stmt *row = HX_SELECT(store, "SELECT data FROM blobs WHERE name = ? AND part = ?", hx_sql_text(name),
                                      hx_sql_int((int64_t)((start + done) / part_bytes)));
        const char *part = hx_sql_next(store, row) ? sqlite3_column_blob(row, 0) : NULL;
        const bool whole = part && (size_t)sqlite3_column_bytes(row, 0) >= offset + wanted;
        if (whole)
            memcpy((char *)out + done, part + offset, wanted);
        sqlite3_reset(row);
        if (!whole)
            return false;
        done += wanted;
    }
    return true;
}
