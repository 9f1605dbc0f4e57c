/* The folders that hrexd keeps its data and its compiled kernels in. */
#include "options.h"

#include "base/clock.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

/* A daemon that is stopping holds the lock for this long at most. */
static const double lock_patience_seconds = 10;

/* Makes a folder and its parents. Says whether it is there and writable; if not, errno says why. */
static bool make_folder(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    return (mkdir(path, 0700) == 0 || errno == EEXIST) && access(path, W_OK | X_OK) == 0;
}

/* ---- One daemon at a time ---- */

static char host_path[PATH_MAX];

static void remove_host_file(void) {
    unlink(host_path);
}

/* The name of an abstract socket is free again when its holder ends, however it does. Only this host sees it. */
static bool is_held_on_this_host(int lock) {
    static int holder = -1;
    struct stat file = {0};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    fstat(lock, &file);
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "hrexd.lock/%ju/%ju", (uintmax_t)file.st_dev,
             (uintmax_t)file.st_ino);
    if (holder < 0)
        holder = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return bind(holder, (struct sockaddr *)&address, sizeof address) != 0;
}

/* Nothing tells whether a daemon on another host is alive, so a file that names that host keeps all others out. */
static hx_status keep_other_hosts_out(const hx_config *config, hx_error *error) {
    char own[HOST_NAME_MAX + 1] = "";
    char other[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own - 1);
    snprintf(host_path, sizeof host_path, "%s/hrexd.host", config->data);
    int file = open(host_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    if (file >= 0) {
        const bool is_written = write(file, own, strlen(own)) >= 0;
        close(file);
        if (!is_written) /* on a full disk, the empty file still keeps others out */
            hx_warn("%s: %s", host_path, strerror(errno));
    } else if (errno == EEXIST && (file = open(host_path, O_RDONLY | O_CLOEXEC)) >= 0) {
        const bool is_own = read(file, other, sizeof other - 1) > 0 && strcmp(other, own) == 0;
        close(file);
        if (!is_own)
            return hx_fail(error, HX_CONFLICT,
                           "the data folder's file system has no locks, and an hrexd on %s is using it or was killed. "
                           "If none runs there, remove %s",
                           other[0] ? other : "another host", host_path);
    } else {
        return hx_fail(error, HX_STORAGE_FAILED, "%s: %s", host_path, strerror(errno));
    }
    atexit(remove_host_file);
    return HX_OK;
}

static hx_status lock_folder(const hx_config *config, hx_error *error) {
    enum { RETRY_MICROSECONDS = 20000 };
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/hrexd.lock", config->data);
    const int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0)
        return hx_fail(error, HX_STORAGE_FAILED, "%s: %s", path, strerror(errno));
    const double deadline = hx_now() + (config->is_private ? lock_patience_seconds : 0);
    while (flock(lock, LOCK_EX | LOCK_NB) != 0) {
        const bool has_locks = errno == EWOULDBLOCK;
        if (!has_locks && !is_held_on_this_host(lock))
            return keep_other_hosts_out(config, error);
        if (hx_now() >= deadline)
            return hx_fail(error, HX_CONFLICT, "another hrexd is using %s", config->data);
        usleep(RETRY_MICROSECONDS);
    }
    return HX_OK;
}

/* ---- What the folders settle ---- */

/* A file system that does not tell its size sets no limit. */
static void fit_quota_to_disk(hx_config *config) {
    enum { QUOTAS_ON_A_SHARED_DISK = 4 };
    struct statvfs disk;
    if (config->limits.disk_bytes != HX_AUTO)
        return;
    const double bytes = statvfs(config->data, &disk) == 0 ? (double)disk.f_blocks * (double)disk.f_frsize : 0;
    const double share = config->is_private ? bytes : bytes / QUOTAS_ON_A_SHARED_DISK;
    config->limits.disk_bytes = (int64_t)(share > 0 ? fmin(share, 0x1p60) : 0x1p60);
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
    fit_quota_to_disk(config);
    return choose_cache(config, error);
}
