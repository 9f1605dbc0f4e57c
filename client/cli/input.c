#include "input.h"

#include "report.h"

#include <bzlib.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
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

static const char ends_early[] = "it ends before its checksum";

/* Appends the stream that starts at `offset` to `input`, and returns the offset of that stream's end. */
typedef size_t stream_unpacker(const hx_input *packed, size_t offset, hx_input *input);

static size_t unpack_gzip(const hx_input *packed, size_t offset, hx_input *input) {
    enum { GZIP_ONLY = 16 + MAX_WBITS };
    z_stream stream = {.next_in = (Bytef *)packed->bytes + offset, .avail_in = (uInt)(packed->size - offset)};
    if (inflateInit2(&stream, GZIP_ONLY) != Z_OK)
        hx_die("out_of_memory", "out of memory");
    for (int status = Z_OK; status != Z_STREAM_END;) {
        const size_t room = grow(input);
        stream.next_out = (Bytef *)input->bytes + input->size;
        stream.avail_out = (uInt)room;
        status = inflate(&stream, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END)
            die_damaged(packed, status == Z_BUF_ERROR ? ends_early : stream.msg);
        input->size += room - stream.avail_out;
    }
    inflateEnd(&stream);
    return packed->size - stream.avail_in;
}

static size_t unpack_bzip2(const hx_input *packed, size_t offset, hx_input *input) {
    bz_stream stream = {.next_in = packed->bytes + offset, .avail_in = (unsigned)(packed->size - offset)};
    if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK)
        hx_die("out_of_memory", "out of memory");
    for (int status = BZ_OK; status != BZ_STREAM_END;) {
        const size_t room = grow(input);
        stream.next_out = input->bytes + input->size;
        stream.avail_out = (unsigned)room;
        status = BZ2_bzDecompress(&stream);
        if (status != BZ_OK && status != BZ_STREAM_END)
            die_damaged(packed, NULL);
        if (status == BZ_OK && stream.avail_in == 0 && stream.avail_out > 0)
            die_damaged(packed, ends_early);
        input->size += room - stream.avail_out;
    }
    BZ2_bzDecompressEnd(&stream);
    return packed->size - stream.avail_in;
}

static size_t unpack_xz(const hx_input *packed, size_t offset, hx_input *input) {
    lzma_stream stream = {.next_in = (const uint8_t *)packed->bytes + offset, .avail_in = packed->size - offset};
    if (lzma_stream_decoder(&stream, UINT64_MAX, 0) != LZMA_OK)
        hx_die("out_of_memory", "out of memory");
    for (lzma_ret status = LZMA_OK; status != LZMA_STREAM_END;) {
        const size_t room = grow(input);
        stream.next_out = (uint8_t *)input->bytes + input->size;
        stream.avail_out = room;
        status = lzma_code(&stream, LZMA_FINISH);
        if (status != LZMA_OK && status != LZMA_STREAM_END)
            die_damaged(packed, status == LZMA_BUF_ERROR ? ends_early : NULL);
        input->size += room - stream.avail_out;
    }
    const size_t end = packed->size - stream.avail_in;
    lzma_end(&stream);
    return end;
}

/* NULL for a file that is not compressed. */
static stream_unpacker *find_unpacker(const hx_input *file) {
    static const struct {
        const char *magic;
        stream_unpacker *unpack;
    } formats[] = {{"\037\213", unpack_gzip}, {"BZh", unpack_bzip2}, {"\3757zXZ", unpack_xz}};
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        const size_t length = strlen(formats[i].magic);
        if (file->size >= length && memcmp(file->bytes, formats[i].magic, length) == 0)
            return formats[i].unpack;
    }
    return NULL;
}

/* A file may hold several streams, and zeros may pad each. */
static hx_input unpack_streams(const hx_input *packed, stream_unpacker *unpack) {
    hx_input input = {.path = packed->path};
    for (size_t offset = 0; offset < packed->size;) {
        offset = unpack(packed, offset, &input);
        while (offset < packed->size && packed->bytes[offset] == '\0')
            offset++;
    }
    return input;
}

hx_input hx_input_read(const char *path) {
    hx_input input = read_bytes(path);
    stream_unpacker *unpack = find_unpacker(&input);
    if (unpack) {
        const hx_input packed = input;
        input = unpack_streams(&packed, unpack);
        free(packed.bytes);
    }
    if (input.size == 0)
        hx_die_bad_input("%s: the file is empty", path);
    input.bytes[input.size] = '\0';
    return input;
}
