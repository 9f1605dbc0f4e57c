#include "ownership.h"

#include "report.h"

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { CHECKSUM_BYTES = 16, BLOCK_BYTES = 1 << 16, START_BYTES = 4096 };
static const char MARK[] = "user.hrex.checksum";

static int open_plainly(const char *path) {
    return open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static void begin_hash(crypto_generichash_state *hash) {
    if (sodium_init() < 0)
        hx_die("internal", "libsodium did not start");
    crypto_generichash_init(hash, NULL, 0, CHECKSUM_BYTES);
}

static hx_checksum end_hash(crypto_generichash_state *hash) {
    unsigned char digest[CHECKSUM_BYTES];
    crypto_generichash_final(hash, digest, sizeof digest);
    hx_checksum checksum;
    sodium_bin2hex(checksum.text, sizeof checksum.text, digest, sizeof digest);
    return checksum;
}

hx_checksum hx_checksum_of(const char *path) {
    const int file = open_plainly(path);
    if (file < 0)
        return (hx_checksum){""};
    crypto_generichash_state hash;
    begin_hash(&hash);
    unsigned char block[BLOCK_BYTES];
    ssize_t got = 0;
    while ((got = read(file, block, sizeof block)) > 0)
        crypto_generichash_update(&hash, block, got);
    close(file);
    return got == 0 ? end_hash(&hash) : (hx_checksum){""};
}

hx_checksum hx_checksum_of_text(const char *text) {
    crypto_generichash_state hash;
    begin_hash(&hash);
    crypto_generichash_update(&hash, (const unsigned char *)text, strlen(text));
    return end_hash(&hash);
}

void hx_mark_as_ours(const char *path) {
    const hx_checksum checksum = hx_checksum_of(path);
    lsetxattr(path, MARK, checksum.text, strlen(checksum.text), 0);
}

static bool is_recognised(const char *path, hx_recogniser *recognise) {
    const int file = open_plainly(path);
    if (file < 0)
        return false;
    char start[START_BYTES + 1] = "";
    const ssize_t size = read(file, start, START_BYTES);
    close(file);
    return size > 0 && recognise(start, size);
}

bool hx_is_ours(const char *path, const char *recorded, hx_recogniser *recognise) {
    struct stat about;
    if (lstat(path, &about) != 0 || !S_ISREG(about.st_mode))
        return false;
    hx_checksum mark = {""};
    if (!recorded && lgetxattr(path, MARK, mark.text, sizeof mark.text - 1) > 0)
        recorded = mark.text;
    if (recorded)
        return *recorded && strcmp(recorded, hx_checksum_of(path).text) == 0;
    return recognise && is_recognised(path, recognise);
}

static bool is_file(const char *path, const struct stat *file) {
    struct stat about;
    return path && stat(path, &about) == 0 && about.st_dev == file->st_dev && about.st_ino == file->st_ino;
}

void hx_refuse_input(const hx_options *options, const char *path) {
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return;
    bool is_input =
        options->word_count == 3 && (is_file(options->words[1], &file) || is_file(options->words[2], &file));
    for (hx_flag flag = 0; flag < HX_FLAG_COUNT; flag++)
        is_input = is_input || is_file(hx_flag_input_file(options, flag), &file);
    if (is_input)
        hx_die_bad_input("%s is an input, and would be lost: copy it elsewhere, or write to another place", path);
}

void hx_refuse_foreign(const char *path) {
    struct stat about;
    if (lstat(path, &about) != 0)
        return;
    if (S_ISLNK(about.st_mode))
        hx_die_bad_input("%s is a symbolic link, which hrex does not write through: move it, or write elsewhere", path);
    if (!S_ISREG(about.st_mode))
        hx_die_bad_input("%s is in the way, and is not a file", path);
    if (about.st_size > 0)
        hx_die_bad_input("%s is in the way, and is not as hrex wrote it: move it, or write elsewhere", path);
}
