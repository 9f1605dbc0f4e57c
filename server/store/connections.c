/* Opening the database: the one connection that writes, and those that other threads borrow to read. */
#include "store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Each run that has no server leaves a private reserve in its folder, so that one is small. */
enum { SHARED_RESERVE_BYTES = 16 << 20, PRIVATE_RESERVE_BYTES = 1 << 20 };

/* ---- File systems without locks ---- */

static bool has_locks(int descriptor) {
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return fcntl(descriptor, F_SETLK, &lock) == 0 ||
           (errno != ENOLCK && errno != ENOSYS && errno != EOPNOTSUPP && errno != EINVAL);
}

static int grant_every_lock(int descriptor, int command, ...) {
    va_list arguments;
    va_start(arguments, command);
    int result = 0;
    if (command == F_GETLK)
        va_arg(arguments, struct flock *)->l_type = F_UNLCK;
    else if (command == F_SETFD)
        result = fcntl(descriptor, command, va_arg(arguments, int));
    else if (command != F_SETLK && command != F_SETLKW)
        result = fcntl(descriptor, command);
    va_end(arguments);
    return result;
}

/* SQLite's own VFS without locks would also stop keeping this process's connections apart, which it does in memory. */
static void do_without_locks(void) {
    sqlite3_vfs *vfs = sqlite3_vfs_find("unix-excl");
    vfs->xSetSystemCall(vfs, "fcntl", (sqlite3_syscall_ptr)grant_every_lock);
}

/* ---- Connections ---- */

static void connect_to(hx_store *store, const char *path) {
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (store->is_reader ? 0 : SQLITE_OPEN_CREATE);
    store->failure.status = HX_OK;
    store->is_full = false;
    /* unix-excl holds one lock for the whole process, and keeps the log's index on the heap. */
    hx_sql_check(store, sqlite3_open_v2(path, &store->connection, flags, store->is_exclusive ? "unix-excl" : NULL));
    if (hx_sql_ok(store))
        sqlite3_busy_timeout(store->connection, HX_BUSY_MILLISECONDS);
    hx_sql_script(store, "PRAGMA temp_store = MEMORY");
}

static void disconnect(hx_store *store) {
    hx_checkpoints_forget_last(store);
    while (store->statement_count > 0)
        sqlite3_finalize(store->statements[--store->statement_count].statement);
    for (int i = 0; i < HX_JOB_STATEMENTS; i++) {
        sqlite3_free(store->job_sql[i]);
        store->job_sql[i] = NULL;
    }
    sqlite3_close(store->connection);
    store->connection = NULL;
}

/* The page size and the vacuum mode must come before the first table. Setting the vacuum mode is a write, which a
 * database that is up to date does without. */
static hx_status connect_writer(hx_store *store, const char *path, hx_error *error) {
    connect_to(store, path);
    if (hx_sql_number(store, "PRAGMA page_count") == 0)
        hx_sql_script(store, "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL");
    hx_sql_script(store, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF;"
                         "PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 268435456; BEGIN");
    if (!hx_sql_ok(store)) {
        *error = store->failure;
        return error->status;
    }
    int chunk_bytes = HX_PAGE_BYTES; /* SQLite heeds a hint of the file's size only if it has this */
    sqlite3_file_control(store->connection, "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk_bytes);
    hx_schema_update(store);
    return hx_sql_end(store, error);
}

hx_status hx_store_open(const char *path, bool exclusive, hx_store **store, hx_error *error) {
    hx_store *opened = calloc(1, sizeof *opened);
    if (!opened || !(opened->path = strdup(path))) {
        free(opened);
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to open the database");
    }
    char reserve_path[PATH_MAX];
    snprintf(reserve_path, sizeof reserve_path, "%s-reserve", path);
    pthread_mutex_init(&opened->readers_mutex, NULL);
    hx_reserve_open(&opened->reserve, reserve_path, exclusive ? PRIVATE_RESERVE_BYTES : SHARED_RESERVE_BYTES);
    opened->is_private = opened->is_exclusive = exclusive;
    if (!has_locks(opened->reserve.descriptor)) {
        do_without_locks();
        opened->is_exclusive = true;
    }
    for (int attempt = 1; connect_writer(opened, path, error) != HX_OK; attempt++) {
        disconnect(opened);
        if (opened->cannot_share_memory && !opened->is_exclusive) {
            opened->is_exclusive = true;
        } else if (!opened->is_full || !hx_sql_draw_on_reserve(opened, attempt)) {
            if (opened->is_full)
                hx_fail(error, HX_STORAGE_FAILED, "%s, and has no reserve left: free a few megabytes on it",
                        opened->failure.message);
            hx_store_close(opened);
            return hx_error_prefix(error, "%s", path);
        }
    }
    hx_reserve_fill(&opened->reserve);
    *store = opened;
    return HX_OK;
}

static void close_reader(hx_store *reader) {
    disconnect(reader);
    free(reader);
}

void hx_store_close(hx_store *store) {
    if (!store)
        return;
    for (hx_store *reader = store->idle_reader, *next; reader; reader = next) {
        next = reader->idle_reader;
        close_reader(reader);
    }
    disconnect(store);
    hx_reserve_fill(&store->reserve); /* with the room that the log has just left */
    hx_reserve_close(&store->reserve);
    pthread_mutex_destroy(&store->readers_mutex);
    free(store->path);
    free(store);
}

/* ---- Readers ---- */

static hx_store *take_idle_reader(hx_store *store) {
    pthread_mutex_lock(&store->readers_mutex);
    hx_store *reader = store->idle_reader;
    if (reader)
        store->idle_reader = reader->idle_reader;
    pthread_mutex_unlock(&store->readers_mutex);
    return reader;
}

hx_status hx_store_borrow_reader(hx_store *store, hx_store **reader, hx_error *error) {
    hx_store *borrowed = take_idle_reader(store);
    if (!borrowed) {
        borrowed = calloc(1, sizeof *borrowed);
        if (!borrowed)
            return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to read the database");
        borrowed->is_reader = true;
        borrowed->is_exclusive = store->is_exclusive;
        connect_to(borrowed, store->path);
        hx_sql_script(borrowed, "PRAGMA query_only = ON");
    }
    hx_sql_script(borrowed, "BEGIN");
    if (!hx_sql_ok(borrowed)) {
        *error = borrowed->failure;
        close_reader(borrowed);
        return error->status;
    }
    *reader = borrowed;
    return HX_OK;
}

void hx_store_return_reader(hx_store *store, hx_store *reader) {
    sqlite3_exec(reader->connection, "ROLLBACK", NULL, NULL, NULL);
    reader->failure.status = HX_OK;
    pthread_mutex_lock(&store->readers_mutex);
    reader->idle_reader = store->idle_reader;
    store->idle_reader = reader;
    pthread_mutex_unlock(&store->readers_mutex);
}

void hx_store_forget_last(hx_store *store) {
    hx_checkpoints_forget_last(store);
    pthread_mutex_lock(&store->readers_mutex);
    for (hx_store *reader = store->idle_reader; reader; reader = reader->idle_reader)
        hx_checkpoints_forget_last(reader);
    pthread_mutex_unlock(&store->readers_mutex);
}
