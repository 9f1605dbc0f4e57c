/* What a job was submitted with: its ladder and its inputs. Each is checked whenever it is read. */
#include "store/database.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* The row has the ladder, the settings that never change and the list of inputs, and last their stored checksum. */
static sqlite3_stmt *select_definition(hx_store *store, int64_t job) {
    sqlite3_stmt *row = HX_SELECT(
        store,
        "SELECT states, id, system, atoms, replicas, state_count, timestep, friction, constraint_tolerance, seed,"
        " minimize_tolerance, minimize_evaluations, steps_per_iteration, equilibration_iterations, frame_interval,"
        " frame_atoms, (SELECT group_concat(name || blob) FROM (SELECT * FROM inputs WHERE job = ?1 ORDER BY name)),"
        " checksum FROM jobs LEFT JOIN ladders ON job = id WHERE id = ?1",
        hx_sql_int(job));
    if (hx_sql_next(store, row))
        return row;
    hx_sql_fail_without_job(store, job);
    return NULL;
}

static void seal_definition(hx_store *store, int64_t job) {
    sqlite3_stmt *row = select_definition(store, job);
    const int64_t checksum = row ? hx_checksum_of_row(row) : 0;
    sqlite3_reset(row);
    HX_EXECUTE(store, "UPDATE jobs SET checksum = ? WHERE id = ?", hx_sql_int(checksum), hx_sql_int(job));
}

void hx_inputs_write(hx_store *store, int64_t job, const char *states, const hx_stored_input *inputs, int count) {
    HX_EXECUTE(store, "INSERT INTO ladders VALUES (?, ?)", hx_sql_int(job), hx_sql_text(states));
    for (const hx_stored_input *input = inputs; input < inputs + count; input++) {
        hx_blob_write(store, input->hash, input->data, input->size);
        HX_EXECUTE(store, "INSERT INTO inputs VALUES (?, ?, ?, ?)", hx_sql_int(job), hx_sql_text(input->name),
                   hx_sql_text(input->hash), hx_sql_int((int64_t)input->size));
    }
    seal_definition(store, job);
}

void hx_ladder_replace(hx_store *store, int64_t job, const char *states) {
    sqlite3_stmt *row = select_definition(store, job);
    const bool is_sound = row && hx_row_is_sound(row);
    sqlite3_reset(row);
    if (!is_sound) /* a new checksum would hide the damage from the next reader */
        return;
    HX_EXECUTE(store, "UPDATE ladders SET states = ? WHERE job = ?", hx_sql_text(states), hx_sql_int(job));
    seal_definition(store, job);
}

hx_status hx_store_read_states(hx_store *store, int64_t job, char **states, hx_error *error) {
    hx_sql_begin(store);
    sqlite3_stmt *row = select_definition(store, job);
    if (row && (!hx_row_is_sound(row) || sqlite3_column_type(row, 0) == SQLITE_NULL))
        hx_sql_fail(store, HX_DAMAGED, "the stored settings or ladder of job %" PRId64 " are damaged: submit it again",
                    job);
    *states = hx_sql_ok(store) ? hx_sql_copy_text(store, row, 0) : NULL;
    return hx_sql_end_with_text(store, states, error);
}

size_t hx_store_states_size(hx_store *store, int64_t job) {
    sqlite3_blob *text = NULL; /* SQL's length() would load it */
    sqlite3_blob_open(store->connection, "main", "ladders", "states", job, 0, &text);
    const size_t size = text ? (size_t)sqlite3_blob_bytes(text) : 0;
    sqlite3_blob_close(text);
    return size;
}

/* A download checks the whole input with its first page, and not again with each of the others. */
static bool is_sound(hx_store *store, const char *hash, size_t size, size_t start) {
    if (start > 0 && strcmp(store->sound_input, hash) == 0)
        return true;
    const bool sound = hx_blob_matches_hash(store, hash, size);
    snprintf(store->sound_input, sizeof store->sound_input, "%s", sound ? hash : "");
    return sound;
}

hx_status hx_store_read_input(hx_store *store, int64_t job, const char *name, size_t start, size_t size,
                              hx_piece *piece, hx_error *error) {
    *piece = (hx_piece){0};
    hx_sql_begin(store);
    sqlite3_stmt *row =
        HX_SELECT(store, "SELECT blob FROM inputs WHERE job = ? AND name = ?", hx_sql_int(job), hx_sql_text(name));
    if (hx_sql_next(store, row)) {
        const char *hash = hx_sql_column_text(row, 0);
        piece->total = hx_blob_size(store, hash);
        piece->size = start < piece->total ? MIN(size, piece->total - start) : 0;
        piece->data = hx_sql_allocate(store, piece->size);
        if (piece->data &&
            !(is_sound(store, hash, piece->total, start) && hx_blob_read(store, hash, start, piece->size, piece->data)))
            hx_sql_fail(store, HX_DAMAGED,
                        "the stored %s of job %" PRId64 " is damaged. Submitting a run with the same inputs mends it, "
                        "and the job can then be resumed",
                        name, job);
    } else if (hx_sql_ok(store)) {
        hx_fail_field(&store->failure, HX_NOT_FOUND, "input", "job %" PRId64 " has no '%s'", job, name);
    }
    return hx_sql_end_with_text(store, &piece->data, error);
}

static bool is_in_use(hx_store *store, const char *hash) {
    return hx_sql_next(store, HX_SELECT(store, "SELECT 1 FROM inputs WHERE blob = ?", hx_sql_text(hash)));
}

bool hx_store_input_is_damaged(hx_store *store, const char *hash) {
    hx_error error;
    hx_sql_begin(store);
    const bool is_damaged = is_in_use(store, hash) && !hx_blob_matches_hash(store, hash, hx_blob_size(store, hash));
    hx_sql_end(store, &error);
    return is_damaged;
}

hx_status hx_store_mend_input(hx_store *store, const char *hash, const void *data, size_t size, hx_error *error) {
    hx_sql_begin(store);
    if (is_in_use(store, hash))
        hx_blob_write(store, hash, data, size);
    return hx_sql_end(store, error);
}
