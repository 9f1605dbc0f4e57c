/* Named series and findings: what samplers record, which the schema need not know. */
#include "store/database.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void hx_series_write(hx_store *store, int64_t job, const hx_samples *samples) {
    for (int64_t row = 0; row < samples->count; row++)
        for (const hx_series *series = samples->series; series < samples->series + samples->series_count; series++)
            HX_INSERT_CHECKED(store, "INSERT INTO series VALUES (?, ?, ?, ?, ?)", hx_sql_int(job),
                              hx_sql_int(samples->first + row), hx_sql_text(series->name),
                              hx_sql_blob(hx_series_row(series, row), series->row_bytes));
}

/* The first sample says which series there are. Rows come in the order of their names, and `index` counts them. */
static bool copy_row(hx_store *store, sqlite3_stmt *row, int64_t index, hx_samples *samples) {
    const int64_t sample = sqlite3_column_int64(row, 1) - samples->first;
    const char *name = hx_sql_column_text(row, 2);
    if (!hx_row_is_sound(row))
        return false;
    if (sample == 0)
        hx_samples_add_series(samples, name, (size_t)sqlite3_column_bytes(row, 3), &store->failure);
    if (samples->series_count == 0 || sample != index / samples->series_count)
        return false;
    const hx_series *series = &samples->series[index % samples->series_count];
    return strcmp(series->name, name) == 0 &&
           hx_sql_copy_column(row, 3, hx_series_row(series, sample), series->row_bytes);
}

int64_t hx_series_read(hx_store *store, int64_t job, hx_samples *samples) {
    sqlite3_stmt *rows =
        HX_SELECT(store,
                  "SELECT job, sample, name, data, checksum FROM series"
                  " WHERE job = ? AND sample >= ? AND sample < ? ORDER BY sample, name",
                  hx_sql_int(job), hx_sql_int(samples->first), hx_sql_int(samples->first + samples->count));
    int64_t copied = 0;
    while (hx_sql_next(store, rows)) {
        if (!copy_row(store, rows, copied, samples))
            return copied > samples->series_count ? copied / samples->series_count : 0;
        copied++;
    }
    return samples->series_count > 0 ? copied / samples->series_count : samples->count;
}

void hx_findings_write(hx_store *store, int64_t job, const hx_sections *findings) {
    hx_section finding;
    for (size_t offset = 0; hx_sections_next(findings, &offset, &finding);)
        HX_INSERT_CHECKED(store, "INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?)", hx_sql_int(job),
                          hx_sql_text(finding.tag), hx_sql_blob(finding.data, finding.size));
}

hx_status hx_store_read_finding(hx_store *store, int64_t job, const char *name, hx_piece *piece, hx_error *error) {
    *piece = (hx_piece){0};
    hx_sql_begin(store);
    sqlite3_stmt *row = HX_SELECT(store, "SELECT job, name, data, checksum FROM findings WHERE job = ? AND name = ?",
                                  hx_sql_int(job), hx_sql_text(name));
    if (!hx_sql_next(store, row)) {
        hx_sql_fail(store, HX_NOT_FOUND, "job %" PRId64 " has no %s", job, name);
    } else if (!hx_row_is_sound(row)) {
        hx_sql_fail(store, HX_DAMAGED, "the stored %s of job %" PRId64 " are damaged: submit it again", name, job);
    } else {
        piece->size = piece->total = (size_t)sqlite3_column_bytes(row, 2);
        piece->data = hx_sql_allocate(store, piece->size);
        if (piece->data)
            hx_sql_copy_column(row, 2, piece->data, piece->size);
    }
    return hx_sql_end_with_text(store, &piece->data, error);
}
