#include "net/keys.h"

#include "base/log.h"
#include "config/typed_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zmq.h>

enum { KEY_LENGTH = HX_KEY_BYTES - 1, RAW_KEY_BYTES = 32 };

static bool is_key(const char *text) {
    uint8_t raw[RAW_KEY_BYTES];
    return strlen(text) == KEY_LENGTH && zmq_z85_decode(raw, text);
}

/* ---- The server's own ---- */

/* Writes a file so that it appears whole or not at all. */
static hx_status write_key(const char *path, const char *key, mode_t mode, hx_error *error) {
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.new", path);
    unlink(draft);
    const int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    const bool written =
        file >= 0 && dprintf(file, "%s\n", key) == KEY_LENGTH + 1 && fsync(file) == 0 && rename(draft, path) == 0;
    const hx_status status = written ? HX_OK : hx_fail(error, HX_STORAGE_FAILED, "%s: %s", path, strerror(errno));
    if (file >= 0)
        close(file);
    return status;
}

static hx_status read_or_make_secret(const char *path, char secret[HX_KEY_BYTES], hx_error *error) {
    FILE *file = fopen(path, "re");
    if (!file && errno != ENOENT)
        return hx_fail(error, HX_STORAGE_FAILED, "%s: %s", path, strerror(errno));
    if (file) {
        const bool is_whole = fgets(secret, HX_KEY_BYTES, file) && is_key(secret);
        fclose(file);
        return is_whole ? HX_OK : hx_fail(error, HX_BAD_INPUT, "%s does not hold a key", path);
    }
    char public_key[HX_KEY_BYTES];
    if (zmq_curve_keypair(public_key, secret) != 0)
        return hx_fail(error, HX_UNSUPPORTED, "tcp needs CURVE, which this ZeroMQ lacks");
    return write_key(path, secret, 0600, error);
}

hx_status hx_keys_open(hx_keys *keys, const char *data, const char *authorized_path, hx_error *error) {
    char path[PATH_MAX];
    char public_key[HX_KEY_BYTES] = "";
    snprintf(path, sizeof path, "%s/server.key", data);
    HX_TRY(read_or_make_secret(path, keys->secret, error));
    zmq_curve_public(public_key, keys->secret);
    hx_log("the server's public key is %s", public_key);
    snprintf(path, sizeof path, "%s/server.pub", data);
    if (write_key(path, public_key, 0644, error) != HX_OK)
        hx_warn("%s", error->message);
    if (authorized_path)
        snprintf(keys->path, sizeof keys->path, "%s", authorized_path);
    else
        snprintf(keys->path, sizeof keys->path, "%s/authorized_keys", data);
    hx_keys_reload(keys);
    return HX_OK;
}

void hx_keys_close(hx_keys *keys) {
    free(keys->authorized);
    keys->authorized = NULL;
    keys->count = 0;
}

/* ---- The users' ---- */

static int compare_keys(const void *a, const void *b) {
    return strcmp(a, b); /* an entry starts with its key */
}

/* A line that lacked its line end leaves the next key at the end of its remark. */
static bool ends_a_word_with_key(char *remark) {
    char *rest = NULL;
    for (const char *word = strtok_r(remark, " \t", &rest); word && !hx_ends_words(word);
         word = strtok_r(NULL, " \t", &rest))
        if (strlen(word) >= KEY_LENGTH && is_key(word + strlen(word) - KEY_LENGTH))
            return true;
    return false;
}

static hx_status add_key(hx_keys *keys, const char *key, const char *name, int line, hx_error *error) {
    hx_authorized_key *grown = reallocarray(keys->authorized, keys->count + 1, sizeof *grown);
    if (!grown)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for the key");
    keys->authorized = grown;
    hx_authorized_key *added = &grown[keys->count++];
    snprintf(added->key, HX_KEY_BYTES, "%s", key);
    snprintf(added->name, HX_LABEL_BYTES, "%s", name);
    added->line = line;
    return HX_OK;
}

/* '#' is Z85's highest digit, with which a group of five would overflow: so no key looks like a comment. */
static hx_status read_line(hx_keys *keys, char *line, int number, hx_error *error) {
    char *key = NULL;
    char *name = NULL;
    HX_TRY(hx_typed_line_check(line, error));
    HX_TRY(hx_next_word(&line, "", &key, error));
    if (!key)
        return HX_OK;
    if (hx_visible_text_check(key, error) != HX_OK || !is_key(key))
        return hx_fail(
            error, HX_BAD_INPUT,
            "expected a key of %d characters of Z85, a space and a user's name, but its first word is no key",
            KEY_LENGTH);
    HX_TRY(hx_next_word(&line, "", &name, error));
    if (!name)
        return hx_fail(error, HX_BAD_INPUT, "the key has no user's name; that goes before any comment");
    HX_TRY(hx_user_name_check(name, error));
    if (ends_a_word_with_key(line))
        hx_warn("%s, line %d: its remark seems to hold another key, which needs a line of its own", keys->path, number);
    return add_key(keys, key, name, number, error);
}

/* Drops each key that is given to two users. The keys must be sorted. */
static void drop_disputed_keys(hx_keys *keys) {
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < keys->count; first = end) {
        const hx_authorized_key *entry = &keys->authorized[first];
        const hx_authorized_key *rival = NULL;
        for (end = first + 1; end < keys->count && compare_keys(entry, &keys->authorized[end]) == 0; end++)
            if (strcmp(entry->name, keys->authorized[end].name) != 0)
                rival = &keys->authorized[end];
        if (rival)
            hx_warn("%s, line %d: line %d gives the same key to another user, so it admits nobody", keys->path,
                    MAX(entry->line, rival->line), MIN(entry->line, rival->line));
        else
            keys->authorized[kept++] = *entry;
    }
    keys->count = kept;
}

void hx_keys_reload(hx_keys *keys) {
    if (!keys->path[0])
        return;
    hx_keys_close(keys);
    hx_typed_file file;
    hx_error error;
    const bool is_open = hx_typed_file_open(&file, keys->path, &error) == HX_OK;
    if (!is_open)
        hx_warn("%s. Nobody can connect over tcp", error.message);
    for (char *line; is_open && (line = hx_typed_file_next(&file));)
        if (read_line(keys, line, file.line, &error) != HX_OK)
            hx_warn("%s, line %d: %s. The line admits nobody", keys->path, file.line, error.message);
    hx_typed_file_close(&file);
    if (keys->count > 0)
        qsort(keys->authorized, keys->count, sizeof *keys->authorized, compare_keys);
    drop_disputed_keys(keys);
    hx_log("authorised keys: %zu", keys->count);
}

const char *hx_keys_holder(const hx_keys *keys, const char *key) {
    const hx_authorized_key *found =
        keys->count ? bsearch(key, keys->authorized, keys->count, sizeof *keys->authorized, compare_keys) : NULL;
    return found ? found->name : NULL;
}

/* ---- ZAP: ZeroMQ's RFC 27 ---- */

enum { ZAP_REQUEST_ID = 1, ZAP_ADDRESS = 3, ZAP_MECHANISM = 5, ZAP_KEY = 6, ZAP_FRAMES = 7, ZAP_FRAME_BYTES = 256 };

bool hx_keys_answer_zap(const hx_keys *keys, void *socket) {
    char frames[ZAP_FRAMES + 1][ZAP_FRAME_BYTES] = {0}; /* the last takes any that follow */
    int sizes[ZAP_FRAMES + 1] = {0};
    for (int i = 0, more = 1; more; i += i < ZAP_FRAMES) {
        while ((sizes[i] = zmq_recv(socket, frames[i], ZAP_FRAME_BYTES - 1, ZMQ_DONTWAIT)) < 0 && errno == EINTR)
            continue;
        if (sizes[i] < 0)
            return false;
        size_t size = sizeof more;
        zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &size);
    }
    char key[HX_KEY_BYTES] = "";
    if (strcmp(frames[ZAP_MECHANISM], "CURVE") == 0 && sizes[ZAP_KEY] == RAW_KEY_BYTES)
        zmq_z85_encode(key, (const uint8_t *)frames[ZAP_KEY], RAW_KEY_BYTES);
    const bool is_known = hx_keys_holder(keys, key);
    if (!is_known)
        hx_log("refused the key %s from %s", key, frames[ZAP_ADDRESS]);
    const char *const reply[] = {"1.0", frames[ZAP_REQUEST_ID], is_known ? "200" : "400", "", is_known ? key : "", ""};
    const size_t count = sizeof reply / sizeof *reply;
    for (size_t i = 0; i < count; i++)
        while (zmq_send(socket, reply[i], strlen(reply[i]), i + 1 < count ? ZMQ_SNDMORE : 0) < 0 && errno == EINTR)
            continue;
    return true;
}
