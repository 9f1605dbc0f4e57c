#include "staging.h"

#include "files.h"
#include "report.h"
#include "session.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const double SECONDS_BETWEEN_TRIES = 0.1;

static struct {
    const char *folder; /* NULL unless the lock is held */
    char *root, *lock_path, *new, *ready, *old;
    int lock;
} staging;

static bool is_real_folder(const char *path) {
    struct stat about;
    return lstat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

static _Noreturn void die_unwritable(const char *folder, int cause) {
    hx_die("storage_failed", "cannot write to %s: %s", folder, strerror(cause));
}

/* ---- Lists of renames ---- */

typedef struct {
    struct {
        char *from, *to;
    } * items;
    size_t count;
} move_list;

static void add_move(move_list *moves, const char *from, const char *to, const char *name) {
    moves->items = hx_must_allocate(realloc(moves->items, (moves->count + 1) * sizeof *moves->items));
    moves->items[moves->count].from = hx_format("%s/%s", from, name);
    moves->items[moves->count++].to = hx_format("%s/%s", to, name);
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static int result_last(const struct dirent **a, const struct dirent **b) {
    return (strcmp((*a)->d_name, HX_RESULT_FILE) == 0) - (strcmp((*b)->d_name, HX_RESULT_FILE) == 0);
}

/* Adds a move into the folder for each file that is now in `listed`, and will by then be in `from`. False if `listed`
 * cannot be read. */
static bool add_arrivals(move_list *moves, const char *listed, const char *from) {
    struct dirent **entries = NULL;
    const int count = scandir(listed, &entries, is_visible, result_last);
    for (int i = 0; i < count; i++) {
        add_move(moves, from, staging.folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return count >= 0;
}

static void free_moves(move_list *moves) {
    for (size_t i = 0; i < moves->count; i++) {
        free(moves->items[i].from);
        free(moves->items[i].to);
    }
    free(moves->items);
}

/* NFS has no RENAME_NOREPLACE. */
static int rename_to_free_name(const char *from, const char *to) {
    struct stat about;
    if (lstat(to, &about) == 0)
        return EEXIST;
    return rename(from, to) == 0 ? 0 : errno;
}

/* Makes all the moves, or undoes those that it made and returns the error's number. Safe in a forked child. */
static int make_moves(const move_list *moves) {
    for (size_t i = 0; i < moves->count; i++) {
        const int cause = rename_to_free_name(moves->items[i].from, moves->items[i].to);
        if (cause == 0)
            continue;
        while (i > 0 && rename_to_free_name(moves->items[i - 1].to, moves->items[i - 1].from) == 0)
            i--;
        return cause;
    }
    return 0;
}

/* Makes the moves in a child with its own session, which no signal to hrex or to its process group reaches. The child
 * shares the lock. */
static int make_moves_sheltered(const move_list *moves) {
    int ends[2], cause = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    const pid_t child = fork();
    if (child == 0) {
        setsid();
        cause = make_moves(moves);
        _exit(write(ends[1], &cause, sizeof cause) < 0);
    }
    close(ends[1]);
    if (child < 0)
        cause = make_moves(moves);
    else if (read(ends[0], &cause, sizeof cause) != sizeof cause)
        cause = EINTR;
    if (child > 0)
        waitpid(child, NULL, 0);
    close(ends[0]);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return cause;
}

/* ---- Beginning and end ---- */

/* Finishes or undoes a commit, and removes what is left. Returns an error's number, and then has removed nothing. */
static int settle(void) {
    const char *whole_set = is_real_folder(staging.ready) ? staging.ready : staging.old;
    move_list moves = {0};
    const int cause =
        is_real_folder(whole_set) && !add_arrivals(&moves, whole_set, whole_set) ? errno : make_moves(&moves);
    free_moves(&moves);
    if (cause != 0)
        return cause;
    hx_folder_remove(staging.new);
    hx_folder_remove(staging.old);
    if (!is_real_folder(staging.old)) /* `ready` must outlast the old files, or they would be put back */
        hx_folder_remove(staging.ready);
    return 0;
}

/* The holder removes the lock's file at the end, so a lock counts only while its file still has the name. */
static bool try_lock(const char *folder) {
    if (mkdir(staging.root, 0777) != 0 && errno != EEXIST)
        die_unwritable(folder, errno);
    struct stat held, named;
    if (lstat(staging.root, &named) == 0 && !S_ISDIR(named.st_mode))
        hx_die_bad_input("%s is in the way, and is not a folder", staging.root);
    staging.lock = open(staging.lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (staging.lock < 0 && errno != ENOENT)
        die_unwritable(staging.root, errno);
    if (staging.lock < 0)
        return false;
    /* On a file system without locks flock gives another error, and hrex goes on without the lock. */
    if ((flock(staging.lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && fstat(staging.lock, &held) == 0 &&
        lstat(staging.lock_path, &named) == 0 && held.st_ino == named.st_ino)
        return true;
    close(staging.lock);
    return false;
}

void hx_staging_begin(const char *folder) {
    staging.root = hx_format("%s/.hrex-partial", folder);
    staging.lock_path = hx_format("%s/lock", staging.root);
    staging.new = hx_format("%s/new", staging.root);
    staging.ready = hx_format("%s/ready", staging.root);
    staging.old = hx_format("%s/old", staging.root);
    for (int tries = 1; !try_lock(folder); tries++) {
        if (tries == 10)
            hx_say("Waiting for another command that writes to %s", folder);
        hx_pause_for(SECONDS_BETWEEN_TRIES);
    }
    staging.folder = folder;
    hx_session_hold_staged_files(hx_staging_end);
    const int cause = settle();
    if (cause != 0)
        hx_die("storage_failed", "cannot put back the results that a command left in %s when it was cut off: %s",
               staging.root, strerror(cause));
    if (mkdir(staging.new, 0777) != 0)
        die_unwritable(folder, errno);
}

void hx_staging_end(void) {
    if (!staging.folder)
        return;
    settle();
    unlink(staging.lock_path);
    close(staging.lock);
    rmdir(staging.root);
    staging.folder = NULL;
    free(staging.root);
    free(staging.lock_path);
    free(staging.new);
    free(staging.ready);
    free(staging.old);
}

/* ---- New files ---- */

char *hx_staging_path(const char *name) {
    return hx_format("%s/%s", staging.new, name);
}

void hx_staging_commit(const json_t *outgoing) {
    move_list moves = {0};
    if (json_object_get(outgoing, HX_RESULT_FILE))
        add_move(&moves, staging.folder, staging.old, HX_RESULT_FILE);
    const char *name = NULL;
    const json_t *unused = NULL;
    json_object_foreach((json_t *)outgoing, name, unused) {
        if (strcmp(name, HX_RESULT_FILE) != 0)
            add_move(&moves, staging.folder, staging.old, name);
    }
    add_move(&moves, staging.new, staging.ready, "");
    const bool is_prepared = add_arrivals(&moves, staging.new, staging.ready) && mkdir(staging.old, 0777) == 0;
    const int cause = is_prepared ? make_moves_sheltered(&moves) : errno;
    free_moves(&moves);
    if (cause != 0)
        die_unwritable(staging.folder, cause);
}
