/* Checkpoints, each committed with the samples that lead up to it. */
#include "store/database.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

enum { KEPT_CHECKPOINTS = 2 };

typedef struct {
    char text[80];
} blob_name;

static blob_name name_part(int64_t job, int64_t number, const char *part) {
    blob_name name;
    snprintf(name.text, sizeof name.text, "checkpoint/%" PRId64 "/%" PRId64 "/%s", job, number, part);
    return name;
}

static int64_t checksum(const void *data, size_t size) {
    return (int64_t)XXH3_64bits(data, size);
}

void hx_checkpoints_forget_last(hx_store *store) {
    if (store->has_last)
        hx_saved_run_close(&store->last);
    store->has_last = false;
}

void hx_checkpoints_delete(hx_store *store, int64_t job, int64_t first, int64_t last) {
    sqlite3_stmt *rows = HX_SELECT(store, "SELECT number FROM checkpoints WHERE job = ? AND number BETWEEN ? AND ?",
                                   hx_sql_int(job), hx_sql_int(first), hx_sql_int(last));
    while (hx_sql_next(store, rows)) {
        const blob_name portable = name_part(job, sqlite3_column_int64(rows, 0), "portable");
        const blob_name engine = name_part(job, sqlite3_column_int64(rows, 0), "engine");
        hx_blob_delete(store, portable.text);
        hx_blob_delete(store, engine.text);
    }
    HX_EXECUTE(store, "DELETE FROM checkpoints WHERE job = ? AND number BETWEEN ? AND ?", hx_sql_int(job),
               hx_sql_int(first), hx_sql_int(last));
}

typedef struct {
    int64_t number; /* from 1; 0: there is none */
    int64_t steps, samples, frames, retries;
    int64_t portable_size, portable_checksum, engine_size, engine_checksum;
    bool is_sound;
} checkpoint_row;

static checkpoint_row newest_below(hx_store *store, int64_t job, int64_t number) {
    sqlite3_stmt *row =
        HX_SELECT(store,
                  "SELECT job, number, steps, samples, frames, retries, portable_size, portable_checksum,"
                  " engine_size, engine_checksum, checksum FROM checkpoints"
                  " WHERE job = ? AND number < ? ORDER BY number DESC LIMIT 1",
                  hx_sql_int(job), hx_sql_int(number));
    checkpoint_row found = {0};
    int64_t *const fields[] = {
        &found.number,         &found.steps,         &found.samples,           &found.frames,
        &found.retries,        &found.portable_size, &found.portable_checksum, &found.engine_size,
        &found.engine_checksum};
    if (hx_sql_next(store, row)) {
        found.is_sound = hx_row_is_sound(row);
        for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
            *fields[i] = sqlite3_column_int64(row, (int)i + 1);
    }
    sqlite3_reset(row);
    return found;
}

static void write_checkpoint(hx_store *store, const hx_job_record *record, const hx_checkpoint *checkpoint) {
    const int64_t number = newest_below(store, record->id, INT64_MAX).number + 1;
    /* Deleting first lets the new one take the pages of the oldest. */
    hx_checkpoints_delete(store, record->id, 0, number - KEPT_CHECKPOINTS);
    const blob_name portable = name_part(record->id, number, "portable");
    const blob_name engine = name_part(record->id, number, "engine");
    hx_blob_write(store, portable.text, checkpoint->portable, checkpoint->portable_size);
    hx_blob_write(store, engine.text, checkpoint->engine, checkpoint->engine_size);
    HX_INSERT_CHECKED(store, "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", hx_sql_int(record->id),
                      hx_sql_int(number), hx_sql_int(record->steps), hx_sql_int(record->samples),
                      hx_sql_int(record->frames), hx_sql_int(record->retries),
                      hx_sql_int((int64_t)checkpoint->portable_size),
                      hx_sql_int(checksum(checkpoint->portable, checkpoint->portable_size)),
                      hx_sql_int((int64_t)checkpoint->engine_size),
                      hx_sql_int(checksum(checkpoint->engine, checkpoint->engine_size)));
}

hx_status hx_store_commit_output(hx_store *store, hx_job_record *record, const hx_run_output *output, hx_error *error) {
    hx_job_record advanced = *record;
    hx_sql_begin_adding(store);
    hx_results_write(store, &advanced, output);
    if (output->checkpoint.portable)
        write_checkpoint(store, &advanced, &output->checkpoint);
    hx_job_write(store, &advanced);
    HX_TRY(hx_sql_end(store, error));
    *record = advanced;
    return HX_OK;
}

/* NULL if it is damaged. */
static void *read_part(hx_store *store, blob_name name, int64_t size, int64_t expected_checksum) {
    void *data = hx_blob_size(store, name.text) == (size_t)size ? hx_sql_allocate(store, (size_t)size) : NULL;
    if (data && hx_blob_read(store, name.text, 0, (size_t)size, data) &&
        checksum(data, (size_t)size) == expected_checksum)
        return data;
    free(data);
    return NULL;
}

static bool read_checkpoint(hx_store *store, int64_t job, const checkpoint_row *row, hx_checkpoint *checkpoint) {
    if (!row->is_sound)
        return false;
    checkpoint->portable_size = (size_t)row->portable_size;
    checkpoint->engine_size = (size_t)row->engine_size;
    checkpoint->portable =
        read_part(store, name_part(job, row->number, "portable"), row->portable_size, row->portable_checksum);
    if (row->engine_size != 0)
        checkpoint->engine =
            read_part(store, name_part(job, row->number, "engine"), row->engine_size, row->engine_checksum);
    if (checkpoint->portable && (checkpoint->engine || row->engine_size == 0))
        return true;
    hx_checkpoint_close(checkpoint);
    *checkpoint = (hx_checkpoint){0};
    return false;
}

hx_status hx_store_recover(hx_store *store, hx_job_record *record, hx_checkpoint *checkpoint, int *damaged,
                           hx_error *error) {
    hx_job_record recovered = *record;
    *checkpoint = (hx_checkpoint){0};
    *damaged = 0;
    hx_sql_begin(store);
    checkpoint_row row = newest_below(store, record->id, INT64_MAX);
    for (; row.number > 0 && !read_checkpoint(store, record->id, &row, checkpoint); ++*damaged)
        row = newest_below(store, record->id, row.number);
    if (*damaged > 0 || row.samples != record->samples) {
        recovered.steps = row.steps;
        recovered.samples = row.samples;
        recovered.frames = row.frames;
        recovered.retries = row.retries;
        hx_checkpoints_delete(store, record->id, row.number + 1, INT64_MAX);
        hx_results_trim(store, &recovered);
        hx_job_write(store, &recovered);
    }
    if (hx_sql_end(store, error) != HX_OK) {
        hx_checkpoint_close(checkpoint);
        *checkpoint = (hx_checkpoint){0};
        return error->status;
    }
    *record = recovered;
    return HX_OK;
}

hx_status hx_store_read_last(hx_store *store, int64_t job, const hx_saved_run **saved, hx_error *error) {
    *saved = &store->last;
    hx_sql_begin(store);
    const checkpoint_row row = newest_below(store, job, INT64_MAX);
    if (row.number == 0)
        hx_sql_fail(store, HX_CONFLICT, "job %" PRId64 " has no checkpoint yet", job);
    if (store->has_last && store->last_checksum == row.portable_checksum)
        return hx_sql_end(store, error);
    hx_checkpoints_forget_last(store);
    char *portable = read_part(store, name_part(job, row.number, "portable"), row.portable_size, row.portable_checksum);
    if (!portable)
        hx_sql_fail(store, HX_DAMAGED, "the last checkpoint of job %" PRId64 " is damaged", job);
    HX_TRY(hx_sql_end_with_text(store, &portable, error));
    const hx_status status = hx_saved_run_unpack(portable, (size_t)row.portable_size, &store->last, error);
    free(portable);
    store->has_last = status == HX_OK;
    store->last_checksum = row.portable_checksum;
    return status;
}
