#include "input.h"

#include "report.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { FIRST_CAPACITY = 1 << 18 };
static const size_t MOST_INPUT_BYTES = (size_t)1 << 31;

/* Makes room after the input's end, and returns the size of that room. Capacities are powers of two, so that most calls
 * ask realloc for what it gave before. */
static size_t grow(hx_input *input) {
    if (input->size > MOST_INPUT_BYTES)
        hx_die("limit_exceeded", "%s: more than the limit of 2 GiB, once decompressed", input->path);
    size_t capacity = FIRST_CAPACITY;
    while (capacity <= input->size)
        capacity *= 2;
    if (capacity > MOST_INPUT_BYTES)
        capacity = MOST_INPUT_BYTES + 1;
    input->bytes = hx_must_allocate(realloc(input->bytes, capacity + 1));
    return capacity - input->size;
}

static hx_input read_bytes(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        hx_die_bad_input("%s: %s", path, strerror(errno));
    hx_input input = {.path = path};
    for (ssize_t got = 1; got > 0; input.size += got) {
        const size_t room = grow(&input);
        got = read(descriptor, input.bytes + input.size, room);
        if (got < 0)
            hx_die_bad_input("%s: %s", path, errno == EISDIR ? "this is a folder, not a file" : strerror(errno));
    }
    close(descriptor);
    return input;
}

static _Noreturn void die_damaged(const hx_input *packed, const char *cause) {
    hx_die_bad_input("%s: the file is damaged or cut short (%s)", packed->path,
                     cause ? cause : "it does not decompress");
}

/* The offset of the next stream: zeros may pad the one before. */
static size_t skip_padding(const hx_input *packed, size_t offset) {
    while (offset < packed->size && packed->bytes[offset] == '\0')
        offset++;
    return offset;
}

/* With zlib, since libarchive does not check gzip's CRC. */
static hx_input unpack_gzip(const hx_input *packed) {
    enum { GZIP_ONLY = 16 + MAX_WBITS };
    z_stream stream = {0};
    if (inflateInit2(&stream, GZIP_ONLY) != Z_OK)
        hx_die("out_of_memory", "out of memory");
    hx_input input = {.path = packed->path};
    for (size_t offset = 0; offset < packed->size; offset = skip_padding(packed, packed->size - stream.avail_in)) {
        inflateReset(&stream);
        stream.next_in = (Bytef *)packed->bytes + offset;
        stream.avail_in = (uInt)(packed->size - offset);
        for (int status = Z_OK; status != Z_STREAM_END;) {
            const size_t room = grow(&input);
            stream.next_out = (Bytef *)input.bytes + input.size;
            stream.avail_out = (uInt)room;
            status = inflate(&stream, Z_NO_FLUSH);
            if (status != Z_OK && status != Z_STREAM_END)
                die_damaged(packed, status == Z_BUF_ERROR ? "it ends before its CRC" : stream.msg);
            input.size += room - stream.avail_out;
        }
    }
    inflateEnd(&stream);
    return input;
}

/* bzip2, xz, or no compression. */
static hx_input unpack_other(const hx_input *packed) {
    struct archive *reader = hx_must_allocate(archive_read_new());
    archive_read_support_filter_bzip2(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_format_raw(reader);
    archive_read_support_format_empty(reader);
    struct archive_entry *entry = NULL;
    int found = archive_read_open_memory(reader, packed->bytes, packed->size);
    if (found == ARCHIVE_OK)
        found = archive_read_next_header(reader, &entry);
    if (found != ARCHIVE_OK && found != ARCHIVE_EOF)
        die_damaged(packed, archive_error_string(reader));
    hx_input input = {.path = packed->path};
    for (la_ssize_t got = found == ARCHIVE_OK; got > 0; input.size += got) {
        const size_t room = grow(&input);
        got = archive_read_data(reader, input.bytes + input.size, room);
        if (got < 0)
            die_damaged(packed, archive_error_string(reader));
    }
    /* libarchive stops quietly at a later stream whose header is damaged. */
    if (skip_padding(packed, (size_t)archive_filter_bytes(reader, -1)) < packed->size)
        die_damaged(packed, "its end does not decompress");
    archive_read_free(reader);
    return input;
}

hx_input hx_input_read(const char *path) {
    const hx_input packed = read_bytes(path);
    const bool is_gzip = packed.size >= 2 && memcmp(packed.bytes, "\x1f\x8b", 2) == 0;
    const hx_input input = is_gzip ? unpack_gzip(&packed) : unpack_other(&packed);
    free(packed.bytes);
    if (input.size == 0)
        hx_die_bad_input("%s: the file is empty", path);
    input.bytes[input.size] = '\0';
    return input;
}
