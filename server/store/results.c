/* Samples, frames, retries and the estimate made from them. */
#include "store/database.h"

#include <inttypes.h>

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
        hx_sql_next(store, hx_sql_select(store, "INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values));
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
            HX_EXECUTE(store, "INSERT INTO frames VALUES (?, ?, ?, ?, ?, ?)", hx_sql_int(record->id), hx_sql_int(track),
                       hx_sql_int(record->frames), hx_sql_int(frames->samples[frame]),
                       hx_sql_blob(&frames->boxes[index], sizeof(hx_box)), hx_sql_blob(positions.data, positions.size));
        }
    }
}

void hx_results_write(hx_store *store, hx_job_record *record, const hx_run_output *output) {
    write_samples(store, record, &output->samples);
    write_frames(store, record, &output->frames);
    for (int32_t i = 0; i < output->retry_count; i++) {
        const hx_retry *retry = &output->retries[i];
        HX_EXECUTE(store, "INSERT INTO retries VALUES (?, ?, ?, ?, ?, ?, ?)", hx_sql_int(record->id),
                   hx_sql_int(record->retries++), hx_sql_int(retry->replica), hx_sql_int(retry->state),
                   hx_sql_text(hx_status_name(retry->fault)), hx_sql_int(retry->step), hx_sql_int(retry->atom));
    }
}

void hx_results_trim(hx_store *store, const hx_job_record *record) {
    const hx_sql_value job = hx_sql_int(record->id);
    HX_EXECUTE(store, "DELETE FROM samples WHERE job = ? AND sample >= ?", job, hx_sql_int(record->samples));
    HX_EXECUTE(store, "DELETE FROM frames WHERE job = ? AND frame >= ?", job, hx_sql_int(record->frames));
    HX_EXECUTE(store, "DELETE FROM retries WHERE job = ? AND number >= ?", job, hx_sql_int(record->retries));
    HX_EXECUTE(store, "DELETE FROM estimates WHERE job = ?", job);
}

hx_status hx_store_read_samples(hx_store *store, const hx_job_record *record, int64_t start, int64_t count,
                                hx_samples *samples, hx_error *error) {
    *samples = hx_samples_empty((int32_t)record->replicas, (int32_t)record->state_count, (int32_t)record->state_count);
    samples->first = start;
    HX_TRY(hx_samples_reserve(samples, count, error));
    hx_sql_begin(store);
    sqlite3_stmt *rows = HX_SELECT(store,
                                   "SELECT reduced_energies, states, potential_energies, kinetic_energies, volumes,"
                                   " swaps_proposed, swaps_accepted FROM samples"
                                   " WHERE job = ? AND sample >= ? AND sample < ? ORDER BY sample",
                                   hx_sql_int(record->id), hx_sql_int(start), hx_sql_int(start + count));
    for (; samples->count < count && hx_sql_next(store, rows); samples->count++) {
        span columns[SAMPLE_COLUMNS];
        sample_columns(samples, samples->count, columns);
        for (int i = 0; i < SAMPLE_COLUMNS; i++)
            hx_sql_copy_column(store, rows, i, columns[i].data, columns[i].size);
    }
    if (samples->count < count)
        hx_sql_fail(store, HX_STORAGE_FAILED, "samples of job %" PRId64 " are missing", record->id);
    for (int64_t i = 0; hx_sql_ok(store) && i < count * samples->replica_count; i++)
        if (samples->states[i] < 0 || samples->states[i] >= samples->sampled_count)
            hx_sql_fail(store, HX_STORAGE_FAILED, "the stored states are damaged");
    return hx_sql_end(store, error);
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
                  "SELECT sample, box, positions FROM frames"
                  " WHERE job = ? AND track = ? AND frame >= ? AND frame < ? ORDER BY frame",
                  hx_sql_int(record->id), hx_sql_int(track), hx_sql_int(start), hx_sql_int(start + count));
    for (; frames->count < count && hx_sql_next(store, rows); frames->count++) {
        const span positions = frame_positions(frames, frames->count);
        frames->samples[frames->count] = sqlite3_column_int64(rows, 0);
        hx_sql_copy_column(store, rows, 1, &frames->boxes[frames->count], sizeof(hx_box));
        hx_sql_copy_column(store, rows, 2, positions.data, positions.size);
    }
    if (frames->count < count)
        hx_sql_fail(store, HX_STORAGE_FAILED, "frames of job %" PRId64 " are missing", record->id);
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

hx_status hx_store_read_estimate(hx_store *store, int64_t job, int64_t samples, char **estimate, hx_error *error) {
    hx_sql_begin(store);
    *estimate =
        hx_sql_first_text(store, HX_SELECT(store, "SELECT estimate FROM estimates WHERE job = ? AND samples = ?",
                                           hx_sql_int(job), hx_sql_int(samples)));
    return hx_sql_end_with_text(store, estimate, error);
}

hx_status hx_store_keep_estimate(hx_store *store, int64_t job, int64_t samples, const char *estimate, hx_error *error) {
    hx_sql_begin(store);
    HX_EXECUTE(store, "INSERT OR REPLACE INTO estimates SELECT id, samples, ? FROM jobs WHERE id = ? AND samples = ?",
               hx_sql_text(estimate), hx_sql_int(job), hx_sql_int(samples));
    return hx_sql_end(store, error);
}
