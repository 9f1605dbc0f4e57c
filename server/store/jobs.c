/* Rows of `jobs`. */
#include "store/database.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef enum { INTEGER, REAL, CLOCK, TEXT, STATUS } column_type;

typedef struct {
    const char *name;
    column_type type;
    size_t offset;
    size_t size;
} column;

/* clang-format off */
#define COLUMN(name, type) {#name, type, offsetof(hx_job_record, name), sizeof((hx_job_record){0}.name)}
#define COUNT(name, member) {#name, INTEGER, offsetof(hx_job_record, member), sizeof(int64_t)}

static const column columns[] = {
    COLUMN(id, INTEGER), COLUMN(owner, TEXT), COLUMN(name, TEXT), COLUMN(key, TEXT), COLUMN(fingerprint, TEXT),
    COLUMN(identity, TEXT), COLUMN(status, STATUS), COLUMN(error_code, TEXT), COLUMN(error_message, TEXT),
    COLUMN(submitted, CLOCK), COLUMN(started, CLOCK), COLUMN(finished, CLOCK),
    COLUMN(system, TEXT), COLUMN(atoms, INTEGER), COLUMN(periodic, INTEGER), COLUMN(degrees_of_freedom, INTEGER),
    COLUMN(replicas, INTEGER), COLUMN(state_count, INTEGER),
    COLUMN(wanted_device, TEXT), COLUMN(precision, TEXT), COLUMN(device, TEXT), COLUMN(model, TEXT),
    COLUMN(timestep, REAL), COLUMN(friction, REAL), COLUMN(constraint_tolerance, REAL),
    COLUMN(minimize_tolerance, REAL), COLUMN(seed, INTEGER), COLUMN(minimize_evaluations, INTEGER),
    COLUMN(steps_per_iteration, INTEGER), COLUMN(equilibration_iterations, INTEGER), COLUMN(iterations, INTEGER),
    COLUMN(frame_interval, INTEGER), COLUMN(max_retries, INTEGER), COLUMN(frame_atoms, INTEGER),
    COLUMN(until_error, REAL), COLUMN(least_iterations, INTEGER), COLUMN(stage_iterations, INTEGER),
    COLUMN(phase, TEXT), COLUMN(steps, INTEGER), COLUMN(samples, INTEGER), COLUMN(frames, INTEGER),
    COLUMN(retries, INTEGER), COLUMN(digest, TEXT),
    COLUMN(preparation_seconds, REAL), COLUMN(minimization_seconds, REAL), COLUMN(equilibration_seconds, REAL),
    COLUMN(sampling_seconds, REAL), COLUMN(exchange_seconds, REAL), COLUMN(storage_seconds, REAL),
    COLUMN(device_seconds, REAL), COLUMN(replica_bytes, INTEGER), COLUMN(fixed_bytes, INTEGER),
    COLUMN(sample_bytes, INTEGER), COLUMN(suspect_until, INTEGER), COLUMN(strikes, INTEGER),
    COUNT(profiled_steps, step_timings.steps), COLUMN(hidden_replicas, INTEGER), COLUMN(scouting_seconds, REAL),
};
/* clang-format on */

enum { COLUMN_COUNT = sizeof columns / sizeof *columns };

static const char *const status_names[] = {"queued", "running", "paused", "done", "failed", "cancelled"};

const char *hx_job_status_name(hx_job_status status) {
    return status_names[status];
}

double hx_job_disk_bytes(const hx_job_record *record) {
    const int64_t samples = hx_job_status_is_final(record->status) ? record->samples : record->iterations;
    return (double)record->fixed_bytes + (double)record->sample_bytes * (double)samples;
}

typedef enum { UPDATE, SELECT_ONE, SELECT_NEWEST, SELECT_OWN_NEWEST, SELECT_UNFINISHED } job_statement;

static void append_columns(sqlite3_str *sql, const char *format) {
    for (int i = 0; i < COLUMN_COUNT; i++) {
        sqlite3_str_appendall(sql, i ? ", " : " ");
        sqlite3_str_appendf(sql, format, columns[i].name);
    }
}

static const char *job_sql(hx_store *store, job_statement statement) {
    static const char *const endings[] = {
        [UPDATE] = " WHERE id = ?1",
        [SELECT_ONE] = " FROM jobs WHERE id = ? OR (owner = ? AND key = ?)",
        [SELECT_NEWEST] = " FROM jobs WHERE id < ?2 ORDER BY id DESC LIMIT ?3",
        [SELECT_OWN_NEWEST] = " FROM jobs WHERE owner = ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3",
        [SELECT_UNFINISHED] = " FROM jobs WHERE status IN ('queued', 'running', 'paused') ORDER BY id",
    };
    if (!store->job_sql[statement]) {
        sqlite3_str *sql = sqlite3_str_new(NULL);
        sqlite3_str_appendall(sql, statement == UPDATE ? "UPDATE jobs SET" : "SELECT");
        append_columns(sql, statement == UPDATE ? "%s = ?" : "%s");
        sqlite3_str_appendall(sql, endings[statement]);
        store->job_sql[statement] = sqlite3_str_finish(sql);
    }
    if (!store->job_sql[statement])
        hx_sql_fail(store, HX_OUT_OF_MEMORY, "no memory for a statement");
    return store->job_sql[statement];
}

static hx_sql_value column_value(const column *spec, const hx_job_record *record) {
    const void *field = (const char *)record + spec->offset;
    switch (spec->type) {
    case INTEGER:
        return hx_sql_int(*(const int64_t *)field);
    case REAL:
        return hx_sql_real(*(const double *)field);
    case CLOCK:
        return *(const double *)field > 0 ? hx_sql_real(*(const double *)field) : hx_sql_text(NULL);
    case TEXT:
        return hx_sql_text(*(const char *)field ? field : NULL);
    default:
        return hx_sql_text(status_names[record->status]);
    }
}

static hx_job_status status_named(const char *name) {
    for (hx_job_status status = HX_JOB_QUEUED; status <= HX_JOB_CANCELLED; status++)
        if (strcmp(name, status_names[status]) == 0)
            return status;
    return HX_JOB_FAILED;
}

static void read_step_timings(hx_store *store, hx_job_record *record) {
    sqlite3_stmt *rows =
        HX_SELECT(store, "SELECT phase, microseconds FROM step_timings WHERE job = ?", hx_sql_int(record->id));
    while (hx_sql_next(store, rows))
        for (hx_phase phase = 0; phase < HX_PHASES; phase++)
            if (strcmp(hx_sql_column_text(rows, 0), hx_phase_name(phase)) == 0)
                record->step_timings.microseconds[phase] = sqlite3_column_double(rows, 1);
}

static void read_counters(hx_store *store, hx_job_record *record) {
    sqlite3_stmt *rows = HX_SELECT(store, "SELECT name, value FROM counters WHERE job = ?", hx_sql_int(record->id));
    while (hx_sql_next(store, rows))
        hx_counters_add(&record->counters, hx_sql_column_text(rows, 0), sqlite3_column_int64(rows, 1));
}

/* A run that goes back to a checkpoint may have fewer than it had. */
static void write_counters(hx_store *store, const hx_job_record *record) {
    const hx_counters *counters = &record->counters;
    HX_EXECUTE(store, "DELETE FROM counters WHERE job = ?", hx_sql_int(record->id));
    for (const hx_counter *counter = counters->items; counter < counters->items + counters->count; counter++)
        HX_EXECUTE(store, "INSERT INTO counters SELECT id, ?, ? FROM jobs WHERE id = ?", hx_sql_text(counter->name),
                   hx_sql_int(counter->value), hx_sql_int(record->id));
}

static void read_record(hx_store *store, sqlite3_stmt *row, hx_job_record *record) {
    *record = (hx_job_record){0};
    for (int i = 0; i < COLUMN_COUNT; i++) {
        void *field = (char *)record + columns[i].offset;
        if (columns[i].type == INTEGER)
            *(int64_t *)field = sqlite3_column_int64(row, i);
        else if (columns[i].type == TEXT)
            snprintf(field, columns[i].size, "%s", hx_sql_column_text(row, i));
        else if (columns[i].type == STATUS)
            record->status = status_named(hx_sql_column_text(row, i));
        else
            *(double *)field = sqlite3_column_double(row, i);
    }
    read_step_timings(store, record);
    read_counters(store, record);
}

void hx_job_write(hx_store *store, const hx_job_record *record) {
    sqlite3_stmt *row = HX_SELECT(store, "SELECT device_seconds FROM jobs WHERE id = ?", hx_sql_int(record->id));
    const double gained = hx_sql_next(store, row) ? record->device_seconds - sqlite3_column_double(row, 0) : 0;
    sqlite3_reset(row);
    if (gained > 0)
        hx_usage_add(store, record->owner, record->device, gained, 0);
    hx_sql_value values[COLUMN_COUNT + 1] = {0};
    for (int i = 0; i < COLUMN_COUNT; i++)
        values[i] = column_value(&columns[i], record);
    hx_sql_next(store, hx_sql_select(store, job_sql(store, UPDATE), values));
    write_counters(store, record);
    for (hx_phase phase = 0; record->step_timings.steps > 0 && phase < HX_PHASES; phase++)
        HX_EXECUTE(store, "INSERT OR REPLACE INTO step_timings SELECT id, ?, ? FROM jobs WHERE id = ?",
                   hx_sql_text(hx_phase_name(phase)), hx_sql_real(record->step_timings.microseconds[phase]),
                   hx_sql_int(record->id));
}

hx_status hx_store_add_job(hx_store *store, hx_job_record *record, const char *states, const hx_stored_input *inputs,
                           int input_count, hx_error *error) {
    hx_sql_begin_adding(store);
    HX_EXECUTE(store, "INSERT INTO jobs (owner, status) VALUES (?, 'queued')", hx_sql_text(record->owner));
    record->id = sqlite3_last_insert_rowid(store->connection);
    hx_job_write(store, record);
    hx_inputs_write(store, record->id, states, inputs, input_count);
    return hx_sql_end(store, error);
}

static void write_job(hx_store *store, const void *record) {
    hx_job_write(store, record);
}

hx_status hx_store_update_job(hx_store *store, const hx_job_record *record, hx_error *error) {
    return hx_sql_run_urgently(store, write_job, record, error);
}

static hx_status read_one(hx_store *store, int64_t job, const char *owner, const char *key, hx_job_record *record,
                          hx_error *error) {
    hx_sql_begin(store);
    sqlite3_stmt *row =
        HX_SELECT(store, job_sql(store, SELECT_ONE), hx_sql_int(job), hx_sql_text(owner), hx_sql_text(key));
    if (hx_sql_next(store, row))
        read_record(store, row, record);
    else
        hx_sql_fail_without_job(store, job);
    return hx_sql_end(store, error);
}

hx_status hx_store_read_job(hx_store *store, int64_t job, hx_job_record *record, hx_error *error) {
    return read_one(store, job, NULL, NULL, record, error);
}

hx_status hx_store_find_job(hx_store *store, const char *owner, const char *key, hx_job_record *record,
                            hx_error *error) {
    return read_one(store, 0, owner, key, record, error);
}

hx_status hx_store_find_run(hx_store *store, const hx_job_record *like, const char *old_fingerprint,
                            hx_job_record *record, hx_error *error) {
    hx_sql_begin(store);
    sqlite3_stmt *row = HX_SELECT(store,
                                  "SELECT id FROM jobs WHERE owner = ? AND ifnull(name, '') = ? AND status != 'failed'"
                                  " AND (fingerprint = ? OR iif(identity IS NULL, fingerprint = ?, identity = ?))"
                                  " ORDER BY id DESC LIMIT 1",
                                  hx_sql_text(like->owner), hx_sql_text(like->name), hx_sql_text(like->fingerprint),
                                  hx_sql_text(old_fingerprint), hx_sql_text(like->identity));
    const int64_t job = hx_sql_next(store, row) ? sqlite3_column_int64(row, 0) : 0;
    HX_TRY(hx_sql_end(store, error));
    return hx_store_read_job(store, job, record, error);
}

/* Ends the transaction. */
static hx_status read_all(hx_store *store, sqlite3_stmt *rows, hx_job_record **records, size_t *found,
                          hx_error *error) {
    *records = NULL;
    *found = 0;
    for (size_t capacity = 0; hx_sql_next(store, rows);) {
        if (*found == capacity) {
            capacity = 2 * capacity + 16;
            hx_job_record *grown = reallocarray(*records, capacity, sizeof *grown);
            if (!grown) {
                hx_sql_fail(store, HX_OUT_OF_MEMORY, "no memory to list the jobs");
                break;
            }
            *records = grown;
        }
        read_record(store, rows, &(*records)[(*found)++]);
    }
    return hx_sql_end(store, error);
}

hx_status hx_store_list_jobs(hx_store *store, const char *owner, int64_t before, int64_t count, hx_job_record **records,
                             size_t *found, hx_error *error) {
    hx_sql_begin(store);
    sqlite3_stmt *rows = HX_SELECT(store, job_sql(store, owner ? SELECT_OWN_NEWEST : SELECT_NEWEST), hx_sql_text(owner),
                                   hx_sql_int(before), hx_sql_int(count));
    return read_all(store, rows, records, found, error);
}

hx_status hx_store_unfinished_jobs(hx_store *store, hx_job_record **records, size_t *found, hx_error *error) {
    hx_sql_begin(store);
    sqlite3_stmt *rows = hx_sql_select(store, job_sql(store, SELECT_UNFINISHED), (const hx_sql_value[]){{0}});
    return read_all(store, rows, records, found, error);
}

hx_status hx_store_holdings(hx_store *store, const char *owner, hx_holdings *holdings, hx_error *error) {
    hx_sql_begin(store);
    *holdings = (hx_holdings){0};
    sqlite3_stmt *row =
        HX_SELECT(store, "SELECT unfinished_jobs, disk_bytes FROM holdings WHERE owner = ?", hx_sql_text(owner));
    if (hx_sql_next(store, row))
        *holdings = (hx_holdings){.jobs = sqlite3_column_int64(row, 0), .disk_bytes = sqlite3_column_double(row, 1)};
    return hx_sql_end(store, error);
}
