#include "private.h"

#include "files.h"
#include "report.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_SOCKET_FOLDER = 70 }; /* a socket's whole path has at most 107 bytes */

static struct {
    pid_t pid; /* 0 once it has been waited for */
    int wait_status;
    int ready; /* a pipe that it writes to when it listens */
    char *address;
    char *socket_folder;
    char *temporary_data;
    char *link; /* to the socket, in the data folder; it is ours once the daemon has locked that folder */
    bool is_linked;
} daemon_process;

static const char IPC[] = "ipc://";

static char *data_path(const char *out, const char *name) {
    return hx_format("%s/hrexd%s", out, name);
}

bool hx_private_has_data(const char *out) {
    char *database = out ? data_path(out, "/hrexd.db") : NULL;
    const bool found = database && access(database, F_OK) == 0;
    free(database);
    return found;
}

bool hx_ipc_is_served(const char *address) {
    struct sockaddr_un endpoint = {.sun_family = AF_UNIX};
    snprintf(endpoint.sun_path, sizeof endpoint.sun_path, "%s", address + strlen(IPC));
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (probe < 0)
        return false;
    const bool found =
        connect(probe, (struct sockaddr *)&endpoint, sizeof endpoint) == 0 || errno == EAGAIN || errno == EACCES;
    close(probe);
    return found;
}

const char *hx_private_in_progress(const char *out) {
    static char address[sizeof IPC + sizeof(struct sockaddr_un){0}.sun_path];
    char target[sizeof address - sizeof IPC] = "";
    char *link = out ? data_path(out, "/socket") : NULL;
    const bool found = link && readlink(link, target, sizeof target - 1) > 0;
    free(link);
    snprintf(address, sizeof address, "%s%s", IPC, target);
    return found && hx_ipc_is_served(address) ? address : NULL;
}

static char *make_temporary_folder(size_t longest_parent) {
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/' || strlen(parent) > longest_parent)
        parent = "/tmp";
    char *folder = hx_format("%s/hrex-XXXXXX", parent);
    if (!mkdtemp(folder))
        hx_die("storage_failed", "cannot make a temporary folder in %s: %s", parent, strerror(errno));
    return folder;
}

/* The hrexd that was built or installed with this hrex. */
static char *daemon_program(void) {
    char self[PATH_MAX] = "";
    const char *slash = readlink("/proc/self/exe", self, sizeof self - 1) > 0 ? strrchr(self, '/') : NULL;
    char *program = hx_format("%.*shrexd", slash ? (int)(slash - self + 1) : 0, self);
    if (access(program, X_OK) != 0)
        hx_die("internal", "cannot start a private daemon: %s: %s", program, strerror(errno));
    return program;
}

static _Noreturn void become_daemon(char **command, int ready) {
    /* Ctrl-C is for hrex, which decides how the daemon ends; standard output is for hrex's result. */
    setsid();
    dup2(STDERR_FILENO, STDOUT_FILENO);
    fcntl(ready, F_SETFD, 0);
    sigset_t none;
    sigemptyset(&none);
    signal(SIGTERM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execv(command[0], command);
    perror(command[0]);
    _exit(HX_EXIT_FAILED);
}

/* Signals are blocked meanwhile: hrex's own handler would swallow a SIGTERM that reached the child before its exec. */
static pid_t spawn(char **command, int ready) {
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    const pid_t pid = fork();
    if (pid == 0)
        become_daemon(command, ready);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static void check_data_entry(const char *data, const char *name) {
    char *path = hx_format("%s/%s", data, name);
    struct stat about;
    const bool is_socket_link = strcmp(name, "socket") == 0;
    if (lstat(path, &about) == 0 && S_ISLNK(about.st_mode) != is_socket_link)
        hx_refuse_foreign(path);
    free(path);
}

/* The daemon follows links, so none may lead it to make or change a file elsewhere. A link to the data of a run that
 * has been moved is that run's own. */
static void check_data_folder(const char *out) {
    char *data = data_path(out, "");
    struct stat about;
    if (lstat(data, &about) == 0 && !S_ISDIR(about.st_mode) && !hx_private_has_data(out))
        hx_die_bad_input("%s is in the way of a private run's data: move it, or write elsewhere", data);
    DIR *folder = opendir(data);
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));)
        if (strcmp(entry->d_name, "socket") == 0 || strncmp(entry->d_name, "hrexd.", strlen("hrexd.")) == 0)
            check_data_entry(data, entry->d_name);
    if (folder)
        closedir(folder);
    free(data);
}

void hx_private_start(const char *out, const char *device) {
    if (out)
        check_data_folder(out);
    char *program = daemon_program();
    daemon_process.socket_folder = make_temporary_folder(LONGEST_SOCKET_FOLDER);
    daemon_process.address = hx_format("%s%s/socket", IPC, daemon_process.socket_folder);
    if (!out)
        daemon_process.temporary_data = make_temporary_folder(PATH_MAX);
    char *data = data_path(out ? out : daemon_process.temporary_data, "");
    daemon_process.link = device ? hx_format("%s/socket", data) : NULL;
    char *cache = hx_user_path("XDG_CACHE_HOME", ".cache", "hrexd");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        hx_die("internal", "cannot start a private daemon: %s", strerror(errno));
    char ready[16];
    snprintf(ready, sizeof ready, "%d", ends[1]);
    char *command[] = {program,      "--private",
                       "--listen",   daemon_process.address,
                       "--data",     data,
                       "--ready-fd", ready,
                       "--device",   (char *)(device ? device : "cpu"),
                       "--cache",    cache,
                       NULL};
    const pid_t pid = spawn(command, ends[1]);
    if (pid < 0)
        hx_die("internal", "cannot start a private daemon: %s", strerror(errno));
    close(ends[1]);
    daemon_process.pid = pid;
    daemon_process.ready = ends[0];
    free(program);
    free(data);
    free(cache);
}

const char *hx_private_await(void) {
    char line[16];
    ssize_t got = 0;
    do
        got = read(daemon_process.ready, line, sizeof line);
    while (got < 0 && errno == EINTR);
    close(daemon_process.ready);
    if (got <= 0)
        return NULL;
    if (daemon_process.link) {
        unlink(daemon_process.link);
        daemon_process.is_linked = symlink(daemon_process.address + strlen(IPC), daemon_process.link) == 0;
    }
    return daemon_process.address;
}

static void await_exit(void) {
    while (waitpid(daemon_process.pid, &daemon_process.wait_status, 0) < 0 && errno == EINTR)
        continue;
    daemon_process.pid = 0;
}

bool hx_private_found_no_device(void) {
    await_exit();
    return WIFEXITED(daemon_process.wait_status) && WEXITSTATUS(daemon_process.wait_status) == HX_EXIT_BAD_INPUT;
}

bool hx_private_is_alive(void) {
    if (daemon_process.pid && waitpid(daemon_process.pid, &daemon_process.wait_status, WNOHANG) != 0)
        daemon_process.pid = 0;
    return daemon_process.pid != 0;
}

static void remove_temporary(char **folder) {
    if (*folder)
        hx_folder_remove(*folder);
    free(*folder);
    *folder = NULL;
}

bool hx_private_stop(void) {
    if (daemon_process.is_linked)
        unlink(daemon_process.link);
    daemon_process.is_linked = false;
    if (daemon_process.pid) {
        kill(daemon_process.pid, SIGTERM);
        await_exit();
    }
    free(daemon_process.address);
    free(daemon_process.link);
    daemon_process.address = daemon_process.link = NULL;
    remove_temporary(&daemon_process.socket_folder);
    remove_temporary(&daemon_process.temporary_data);
    return daemon_process.wait_status == 0;
}
