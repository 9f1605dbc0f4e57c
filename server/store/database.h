/* What the store's files share. Between hx_sql_begin and hx_sql_end, the first failure is kept and later statements do
 * nothing, so a transaction reads as a plain list of statements. */
#ifndef HX_STORE_DATABASE_H
#define HX_STORE_DATABASE_H

#include "store/store.h"

#include <sqlite3.h>

enum { HX_CACHED_STATEMENTS = 64 };

struct hx_store {
    sqlite3 *connection;
    hx_error failure;
    int statement_count;
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } statements[HX_CACHED_STATEMENTS];
    char *job_sql[4]; /* built from the table of columns */
    /* A client fetches a run's last frames one track at a time. */
    int64_t last_job;
    hx_saved_run last;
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

/* Commits, or rolls back and gives the first failure. */
hx_status hx_sql_end(hx_store *store, hx_error *error);

static inline bool hx_sql_ok(const hx_store *store) {
    return store->failure.status == HX_OK;
}

void hx_sql_fail(hx_store *store, hx_status status, const char *format, ...) __attribute__((format(printf, 3, 4)));

/* Never asks for zero bytes, so NULL always means failure. */
void *hx_sql_allocate(hx_store *store, size_t size);

/* Statements are cached by the address of their text. The values must outlive the rows. */
sqlite3_stmt *hx_sql_select(hx_store *store, const char *sql, const hx_sql_value *values);
bool hx_sql_next(hx_store *store, sqlite3_stmt *rows);
void hx_sql_script(hx_store *store, const char *sql);

#define HX_SELECT(store, sql, ...) hx_sql_select(store, sql, (const hx_sql_value[]){__VA_ARGS__, {0}})
#define HX_EXECUTE(store, sql, ...) ((void)hx_sql_next(store, HX_SELECT(store, sql, __VA_ARGS__)))

/* Copies a blob that must have this size. */
void hx_sql_copy_column(hx_store *store, sqlite3_stmt *row, int column, void *out, size_t size);

/* A copy of the first row's text, or NULL if there is no row. */
char *hx_sql_first_text(hx_store *store, sqlite3_stmt *rows);

/* Ends a transaction that has read `*text`, which is freed on failure. */
hx_status hx_sql_end_with_text(hx_store *store, char **text, hx_error *error);

void hx_schema_update(hx_store *store);

/* Blobs are stored in parts, since SQLite's end at a gigabyte. Writing one that exists does nothing. */
void hx_blob_write(hx_store *store, const char *name, const void *data, size_t size);
void hx_blob_delete(hx_store *store, const char *name);

/* False if parts of the range are missing. */
bool hx_blob_read(hx_store *store, const char *name, size_t start, size_t size, void *out);

/* Also adds to the owner's usage what the record's device_seconds have gained. */
void hx_job_write(hx_store *store, const hx_job_record *record);

/* Those with numbers from `first` to `last`. */
void hx_checkpoints_delete(hx_store *store, int64_t job, int64_t first, int64_t last);
void hx_results_write(hx_store *store, hx_job_record *record, const hx_run_output *output);

/* Deletes what lies past the record's counts. */
void hx_results_trim(hx_store *store, const hx_job_record *record);

void hx_usage_add(hx_store *store, const char *user, const char *device, double seconds, int64_t requests);

#endif
