/* Deleting a job, and giving its room back. Every page that a transaction changes goes through the log, so one that
 * removed a long run's rows would need as much free disk as they take. The job itself goes at once, and its rows follow
 * in small steps. */
#include "store/database.h"

#include <limits.h>
#include <sys/param.h>

/* Up to 256 MiB of a deletion go back to the file system: moving pages takes time, and the rest are reused. */
enum { MOST_RETURNED_PAGES = 16384 };
enum { USUAL_STEP_ROWS = 4096, STEPS_AT_A_TIME = 8 };

/* A row changes about one page. On a full disk, a step must fit the reserve. */
static int64_t step_rows(const hx_store *store) {
    const hx_reserve *reserve = &store->reserve;
    return store->was_full || reserve->held < reserve->size ? MAX(1, reserve->size / HX_PAGE_BYTES / 4)
                                                            : USUAL_STEP_ROWS;
}

static void remove_job(hx_store *store, const void *job) {
    const hx_sql_value id = hx_sql_int(*(const int64_t *)job);
    hx_checkpoints_delete(store, id.integer, 0, INT64_MAX);
    HX_EXECUTE(store,
               "DELETE FROM blobs WHERE name IN (SELECT blob FROM inputs AS own WHERE job = ?1 AND NOT EXISTS"
               " (SELECT 1 FROM inputs WHERE blob = own.blob AND job != ?1))",
               id);
    HX_EXECUTE(store, "DELETE FROM inputs WHERE job = ?", id);
    HX_EXECUTE(store, "INSERT INTO deleted_jobs SELECT id FROM jobs WHERE id = ?", id);
    HX_EXECUTE(store, "DELETE FROM jobs WHERE id = ?", id);
}

#define DELETE_SOME(table) "DELETE FROM " #table " WHERE rowid IN (SELECT rowid FROM " #table " WHERE job = ? LIMIT ?)"

static void remove_some_rows(hx_store *store, const void *job) {
    static const char *const statements[] = {
        DELETE_SOME(estimates), DELETE_SOME(ladders),  DELETE_SOME(step_timings), DELETE_SOME(warnings),
        DELETE_SOME(retries),   DELETE_SOME(frames),   DELETE_SOME(samples),      DELETE_SOME(series),
        DELETE_SOME(findings),  DELETE_SOME(counters),
    };
    const hx_sql_value id = hx_sql_int(*(const int64_t *)job);
    int64_t rows = step_rows(store);
    for (size_t i = 0; rows > 0 && i < sizeof statements / sizeof *statements; i++) {
        HX_EXECUTE(store, statements[i], id, hx_sql_int(rows));
        rows -= sqlite3_changes(store->connection);
    }
    if (rows > 0)
        HX_EXECUTE(store, "DELETE FROM deleted_jobs WHERE job = ?", id);
}

/* A page that moves also changes the page that points to it. */
static int64_t step_pages(const hx_store *store) {
    return MAX(1, step_rows(store) / 2);
}

static void return_some_pages(hx_store *store, const void *unused) {
    (void)unused;
    char sql[64];
    snprintf(sql, sizeof sql, "PRAGMA incremental_vacuum(%d)", (int)step_pages(store));
    hx_sql_script(store, sql);
}

static int64_t read_number(hx_store *store, const char *sql) {
    hx_error error;
    hx_sql_begin(store);
    const int64_t number = hx_sql_number(store, sql);
    return hx_sql_end(store, &error) == HX_OK ? number : 0;
}

/* Says whether another step should follow now. One that fails is tried again by a later call. */
static bool take_step(hx_store *store) {
    hx_error error;
    const int64_t job = read_number(store, "SELECT job FROM deleted_jobs ORDER BY rowid DESC LIMIT 1");
    if (job > 0) {
        store->pages_to_return = MOST_RETURNED_PAGES;
        return hx_sql_run_urgently(store, remove_some_rows, &job, &error) == HX_OK;
    }
    if (store->pages_to_return <= 0)
        return false;
    const int64_t free_pages = read_number(store, "PRAGMA freelist_count");
    if (free_pages > 0 && hx_sql_run_urgently(store, return_some_pages, NULL, &error) != HX_OK)
        return false;
    store->pages_to_return = MIN(store->pages_to_return, free_pages) - step_pages(store);
    if (store->pages_to_return <= 0)
        hx_sql_empty_log(store, 0); /* only this shortens the file */
    return store->pages_to_return > 0;
}

static void take_steps(hx_store *store, int most) {
    while (most > 0 && take_step(store))
        most--;
}

hx_status hx_store_delete_job(hx_store *store, int64_t job, hx_error *error) {
    sqlite3_exec(store->connection, "PRAGMA foreign_keys = OFF", NULL, NULL, NULL);
    const hx_status status = hx_sql_run_urgently(store, remove_job, &job, error);
    sqlite3_exec(store->connection, "PRAGMA foreign_keys = ON", NULL, NULL, NULL);
    /* A private daemon ends with its command, so it cannot leave the rest for later. */
    if (status == HX_OK)
        take_steps(store, store->is_private ? INT_MAX : STEPS_AT_A_TIME);
    return status;
}

void hx_store_tidy(hx_store *store) {
    hx_sql_bound_log(store);
    take_steps(store, STEPS_AT_A_TIME);
}
