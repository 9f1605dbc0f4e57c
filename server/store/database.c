#include "store/database.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void hx_sql_fail(hx_store *store, hx_status status, const char *format, ...) {
    if (!hx_sql_ok(store))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(store->failure.message, sizeof store->failure.message, format, arguments);
    va_end(arguments);
    store->failure.status = status;
}

static void check(hx_store *store, int code) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return;
    if (code == SQLITE_FULL)
        hx_sql_fail(store, HX_STORAGE_FAILED, "the server's disk is full");
    else if (sqlite3_extended_errcode(store->connection) == SQLITE_IOERR_WRITE)
        hx_sql_fail(store, HX_STORAGE_FAILED, "the server's disk is full, over its quota or failing");
    else
        hx_sql_fail(store, code == SQLITE_NOMEM ? HX_OUT_OF_MEMORY : HX_STORAGE_FAILED, "the database failed: %s",
                    sqlite3_errmsg(store->connection));
}

void *hx_sql_allocate(hx_store *store, size_t size) {
    void *memory = hx_sql_ok(store) ? malloc(size ? size : 1) : NULL;
    if (!memory)
        hx_sql_fail(store, HX_OUT_OF_MEMORY, "no memory to read %zu bytes from the database", size);
    return memory;
}

void hx_sql_script(hx_store *store, const char *sql) {
    if (hx_sql_ok(store))
        check(store, sqlite3_exec(store->connection, sql, NULL, NULL, NULL));
}

void hx_sql_begin(hx_store *store) {
    store->failure.status = HX_OK;
    hx_sql_script(store, "BEGIN");
}

hx_status hx_sql_end(hx_store *store, hx_error *error) {
    for (int i = 0; i < store->statement_count; i++)
        sqlite3_reset(store->statements[i].statement);
    hx_sql_script(store, "COMMIT");
    if (hx_sql_ok(store))
        return HX_OK;
    if (!sqlite3_get_autocommit(store->connection))
        sqlite3_exec(store->connection, "ROLLBACK", NULL, NULL, NULL);
    *error = store->failure;
    return error->status;
}

hx_status hx_sql_end_with_text(hx_store *store, char **text, hx_error *error) {
    const hx_status status = hx_sql_end(store, error);
    if (status != HX_OK) {
        free(*text);
        *text = NULL;
    }
    return status;
}

static sqlite3_stmt *prepare(hx_store *store, const char *sql) {
    for (int i = 0; i < store->statement_count; i++) {
        if (store->statements[i].sql == sql) {
            sqlite3_reset(store->statements[i].statement);
            return store->statements[i].statement;
        }
    }
    sqlite3_stmt *statement = NULL;
    if (store->statement_count == HX_CACHED_STATEMENTS)
        hx_sql_fail(store, HX_INTERNAL, "the store has more statements than its cache holds");
    else
        check(store, sqlite3_prepare_v3(store->connection, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
    if (statement) {
        store->statements[store->statement_count].sql = sql;
        store->statements[store->statement_count++].statement = statement;
    }
    return statement;
}

static int bind(sqlite3_stmt *statement, int index, const hx_sql_value *value) {
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(statement, index, value->integer);
    case SQLITE_FLOAT:
        return sqlite3_bind_double(statement, index, value->real);
    case SQLITE_TEXT:
        return sqlite3_bind_text(statement, index, value->data, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(statement, index, value->data, value->size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, index);
    }
}

sqlite3_stmt *hx_sql_select(hx_store *store, const char *sql, const hx_sql_value *values) {
    sqlite3_stmt *statement = hx_sql_ok(store) ? prepare(store, sql) : NULL;
    for (int i = 0; statement && values[i].type; i++)
        check(store, bind(statement, i + 1, &values[i]));
    return statement;
}

bool hx_sql_next(hx_store *store, sqlite3_stmt *rows) {
    if (!hx_sql_ok(store))
        return false;
    const int code = sqlite3_step(rows);
    check(store, code);
    return code == SQLITE_ROW;
}

void hx_sql_copy_column(hx_store *store, sqlite3_stmt *row, int column, void *out, size_t size) {
    const void *data = sqlite3_column_blob(row, column);
    if ((size_t)sqlite3_column_bytes(row, column) != size || (size > 0 && !data))
        hx_sql_fail(store, HX_STORAGE_FAILED, "the stored %s are damaged", sqlite3_column_name(row, column));
    else if (size > 0)
        memcpy(out, data, size);
}

char *hx_sql_first_text(hx_store *store, sqlite3_stmt *rows) {
    if (!hx_sql_next(store, rows))
        return NULL;
    const unsigned char *text = sqlite3_column_text(rows, 0);
    const size_t size = (size_t)sqlite3_column_bytes(rows, 0) + 1;
    char *copy = hx_sql_allocate(store, size);
    if (copy)
        memcpy(copy, text ? (const char *)text : "", text ? size : 1);
    return copy;
}

/* The locking mode must come before the first access, and the page size and vacuum mode before the first table. */
static void configure(hx_store *store, bool exclusive) {
    enum { BUSY_MILLISECONDS = 2000 };
    sqlite3_busy_timeout(store->connection, BUSY_MILLISECONDS);
    if (exclusive)
        hx_sql_script(store, "PRAGMA locking_mode = EXCLUSIVE");
    hx_sql_script(store, "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
                         "PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA foreign_keys = ON;"
                         "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 268435456");
}

hx_status hx_store_open(const char *path, bool exclusive, hx_store **store, hx_error *error) {
    hx_store *opened = calloc(1, sizeof *opened);
    if (!opened)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to open the database");
    const int code = sqlite3_open_v2(path, &opened->connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL);
    check(opened, code);
    if (code == SQLITE_OK)
        configure(opened, exclusive);
    hx_sql_script(opened, "BEGIN");
    hx_schema_update(opened);
    if (code != SQLITE_OK || hx_sql_end(opened, error) != HX_OK) {
        *error = opened->failure;
        hx_store_close(opened);
        return hx_error_prefix(error, "%s", path);
    }
    *store = opened;
    return HX_OK;
}

void hx_store_close(hx_store *store) {
    if (!store)
        return;
    hx_store_forget_last(store);
    for (int i = 0; i < store->statement_count; i++)
        sqlite3_finalize(store->statements[i].statement);
    for (size_t i = 0; i < sizeof store->job_sql / sizeof *store->job_sql; i++)
        sqlite3_free(store->job_sql[i]);
    sqlite3_close(store->connection);
    free(store);
}
