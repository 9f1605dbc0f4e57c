#include "files.h"

#include "report.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK_BYTES = 1 << 18 };
static const size_t MOST_INPUT_BYTES = (size_t)1 << 31;

static int open_input(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct stat about;
    if (descriptor < 0 || fstat(descriptor, &about) != 0)
        hx_die_bad_input("%s: %s", path, strerror(errno));
    if (S_ISDIR(about.st_mode))
        hx_die_bad_input("%s: this is a folder, not a file", path);
    return descriptor;
}

static _Noreturn void die_unreadable(const char *path, struct archive *reader) {
    const char *cause = archive_error_string(reader);
    hx_die_bad_input("%s: the file is damaged or cut short (%s)", path, cause ? cause : "it does not decompress");
}

hx_input hx_input_read(const char *path) {
    const int descriptor = open_input(path);
    struct archive *reader = hx_must_allocate(archive_read_new());
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_format_raw(reader);
    archive_read_support_format_empty(reader);
    if (archive_read_open_fd(reader, descriptor, BLOCK_BYTES) != ARCHIVE_OK)
        die_unreadable(path, reader);
    struct archive_entry *entry = NULL;
    const int found = archive_read_next_header(reader, &entry);
    if (found == ARCHIVE_EOF)
        hx_die_bad_input("%s: the file is empty", path);
    if (found != ARCHIVE_OK)
        die_unreadable(path, reader);

    hx_input input = {.path = path};
    for (la_ssize_t got = 1; got > 0; input.size += got) {
        if (input.size > MOST_INPUT_BYTES)
            hx_die("limit_exceeded", "%s: more than the limit of 2 GiB, once decompressed", path);
        input.bytes = hx_must_allocate(realloc(input.bytes, input.size + (input.size / 2) + BLOCK_BYTES));
        got = archive_read_data(reader, input.bytes + input.size, (input.size / 2) + BLOCK_BYTES);
        if (got < 0)
            die_unreadable(path, reader);
    }
    input.bytes[input.size] = '\0';
    archive_read_free(reader);
    close(descriptor);
    return input;
}

/* Those that are being written; hrex never has more at once. */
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

hx_output hx_output_open(char *path) {
    struct stat about;
    const bool special = lstat(path, &about) == 0 && !S_ISREG(about.st_mode);
    hx_output output = {.path = path, .draft = special ? NULL : hx_format("%s.%d.part", path, (int)getpid())};
    output.stream = fopen(special ? path : output.draft, "we");
    if (!output.stream)
        hx_die_bad_input("cannot write %s: %s", path, strerror(errno));
    replace_draft(NULL, output.draft);
    return output;
}

void hx_output_close(hx_output *output) {
    const bool failed_before = ferror(output->stream);
    if (fclose(output->stream) != 0 || failed_before || (output->draft && rename(output->draft, output->path) != 0))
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

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place) {
    (void)about, (void)type, (void)place;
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
