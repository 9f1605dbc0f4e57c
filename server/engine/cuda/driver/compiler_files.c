#include "engine/cuda/driver/compiler_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

/* Gives the bytes with a terminator after them, or NULL. */
static char *read_file(const char *directory, const char *name, size_t *size) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    struct stat status;
    *size = fstat(fileno(file), &status) == 0 ? (size_t)status.st_size : 0;
    char *bytes = calloc(*size + 1, 1);
    if (bytes && fread(bytes, 1, *size, file) != *size) {
        free(bytes);
        bytes = NULL;
    }
    fclose(file);
    return bytes;
}

static void make_directories(const char *directory) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/", directory);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

/* Readers see the whole file or none. */
static void write_file(const char *directory, const char *name, const void *bytes, size_t size, const void *trailer,
                       size_t trailer_size) {
    char path[PATH_MAX], draft[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    snprintf(draft, sizeof draft, "%s/draft-XXXXXX", directory);
    make_directories(directory);
    const int file = mkstemp(draft);
    if (file < 0)
        return;
    const bool written =
        write(file, bytes, size) == (ssize_t)size && write(file, trailer, trailer_size) == (ssize_t)trailer_size;
    if (close(file) != 0 || !written || rename(draft, path) != 0)
        unlink(draft);
}

hx_status hx_kernel_files_open(hx_kernel_files *files, hx_error *error) {
    *files = hx_embedded_kernels;
    const char *directory = getenv("HREX_KERNEL_DIR");
    if (!directory || !*directory)
        return HX_OK;
    files->owned_texts = (char **)calloc((size_t)files->count, sizeof(char *));
    if (!files->owned_texts)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to read HREX_KERNEL_DIR");
    files->texts = (const char *const *)files->owned_texts;
    for (int i = 0; i < files->count; i++) {
        size_t size;
        files->owned_texts[i] = read_file(directory, files->names[i], &size);
        if (!files->owned_texts[i])
            return hx_fail(error, HX_INTERNAL, "HREX_KERNEL_DIR: cannot read %s/%s: %s", directory, files->names[i],
                           strerror(errno));
    }
    return HX_OK;
}

void hx_kernel_files_close(hx_kernel_files *files) {
    for (int i = 0; files->owned_texts && i < files->count; i++)
        free(files->owned_texts[i]);
    free((void *)files->owned_texts);
    files->owned_texts = NULL;
}

static void mark_used(const char *directory, const char *key) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, key);
    utimensat(AT_FDCWD, path, NULL, 0);
}

static bool is_key(const char *name) {
    return strlen(name) == HX_KERNELS_HASH_BYTES - 1 && !name[strspn(name, "0123456789abcdef")];
}

/* Each system and each release adds entries, so the cache would otherwise grow for ever. */
static void remove_unused(const char *directory) {
    DIR *entries = opendir(directory);
    if (!entries)
        return;
    const time_t oldest = time(NULL) - (time_t)HX_CUBIN_KEPT_DAYS * 24 * 60 * 60;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (is_key(entry->d_name) && fstatat(dirfd(entries), entry->d_name, &status, 0) == 0 &&
            status.st_mtime < oldest)
            unlinkat(dirfd(entries), entry->d_name, 0);
    closedir(entries);
}

/* An entry is the cubin, then its checksum. */
bool hx_cubin_fetch(const char *directory, const char *key, hx_cubin *cubin) {
    size_t size = 0;
    char *bytes = read_file(directory, key, &size);
    if (bytes && size > sizeof(XXH64_hash_t)) {
        size -= sizeof(XXH64_hash_t);
        const XXH64_hash_t checksum = XXH3_64bits(bytes, size);
        if (memcmp(&checksum, bytes + size, sizeof checksum) == 0) {
            *cubin = (hx_cubin){.bytes = bytes, .size = size, .from_cache = true};
            mark_used(directory, key);
            return true;
        }
    }
    free(bytes);
    return false;
}

void hx_cubin_store(const char *directory, const char *key, const hx_cubin *cubin) {
    const XXH64_hash_t checksum = XXH3_64bits(cubin->bytes, cubin->size);
    write_file(directory, key, cubin->bytes, cubin->size, &checksum, sizeof checksum);
    remove_unused(directory);
}

void hx_kernel_dump(const char *directory, const char *name, const char *key, const char *extension, const void *bytes,
                    size_t size) {
    char file[NAME_MAX];
    snprintf(file, sizeof file, "%s-%.8s.%s", name, key, extension);
    write_file(directory, file, bytes, size, "", 0);
}
