#include "log/unpack.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "log/file_check.h"

#define BLOCK_SIZE (64 << 10)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

#define TAR_BLOCK 512
#define TAR_NAME_SIZE 100
#define TAR_SIZE_AT 124
#define TAR_SIZE_DIGITS 12
#define TAR_TYPE_AT 156
#define TAR_MAGIC_AT 257
#define LONGEST_NAME 4096
/* The files before the recording are mostly cores, of which a bundle has 2G by default. */
#define SKIPPED_LIMIT (UINT64_C(64) << 30)

struct unpacker {
    int fd, stop_fd;
    ZSTD_DStream *zstd; /* NULL for gzip */
    z_stream gzip;
    char input[BLOCK_SIZE];
    size_t input_at, input_end;
    uint64_t input_bytes;
    bool is_between_streams; /* a compressed file can be several streams in a row */
    bool may_have_output;    /* the library has filled the last buffer, and may hold more */
    bool has_ended;
    char failure[160];

    char header[LOG_HEADER_SIZE]; /* read to recognize the recording, and still to be given out */
    size_t header_left;
    uint64_t entry_left; /* of the recording in a bundle; otherwise unlimited */
};

bool can_unpack(const char *start, size_t length)
{
    const char *program = compression_program(start, length);
    return length >= UNPACK_MAGIC_SIZE && program &&
           (equals(program, "gzip") || equals(program, "zstd"));
}

static bool PRINTF_LIKE(2) fail(struct unpacker *unpacker, const char *format, ...)
{
    if (!unpacker->failure[0])
        FORMAT_ARGUMENTS(unpacker->failure, format);
    unpacker->has_ended = true;
    return false;
}

struct unpacker *unpacker_new(int fd, const char *start, int stop_fd)
{
    struct unpacker *unpacker = xcalloc(1, sizeof *unpacker);
    unpacker->fd = fd;
    unpacker->stop_fd = stop_fd;
    unpacker->input_end = unpacker->input_bytes = UNPACK_MAGIC_SIZE;
    unpacker->entry_left = UINT64_MAX;
    memcpy(unpacker->input, start, UNPACK_MAGIC_SIZE);
    bool is_ready = equals(compression_program(start, UNPACK_MAGIC_SIZE), "gzip")
                        ? inflateInit2(&unpacker->gzip, GZIP_WINDOW_BITS) == Z_OK
                        : (unpacker->zstd = ZSTD_createDStream()) &&
                              !ZSTD_isError(ZSTD_initDStream(unpacker->zstd));
    if (!is_ready)
        fail(unpacker, "cannot be unpacked: %s", strerror(ENOMEM));
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
    ZSTD_freeDStream(unpacker->zstd);
    inflateEnd(&unpacker->gzip);
    free(unpacker);
}

static void read_input(struct unpacker *unpacker)
{
    struct pollfd fds[] = {{unpacker->fd, POLLIN, 0}, {unpacker->stop_fd, 0, 0}};
    if (poll(fds, COUNT_OF(fds), -1) <= 0 || (unpacker->has_ended = fds[1].revents))
        return;
    ssize_t count = read(unpacker->fd, unpacker->input, sizeof unpacker->input);
    unpacker->input_at = 0;
    unpacker->input_end = (size_t)MAX(count, 0);
    unpacker->input_bytes += unpacker->input_end;
    unpacker->has_ended = count == 0;
    if (count < 0 && errno != EINTR && errno != EAGAIN)
        fail(unpacker, "cannot be read: %s", strerror(errno));
    else if (count == 0 && !unpacker->is_between_streams)
        fail(unpacker, "ends in the middle of its compressed data");
}

static size_t run_zstd(struct unpacker *unpacker, void *out, size_t size)
{
    ZSTD_inBuffer from = {unpacker->input, unpacker->input_end, unpacker->input_at};
    ZSTD_outBuffer to = {out, size, 0};
    size_t result = ZSTD_decompressStream(unpacker->zstd, &to, &from);
    unpacker->input_at = from.pos;
    unpacker->is_between_streams = result == 0;
    if (ZSTD_isError(result))
        fail(unpacker, "cannot be unpacked to its end: %s", ZSTD_getErrorName(result));
    return to.pos;
}

static size_t run_gzip(struct unpacker *unpacker, void *out, size_t size)
{
    z_stream *gzip = &unpacker->gzip;
    gzip->next_in = (Bytef *)unpacker->input + unpacker->input_at;
    gzip->avail_in = (uInt)(unpacker->input_end - unpacker->input_at);
    gzip->next_out = out;
    gzip->avail_out = (uInt)size;
    int result = inflate(gzip, Z_NO_FLUSH);
    unpacker->input_at = unpacker->input_end - gzip->avail_in;
    unpacker->is_between_streams = result == Z_STREAM_END;
    if (result == Z_STREAM_END)
        inflateReset(gzip);
    else if (result != Z_OK && result != Z_BUF_ERROR)
        fail(unpacker, "cannot be unpacked to its end: %s", gzip->msg ? gzip->msg : zError(result));
    return size - gzip->avail_out;
}

static size_t read_some(struct unpacker *unpacker, char *out, size_t size)
{
    size_t count = 0;
    size = MIN(size, BLOCK_SIZE);
    while (size && !count && !unpacker->has_ended) {
        if (unpacker->input_at == unpacker->input_end && !unpacker->may_have_output) {
            read_input(unpacker);
            continue;
        }
        count = (unpacker->zstd ? run_zstd : run_gzip)(unpacker, out, size);
        unpacker->may_have_output = count == size && !unpacker->is_between_streams;
    }
    return count;
}

static bool read_exactly(struct unpacker *unpacker, char *out, size_t size)
{
    for (size_t count; size && (count = read_some(unpacker, out, size)); size -= count)
        out += count;
    return size == 0;
}

static bool skip(struct unpacker *unpacker, uint64_t size)
{
    char block[BLOCK_SIZE];
    for (size_t count; size && (count = read_some(unpacker, block, MIN(size, sizeof block)));)
        size -= count;
    return size == 0;
}

/* The size is octal text or, from 8G on, a binary number after a byte with its high bit set. */
static uint64_t entry_size(const char header[TAR_BLOCK])
{
    const unsigned char *field = (const unsigned char *)header + TAR_SIZE_AT;
    char digits[TAR_SIZE_DIGITS + 1] = "";
    uint64_t size = 0;
    if (*field < 0x80)
        return strtoull(memcpy(digits, field, TAR_SIZE_DIGITS), NULL, 8);
    for (size_t i = TAR_SIZE_DIGITS - sizeof size; i < TAR_SIZE_DIGITS; i++)
        size = size << 8 | field[i];
    return size;
}

static bool is_tar_header(const char header[TAR_BLOCK])
{
    return memcmp(header + TAR_MAGIC_AT, "ustar", strlen("ustar")) == 0;
}

/* In GNU's format, an entry of type L holds the long name of the next entry. */
static bool find_in_bundle(struct unpacker *unpacker, char header[TAR_BLOCK])
{
    char name[LONGEST_NAME + 1] = "";
    for (uint64_t skipped = 0; is_tar_header(header);) {
        uint64_t size = entry_size(header), name_size = 0;
        if (!*name)
            FORMAT(name, "%.*s", TAR_NAME_SIZE, header);
        if (header[TAR_TYPE_AT] == '0' && ends_with(name, "/" BUNDLED_RECORDING)) {
            unpacker->entry_left = size;
            return true;
        }
        if (size > SKIPPED_LIMIT || (skipped += size + TAR_BLOCK) > SKIPPED_LIMIT)
            return fail(unpacker, "has no recording in its first 64G; unpack it first");
        if (header[TAR_TYPE_AT] == 'L')
            name_size = MIN(size, LONGEST_NAME);
        name[name_size] = '\0';
        if (!read_exactly(unpacker, name, name_size) ||
            !skip(unpacker, (size + TAR_BLOCK - 1) / TAR_BLOCK * TAR_BLOCK - name_size) ||
            !read_exactly(unpacker, header, TAR_BLOCK))
            break;
    }
    return fail(unpacker, "is an archive, but no bundle with a recording; unpack it first");
}

bool unpacker_find_recording(struct unpacker *unpacker, bool looks_into_bundle)
{
    char start[TAR_BLOCK];
    bool has_start = read_exactly(unpacker, start, LOG_HEADER_SIZE);
    if (has_start && check_log_header(start, LOG_HEADER_SIZE, &(uint32_t){0}) != HEADER_FOREIGN) {
        memcpy(unpacker->header, start, LOG_HEADER_SIZE);
        unpacker->header_left = LOG_HEADER_SIZE;
        return true;
    }
    if (!has_start ||
        !read_exactly(unpacker, start + LOG_HEADER_SIZE, TAR_BLOCK - LOG_HEADER_SIZE) ||
        !is_tar_header(start))
        return fail(unpacker, "is compressed, but holds no hwtop recording");
    return looks_into_bundle
               ? find_in_bundle(unpacker, start)
               : fail(unpacker, "is an archive; to replay a bundle, give its own name");
}

size_t unpacker_read(struct unpacker *unpacker, char *out, size_t size)
{
    size_t count = MIN(size, unpacker->header_left);
    if (count) {
        memcpy(out, unpacker->header + LOG_HEADER_SIZE - unpacker->header_left, count);
        unpacker->header_left -= count;
        return count;
    }
    count = read_some(unpacker, out, MIN(size, unpacker->entry_left));
    unpacker->entry_left -= count;
    return count;
}

const char *unpacker_failure(const struct unpacker *unpacker)
{
    return unpacker->failure[0] ? unpacker->failure : NULL;
}

uint64_t unpacker_input_bytes(const struct unpacker *unpacker)
{
    return unpacker->input_bytes;
}
