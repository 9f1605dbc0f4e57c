/* Samples, frames, retries, warnings, and the estimate made from them. */
#include "store/database.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SAMPLE_COLUMNS = 7 };

typedef struct {
    void *data;
    size_t size;
} span;

static span row_of(void *array, int64_t row, size_t row_bytes) {
    return (span){row_bytes ? (char *)array + (size_t)row * row_bytes : NULL, row_bytes};
}

/* In the order of the table's columns. */
static void sample_columns(const hx_samples *samples, int64_t row, span columns[SAMPLE_COLUMNS]) {
    const size_t replicas = (size_t)samples->replica_count;
    const size_t pairs = (size_t)samples->sampled_count - 1;
    columns[0] = row_of(samples->reduced_energies, row, replicas * (size_t)samples->state_count * sizeof(double));
    columns[1] = row_of(samples->states, row, replicas * sizeof(int32_t));
    columns[2] = row_of(samples->potential_energies, row, replicas * sizeof(double));
    columns[3] = row_of(samples->kinetic_energies, row, replicas * sizeof(double));
    columns[4] = row_of(samples->volumes, row, replicas * sizeof(double));
    columns[5] = row_of(samples->swaps_proposed, row, pairs * sizeof(int32_t));
    columns[6] = row_of(samples->swaps_accepted, row, pairs * sizeof(int32_t));
}

static void write_samples(hx_store *store, hx_job_record *record, const hx_samples *samples) {
    if (samples->count > 0 && samples->first != record->samples)
        hx_sql_fail(store, HX_INTERNAL, "sample %" PRId64 " does not follow the %" PRId64 " that are stored",
                    samples->first, record->samples);
    for (int64_t row = 0; row < samples->count; row++) {
        span columns[SAMPLE_COLUMNS];
        sample_columns(samples, row, columns);
        hx_sql_value values[2 + SAMPLE_COLUMNS + 1] = {hx_sql_int(record->id), hx_sql_int(record->samples++)};
        for (int i = 0; i < SAMPLE_COLUMNS; i++)
            values[2 + i] = hx_sql_blob(columns[i].data, columns[i].size);
        hx_sql_insert_checked(store, "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values);
    }
}

static span frame_positions(const hx_frames *frames, int64_t index) {
    return row_of(frames->positions, index, (size_t)frames->atom_count * sizeof(float[3]));
}

static void write_frames(hx_store *store, hx_job_record *record, const hx_frames *frames) {
    for (int64_t frame = 0; frame < frames->count; frame++, record->frames++) {
        for (int32_t track = 0; track < frames->track_count; track++) {
            const int64_t index = frame * frames->track_count + track;
            const span positions = frame_positions(frames, index);
            HX_INSERT_CHECKED(store, "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?, ?)", hx_sql_int(record->id),
                              hx_sql_int(track), hx_sql_int(record->frames), hx_sql_int(frames->samples[frame]),
                              hx_sql_blob(&frames->boxes[index], sizeof(hx_box)),
                              hx_sql_blob(positions.data, positions.size));
        }
    }
}

void hx_results_write(hx_store *store, hx_job_record *record, const hx_run_output *output) {
    write_samples(store, record, &output->samples);
    hx_series_write(store, record->id, &output->samples);
    hx_findings_write(store, record->id, &output->findings);
    if (output->respaced_ladder)
        hx_ladder_replace(store, record->id, output->respaced_ladder);
    write_frames(store, record, &output->frames);
    for (int32_t i = 0; i < output->retry_count; i++) {
        const hx_retry *retry = &output->retries[i];
        HX_EXECUTE(store, "INSERT INTO retries VALUES (?, ?, ?, ?, ?, ?, ?)", hx_sql_int(record->id),
                   hx_sql_int(record->retries++), hx_sql_int(retry->replica), hx_sql_int(retry->state),
                   hx_sql_text(hx_status_name(retry->fault)), hx_sql_int(retry->step), hx_sql_int(retry->atom));
    }
    for (int i = 0; i < output->warnings.count; i++)
        HX_EXECUTE(store, "INSERT OR IGNORE INTO warnings VALUES (?, ?)", hx_sql_int(record->id),
                   hx_sql_text(output->warnings.sentences[i]));
}

void hx_results_trim(hx_store *store, const hx_job_record *record) {
    const hx_sql_value job = hx_sql_int(record->id);
    HX_EXECUTE(store, "DELETE FROM samples WHERE job = ? AND sample >= ?", job, hx_sql_int(record->samples));
    HX_EXECUTE(store, "DELETE FROM series WHERE job = ? AND sample >= ?", job, hx_sql_int(record->samples));
    HX_EXECUTE(store, "DELETE FROM frames WHERE job = ? AND frame >= ?", job, hx_sql_int(record->frames));
    HX_EXECUTE(store, "DELETE FROM retries WHERE job = ? AND number >= ?", job, hx_sql_int(record->retries));
    HX_EXECUTE(store, "DELETE FROM estimates WHERE job = ?", job);
}

/* Samples from before schema 3 have no checksum, and their states become indices. */
static bool copy_sample(sqlite3_stmt *row, hx_samples *samples) {
    span columns[SAMPLE_COLUMNS];
    sample_columns(samples, samples->count, columns);
    bool is_sound = sqlite3_column_int64(row, 1) == samples->first + samples->count && hx_row_is_sound(row);
    for (int i = 0; is_sound && i < SAMPLE_COLUMNS; i++)
        is_sound = hx_sql_copy_column(row, 2 + i, columns[i].data, columns[i].size);
    const int32_t *states = columns[1].data;
    for (int32_t i = 0; is_sound && i < samples->replica_count; i++)
        is_sound = states[i] >= 0 && states[i] < samples->sampled_count;
    return is_sound;
}

hx_status hx_store_read_samples(hx_store *store, const hx_job_record *record, int64_t start, int64_t count,
                                hx_samples *samples, hx_error *error) {
    *samples = hx_samples_empty((int32_t)record->replicas, (int32_t)record->state_count, (int32_t)record->state_count);
    samples->first = start;
    HX_TRY(hx_samples_reserve(samples, count, error));
    hx_sql_begin(store);
    sqlite3_stmt *rows = HX_SELECT(store,
                                   "SELECT job, sample, reduced_energies, states, potential_energies, kinetic_energies,"
                                   " volumes, swaps_proposed, swaps_accepted, checksum FROM samples"
                                   " WHERE job = ? AND sample >= ? AND sample < ? ORDER BY sample",
                                   hx_sql_int(record->id), hx_sql_int(start), hx_sql_int(start + count));
    while (samples->count < count && hx_sql_next(store, rows) && copy_sample(rows, samples))
        samples->count++;
    samples->count = hx_series_read(store, record->id, samples);
    if (samples->count < count)
        hx_sql_fail(store, HX_DAMAGED, "sample %" PRId64 " of job %" PRId64 " is damaged in the server's database",
                    start + samples->count, record->id);
    return hx_sql_end(store, error);
}

static bool copy_frame(sqlite3_stmt *row, int64_t start, hx_frames *frames) {
    const span positions = frame_positions(frames, frames->count);
    if (sqlite3_column_int64(row, 2) != start + frames->count || !hx_row_is_sound(row))
        return false;
    frames->samples[frames->count] = sqlite3_column_int64(row, 3);
    return hx_sql_copy_column(row, 4, &frames->boxes[frames->count], sizeof(hx_box)) &&
           hx_sql_copy_column(row, 5, positions.data, positions.size);
}

hx_status hx_store_read_frames(hx_store *store, const hx_job_record *record, int32_t track, int64_t start,
                               int64_t count, hx_frames *frames, hx_error *error) {
    hx_sql_begin(store);
    *frames = (hx_frames){.track_count = 1, .atom_count = (int32_t)record->frame_atoms};
    frames->samples = hx_sql_allocate(store, (size_t)count * sizeof *frames->samples);
    frames->boxes = hx_sql_allocate(store, (size_t)count * sizeof *frames->boxes);
    frames->positions = hx_sql_allocate(store, (size_t)(count * record->frame_atoms) * sizeof(float[3]));
    sqlite3_stmt *rows =
        HX_SELECT(store,
                  "SELECT job, track, frame, sample, box, positions, checksum FROM frames"
                  " WHERE job = ? AND track = ? AND frame >= ? AND frame < ? ORDER BY frame",
                  hx_sql_int(record->id), hx_sql_int(track), hx_sql_int(start), hx_sql_int(start + count));
    while (frames->count < count && hx_sql_next(store, rows) && copy_frame(rows, start, frames))
        frames->count++;
    if (frames->count < count)
        hx_sql_fail(store, HX_DAMAGED,
                    "frame %" PRId64 " of track %d of job %" PRId64 " is damaged in the server's database",
                    start + frames->count, track, record->id);
    return hx_sql_end(store, error);
}

hx_status hx_store_read_warnings(hx_store *store, int64_t job, hx_warnings *warnings, hx_error *error) {
    hx_sql_begin(store);
    sqlite3_stmt *rows = HX_SELECT(store, "SELECT warning FROM warnings WHERE job = ? ORDER BY rowid", hx_sql_int(job));
    while (hx_sql_next(store, rows))
        hx_warnings_add(warnings, &store->failure, "%s", hx_sql_column_text(rows, 0));
    return hx_sql_end(store, error);
}

hx_status hx_store_read_retries(hx_store *store, int64_t job, char **retries, hx_error *error) {
    hx_sql_begin(store);
    *retries = hx_sql_first_text(
        store, HX_SELECT(store,
                         "SELECT json_group_array(json_object('replica', replica, 'state', state, 'code', code,"
                         " 'step', step, 'atom', nullif(atom, -1)))"
                         " FROM (SELECT * FROM retries WHERE job = ? ORDER BY number)",
                         hx_sql_int(job)));
    return hx_sql_end_with_text(store, retries, error);
}

void hx_stored_estimate_close(hx_stored_estimate *estimate) {
    free(estimate->json);
    free(estimate->overlap);
    *estimate = (hx_stored_estimate){0};
}

static size_t overlap_bytes(const hx_job_record *record) {
    return (size_t)(record->state_count * record->state_count) * sizeof(double);
}

/* One from before schema 3 has no checksum, and other rules made its warnings. */
hx_status hx_store_read_estimate(hx_store *store, const hx_job_record *record, hx_stored_estimate *estimate,
                                 hx_error *error) {
    *estimate = (hx_stored_estimate){0};
    hx_sql_begin(store);
    sqlite3_stmt *row = HX_SELECT(store,
                                  "SELECT job, samples, estimate, overlap, checksum FROM estimates"
                                  " WHERE job = ? AND samples = ? AND checksum NOT NULL",
                                  hx_sql_int(record->id), hx_sql_int(record->samples));
    if (hx_sql_next(store, row) && hx_row_is_sound(row)) {
        estimate->overlap = hx_sql_allocate(store, overlap_bytes(record));
        if (estimate->overlap && hx_sql_copy_column(row, 3, estimate->overlap, overlap_bytes(record)))
            estimate->json = hx_sql_copy_text(store, row, 2);
    }
    const hx_status status = hx_sql_end(store, error);
    if (status != HX_OK || !estimate->json)
        hx_stored_estimate_close(estimate);
    return status;
}

hx_status hx_store_keep_estimate(hx_store *store, const hx_job_record *record, const hx_stored_estimate *estimate,
                                 hx_error *error) {
    hx_sql_begin_adding(store);
    HX_INSERT_CHECKED(store,
                      "INSERT OR REPLACE INTO estimates SELECT ?1, ?2, ?3, ?4, ?5 FROM jobs"
                      " WHERE id = ?1 AND samples = ?2",
                      hx_sql_int(record->id), hx_sql_int(record->samples), hx_sql_text(estimate->json),
                      hx_sql_blob(estimate->overlap, overlap_bytes(record)));
    return hx_sql_end(store, error);
}
