/* The folders that hrexd keeps its data and its compiled kernels in. */
#include "options.h"

#include "model/support/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A daemon that is stopping holds the lock for this long at most. */
static const double lock_patience_seconds = 10;

/* With its parents. Says whether it is there and writable; if not, errno says why. */
static bool make_folder(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    return (mkdir(path, 0700) == 0 || errno == EEXIST) && access(path, W_OK | X_OK) == 0;
}

static hx_status lock_folder(const hx_config *config, hx_error *error) {
    enum { RETRY_MICROSECONDS = 20000 };
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/hrexd.lock", config->data);
    const int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0)
        return hx_fail(error, HX_STORAGE_FAILED, "%s: %s", path, strerror(errno));
    const double deadline = hx_now() + (config->is_private ? lock_patience_seconds : 0);
    /* A file system without locks fails otherwise, and is let through. */
    while (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (hx_now() >= deadline)
            return hx_fail(error, HX_CONFLICT, "another hrexd is using %s", config->data);
        usleep(RETRY_MICROSECONDS);
    }
    return HX_OK;
}

/* The folder may have been made by someone else, for all to read. SQLite gives its other files this one's mode. */
static void keep_database_private(const hx_config *config) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/hrexd.db", config->data);
    const int database = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    if (database >= 0)
        close(database);
}

static hx_status choose_cache(hx_config *config, hx_error *error) {
    const char *cache_home = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    char path[PATH_MAX] = "";
    if (config->cache)
        snprintf(path, sizeof path, "%s", config->cache);
    else if (cache_home && cache_home[0] == '/')
        snprintf(path, sizeof path, "%s/hrexd", cache_home);
    else if (home && home[0] == '/')
        snprintf(path, sizeof path, "%s/.cache/hrexd", home);
    if (!path[0] || !make_folder(path)) {
        snprintf(path, sizeof path, "%s/cache", config->data);
        make_folder(path);
    }
    return hx_config_set(config, "server", "cache", path, error);
}

hx_status hx_options_claim_folders(hx_options *options, hx_error *error) {
    hx_config *config = &options->config;
    if (!make_folder(config->data))
        return hx_fail(error, HX_STORAGE_FAILED, "cannot keep data in %s: %s", config->data, strerror(errno));
    HX_TRY(lock_folder(config, error));
    keep_database_private(config);
    return choose_cache(config, error);
}
