#include "files.h"

#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The drafts that are being written; hrex never has more at once. */
enum { MOST_DRAFTS = 2 };
static const char *drafts[MOST_DRAFTS];

static void replace_draft(const char *old, const char *new) {
    for (int i = 0; i < MOST_DRAFTS; i++) {
        if (drafts[i] == old) {
            drafts[i] = new;
            return;
        }
    }
}

void hx_outputs_abandon(void) {
    for (int i = 0; i < MOST_DRAFTS; i++)
        if (drafts[i])
            unlink(drafts[i]);
}

/* The descriptor behind /dev/stdout, or behind the /dev/fd/N that a shell makes for >(command); else -1. */
static int descriptor_named(const char *path) {
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) != 0)
            continue;
        const char *number = path + strlen(folders[i]);
        if (*number && number[strspn(number, "0123456789")] == '\0')
            return (int)strtol(number, NULL, 10);
    }
    return -1;
}

static void check_replaceable(const hx_output *output) {
    if (!hx_is_ours(output->path, NULL, output->recognise))
        hx_refuse_foreign(output->path);
}

/* Two outputs that name one file get the same draft, so the second one fails here. */
static FILE *open_draft(hx_output *output) {
    static time_t started;
    if (!started)
        started = time(NULL);
    check_replaceable(output);
    output->draft = hx_format("%s.%d-%lld.part", output->path, (int)getpid(), (long long)started);
    FILE *stream = fopen(output->draft, "wxe");
    if (!stream && errno == EEXIST)
        hx_die_bad_input("%s is named for two outputs", output->path);
    if (!stream)
        return NULL;
    replace_draft(NULL, output->draft);
    return stream;
}

hx_output hx_output_open(const hx_options *options, hx_flag flag, hx_recogniser *recognise) {
    hx_output output = {.path = hx_format("%s", options->text[flag]), .recognise = recognise};
    hx_refuse_input(options, output.path);
    const int descriptor = descriptor_named(output.path);
    struct stat about;
    if (descriptor >= 0)
        output.stream = fdopen(fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "w");
    else if (stat(output.path, &about) == 0 && (S_ISFIFO(about.st_mode) || S_ISCHR(about.st_mode)))
        output.stream = fopen(output.path, "we");
    else
        output.stream = open_draft(&output);
    if (!output.stream)
        hx_die_bad_input("cannot write %s: %s", output.path, strerror(errno));
    return output;
}

hx_output hx_output_create(char *path) {
    const hx_output output = {.path = path, .stream = fopen(path, "wxe")};
    if (!output.stream)
        hx_die("storage_failed", "cannot write %s: %s", path, strerror(errno));
    return output;
}

static bool put_in_place(const hx_output *output) {
    hx_mark_as_ours(output->draft);
    check_replaceable(output);
    struct stat old;
    if (lstat(output->path, &old) == 0)
        chmod(output->draft, old.st_mode & ACCESSPERMS);
    return rename(output->draft, output->path) == 0;
}

void hx_output_close(hx_output *output) {
    const bool is_written = fflush(output->stream) == 0 && !ferror(output->stream) &&
                            (fsync(fileno(output->stream)) == 0 || errno == EINVAL); /* as for a pipe */
    if (!is_written || fclose(output->stream) != 0 || (output->draft && !put_in_place(output)))
        hx_die("storage_failed", "cannot write %s: %s", output->path, strerror(errno));
    replace_draft(output->draft, NULL);
    free(output->path);
    free(output->draft);
}

void hx_folder_make(const char *path) {
    char *prefix = hx_format("%s/", path);
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, 0777) != 0 && errno != EEXIST)
            hx_die_bad_input("cannot make the folder %s: %s", path, strerror(errno));
        *slash = '/';
    }
    if (!*path || access(prefix, W_OK) != 0)
        hx_die_bad_input("cannot write to the folder '%s': %s", path, strerror(*path ? errno : ENOENT));
    free(prefix);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *position) {
    (void)about, (void)type, (void)position;
    return remove(path);
}

void hx_folder_remove(const char *path) {
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *hx_environment(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *hx_user_path(const char *variable, const char *fallback, const char *name) {
    if (hx_environment(variable))
        return hx_format("%s/%s", hx_environment(variable), name);
    const char *home = hx_environment("HOME");
    const struct passwd *account = home ? NULL : getpwuid(getuid());
    if (!home)
        home = account ? account->pw_dir : ".";
    return hx_format("%s/%s/%s", home, fallback, name);
}
