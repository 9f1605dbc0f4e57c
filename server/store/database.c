#include "store/database.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void hx_sql_fail(hx_store *store, hx_status status, const char *format, ...) {
    if (!hx_sql_ok(store))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(store->failure.message, sizeof store->failure.message, format, arguments);
    va_end(arguments);
    store->failure.status = status;
    store->failure.field[0] = '\0';
}

void hx_sql_fail_without_job(hx_store *store, int64_t job) {
    if (hx_sql_ok(store))
        hx_fail_field(&store->failure, HX_NOT_FOUND, "job", "there is no job %" PRId64, job);
}

static bool lacks_room(hx_store *store, int code) {
    const int cause = sqlite3_system_errno(store->connection);
    const int detail = sqlite3_extended_errcode(store->connection);
    return code == SQLITE_FULL || detail == SQLITE_IOERR_WRITE || detail == SQLITE_IOERR_SHMSIZE ||
           ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && (cause == ENOSPC || cause == EDQUOT));
}

static void fail_for_room(hx_store *store, bool is_certain) {
    store->is_full = true;
    hx_sql_fail(store, HX_STORAGE_FAILED, "the server's disk is full%s",
                is_certain ? "" : ", over its quota or failing");
}

void hx_sql_check(hx_store *store, int code) {
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE || !hx_sql_ok(store))
        return;
    const char *message = sqlite3_errmsg(store->connection);
    const int cause = sqlite3_system_errno(store->connection);
    store->cannot_share_memory = sqlite3_extended_errcode(store->connection) == SQLITE_IOERR_SHMMAP;
    if (lacks_room(store, code))
        fail_for_room(store, code == SQLITE_FULL);
    else if (code == SQLITE_CORRUPT)
        hx_sql_fail(store, HX_DAMAGED, "the database is damaged: %s", message);
    else if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0)
        hx_sql_fail(store, HX_STORAGE_FAILED, "the database failed: %s (%s)", message, strerror(cause));
    else
        hx_sql_fail(store, code == SQLITE_NOMEM ? HX_OUT_OF_MEMORY : HX_STORAGE_FAILED, "the database failed: %s",
                    message);
}

void *hx_sql_allocate(hx_store *store, size_t size) {
    void *memory = hx_sql_ok(store) ? malloc(size ? size : 1) : NULL;
    if (!memory)
        hx_sql_fail(store, HX_OUT_OF_MEMORY, "no memory to read %zu bytes from the database", size);
    return memory;
}

void hx_sql_script(hx_store *store, const char *sql) {
    if (hx_sql_ok(store))
        hx_sql_check(store, sqlite3_exec(store->connection, sql, NULL, NULL, NULL));
}

/* ---- Room on the disk ---- */

void hx_sql_empty_log(hx_store *store, int milliseconds) {
    sqlite3_busy_timeout(store->connection, milliseconds);
    sqlite3_wal_checkpoint_v2(store->connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(store->connection, HX_BUSY_MILLISECONDS);
}

void hx_sql_bound_log(hx_store *store) {
    enum { LONG_LOG_BYTES = 256 << 20, PATIENCE_MILLISECONDS = 200 };
    struct stat log;
    if (stat(sqlite3_filename_wal(sqlite3_db_filename(store->connection, "main")), &log) == 0 &&
        log.st_size > LONG_LOG_BYTES)
        hx_sql_empty_log(store, PATIENCE_MILLISECONDS);
}

/* A commit writes only to the log. If the database's own file then had no room for the new pages, the log could never
 * be emptied again, and nothing could be deleted. */
static void allocate_new_pages(hx_store *store) {
    sqlite3_int64 size = hx_sql_number(store, "PRAGMA page_count");
    size *= hx_sql_number(store, "PRAGMA page_size");
    if (hx_sql_ok(store) && sqlite3_file_control(store->connection, "main", SQLITE_FCNTL_SIZE_HINT, &size) != SQLITE_OK)
        fail_for_room(store, false);
}

/* A little at a time, since whatever filled the disk will take all that is not used at once. */
bool hx_sql_draw_on_reserve(hx_store *store, int attempt) {
    return hx_reserve_release(&store->reserve, (int64_t)(2 * HX_PAGE_BYTES) << attempt);
}

/* ---- Transactions ---- */

/* A reader is in one transaction for as long as it is borrowed. */
void hx_sql_begin(hx_store *store) {
    store->failure.status = HX_OK;
    store->is_full = false;
    if (!store->is_reader)
        hx_sql_script(store, "BEGIN");
}

void hx_sql_begin_adding(hx_store *store) {
    if (!hx_reserve_fill(&store->reserve))
        hx_sql_empty_log(store, 0);
    hx_sql_begin(store);
    if (!hx_reserve_fill(&store->reserve))
        fail_for_room(store, true);
}

hx_status hx_sql_end(hx_store *store, hx_error *error) {
    for (int i = 0; i < store->statement_count; i++)
        sqlite3_reset(store->statements[i].statement);
    if (sqlite3_txn_state(store->connection, NULL) == SQLITE_TXN_WRITE)
        allocate_new_pages(store);
    if (!store->is_reader)
        hx_sql_script(store, "COMMIT");
    if (hx_sql_ok(store))
        return HX_OK;
    if (!store->is_reader && !sqlite3_get_autocommit(store->connection))
        sqlite3_exec(store->connection, "ROLLBACK", NULL, NULL, NULL);
    if (!store->is_reader && store->is_full)
        hx_sql_empty_log(store, 0);
    *error = store->failure;
    return error->status;
}

hx_status hx_sql_run_urgently(hx_store *store, void (*statements)(hx_store *, const void *), const void *argument,
                              hx_error *error) {
    hx_error failure;
    for (int attempt = 0;; attempt++) {
        store->was_full = attempt > 0;
        hx_sql_begin(store);
        statements(store, argument);
        if (hx_sql_end(store, &failure) == HX_OK)
            return HX_OK;
        /* The first failure has emptied the log, which may be enough. */
        if (!store->is_full || (attempt > 0 && !hx_sql_draw_on_reserve(store, attempt)))
            break;
    }
    hx_reserve_fill(&store->reserve);
    *error = failure;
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

/* ---- Statements ---- */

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
        hx_sql_check(store,
                     sqlite3_prepare_v3(store->connection, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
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
        hx_sql_check(store, bind(statement, i + 1, &values[i]));
    return statement;
}

bool hx_sql_next(hx_store *store, sqlite3_stmt *rows) {
    if (!hx_sql_ok(store))
        return false;
    const int code = sqlite3_step(rows);
    hx_sql_check(store, code);
    return code == SQLITE_ROW;
}

int64_t hx_sql_number(hx_store *store, const char *sql) {
    sqlite3_stmt *row = hx_sql_select(store, sql, (const hx_sql_value[]){{0}});
    const int64_t number = hx_sql_next(store, row) ? sqlite3_column_int64(row, 0) : 0;
    sqlite3_reset(row);
    return number;
}

bool hx_sql_copy_column(sqlite3_stmt *row, int column, void *out, size_t size) {
    const void *data = sqlite3_column_blob(row, column);
    if ((size_t)sqlite3_column_bytes(row, column) != size || (size > 0 && !data))
        return false;
    if (size > 0)
        memcpy(out, data, size);
    return true;
}

const char *hx_sql_column_text(sqlite3_stmt *row, int column) {
    const unsigned char *text = sqlite3_column_text(row, column);
    return text ? (const char *)text : "";
}

char *hx_sql_copy_text(hx_store *store, sqlite3_stmt *row, int column) {
    const char *text = hx_sql_column_text(row, column);
    const size_t size = strlen(text) + 1;
    char *copy = hx_sql_allocate(store, size);
    return copy ? memcpy(copy, text, size) : NULL;
}

char *hx_sql_first_text(hx_store *store, sqlite3_stmt *rows) {
    return hx_sql_next(store, rows) ? hx_sql_copy_text(store, rows, 0) : NULL;
}
