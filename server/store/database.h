/* What the store's files share. Between hx_sql_begin and hx_sql_end, the first failure is kept and later statements do
 * nothing, so a transaction reads as a plain list of statements. */
#ifndef HX_STORE_DATABASE_H
#define HX_STORE_DATABASE_H

#include "store/reserve.h"
#include "store/store.h"

#include <pthread.h>
#include <sqlite3.h>

enum { HX_CACHED_STATEMENTS = 96, HX_JOB_STATEMENTS = 5, HX_PAGE_BYTES = 16384, HX_BUSY_MILLISECONDS = 2000 };

/* One connection: the writer, or a reader that was borrowed from it. */
struct hx_store {
    sqlite3 *connection;
    bool is_reader;
    bool is_exclusive; /* no other process can open the database */
    hx_error failure;
    bool is_full;             /* the failure was for lack of room */
    bool cannot_share_memory; /* the file system does not map files */
    int statement_count;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } statements[HX_CACHED_STATEMENTS];
    char *job_sql[HX_JOB_STATEMENTS]; /* built from the table of columns */
    char sound_input[HX_HASH_BYTES];  /* the last that was found to match its hash */
    /* A client fetches a run's last frames one track at a time. */
    bool has_last;
    int64_t last_checksum;
    hx_saved_run last;
    hx_store *idle_reader; /* the writer's is the head of a list */

    /* Only the writer has these. */
    char *path;
    bool is_private;
    pthread_mutex_t readers_mutex;
    hx_reserve reserve;
    bool was_full;           /* in an earlier attempt at this urgent transaction */
    int64_t pages_to_return; /* to the file system, after a deletion */
};

typedef struct {
    int type; /* SQLite's; 0 ends a list */
    int64_t integer;
    double real;
    const void *data;
    size_t size;
} hx_sql_value;

static inline hx_sql_value hx_sql_int(int64_t value) {
    return (hx_sql_value){.type = SQLITE_INTEGER, .integer = value};
}

static inline hx_sql_value hx_sql_real(double value) {
    return (hx_sql_value){.type = SQLITE_FLOAT, .real = value};
}

static inline hx_sql_value hx_sql_text(const char *text) {
    return (hx_sql_value){.type = text ? SQLITE_TEXT : SQLITE_NULL, .data = text};
}

static inline hx_sql_value hx_sql_blob(const void *data, size_t size) {
    return (hx_sql_value){.type = SQLITE_BLOB, .data = size ? data : "", .size = size};
}

void hx_sql_begin(hx_store *store);

/* For a transaction that adds data. It fails unless the reserve is whole, so it cannot use up what was released. */
void hx_sql_begin_adding(hx_store *store);

/* Commits, or rolls back and gives the first failure. */
hx_status hx_sql_end(hx_store *store, hx_error *error);

/* Runs the statements as a transaction, again and again with more of the reserve while the disk is full. */
hx_status hx_sql_run_urgently(hx_store *store, void (*statements)(hx_store *, const void *), const void *argument,
                              hx_error *error);

/* Releases more with each attempt. False if the reserve is used up. */
bool hx_sql_draw_on_reserve(hx_store *store, int attempt);

/* Moves the write-ahead log into the database and frees its room, unless a reader needs it for longer than this. */
void hx_sql_empty_log(hx_store *store, int milliseconds);

/* Readers that follow one another without a gap keep the log from starting over. This waits for one, if it must. */
void hx_sql_bound_log(hx_store *store);

static inline bool hx_sql_ok(const hx_store *store) {
    return store->failure.status == HX_OK;
}

void hx_sql_fail(hx_store *store, hx_status status, const char *format, ...) __attribute__((format(printf, 3, 4)));
void hx_sql_fail_without_job(hx_store *store, int64_t job);

/* For SQLite's result codes. */
void hx_sql_check(hx_store *store, int code);

/* Never asks for zero bytes, so NULL always means failure. */
void *hx_sql_allocate(hx_store *store, size_t size);

/* Statements are cached by the address of their text. The values must outlive the rows. */
sqlite3_stmt *hx_sql_select(hx_store *store, const char *sql, const hx_sql_value *values);
bool hx_sql_next(hx_store *store, sqlite3_stmt *rows);
void hx_sql_script(hx_store *store, const char *sql);

#define HX_SELECT(store, sql, ...) hx_sql_select(store, sql, (const hx_sql_value[]){__VA_ARGS__, {0}})
#define HX_EXECUTE(store, sql, ...) ((void)hx_sql_next(store, HX_SELECT(store, sql, __VA_ARGS__)))

/* The first column of the first row, or 0. */
int64_t hx_sql_number(hx_store *store, const char *sql);

/* "" for NULL. */
const char *hx_sql_column_text(sqlite3_stmt *row, int column);
char *hx_sql_copy_text(hx_store *store, sqlite3_stmt *row, int column);

/* Copies a blob. False if it does not have this size. */
bool hx_sql_copy_column(sqlite3_stmt *row, int column, void *out, size_t size);

/* A copy of the first row's text, or NULL if there is no row. */
char *hx_sql_first_text(hx_store *store, sqlite3_stmt *rows);

/* Ends a transaction that has read `*text`, which is freed on failure. */
hx_status hx_sql_end_with_text(hx_store *store, char **text, hx_error *error);

/* The statement's last parameter gets the checksum of the values. */
void hx_sql_insert_checked(hx_store *store, const char *sql, const hx_sql_value *values);
#define HX_INSERT_CHECKED(store, sql, ...) hx_sql_insert_checked(store, sql, (const hx_sql_value[]){__VA_ARGS__, {0}})

/* Of all columns but the last. */
int64_t hx_checksum_of_row(sqlite3_stmt *row);

/* Whether the last column is the checksum of the others, or NULL as in rows from before schema 3. */
bool hx_row_is_sound(sqlite3_stmt *row);

void hx_schema_update(hx_store *store);

/* Blobs are stored in parts, since SQLite's end at a gigabyte. Writing one that exists changes only the parts that
 * differ. */
void hx_blob_write(hx_store *store, const char *name, const void *data, size_t size);
void hx_blob_delete(hx_store *store, const char *name);
size_t hx_blob_size(hx_store *store, const char *name);

/* For a blob that is named by its SHA-256. */
bool hx_blob_matches_hash(hx_store *store, const char *hash, size_t size);

/* False if parts of the range are missing. */
bool hx_blob_read(hx_store *store, const char *name, size_t start, size_t size, void *out);

/* Also adds to the owner's usage what the record's device_seconds have gained. */
void hx_job_write(hx_store *store, const hx_job_record *record);

/* Once the job's row is written. */
void hx_inputs_write(hx_store *store, int64_t job, const char *states, const hx_stored_input *inputs, int count);
void hx_ladder_replace(hx_store *store, int64_t job, const char *states);

void hx_checkpoints_forget_last(hx_store *store);

/* Those with numbers from `first` to `last`. */
void hx_checkpoints_delete(hx_store *store, int64_t job, int64_t first, int64_t last);
void hx_results_write(hx_store *store, hx_job_record *record, const hx_run_output *output);

/* The samples' named series. Reading adds them to samples that have their count, and returns how many of those have
 * sound rows. */
void hx_series_write(hx_store *store, int64_t job, const hx_samples *samples);
int64_t hx_series_read(hx_store *store, int64_t job, hx_samples *samples);
void hx_findings_write(hx_store *store, int64_t job, const hx_sections *findings);

/* Deletes what lies past the record's counts. */
void hx_results_trim(hx_store *store, const hx_job_record *record);

void hx_usage_add(hx_store *store, const char *user, const char *device, double seconds, int64_t requests);

#endif
