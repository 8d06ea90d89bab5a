/*
 * Unpacks a recording that is compressed with gzip or zstd, or the one inside a bundle. It reads
 * its input once, and needs at most the 128 MiB of zstd's largest usual window.
 */
#pragma once

#include "util/buffer.h"

#define UNPACK_MAGIC_SIZE 4
/* The path of the recording in a bundle, below its top folder. */
#define BUNDLED_RECORDING "hwtop/recording.hwtop"

/* Whether a file with these first bytes is for this code. */
bool can_unpack(const char *start, size_t length);

struct unpacker;

/*
 * `start` has the first UNPACK_MAGIC_SIZE bytes, which have already been read from `fd`. A wait for
 * input ends when `stop_fd`, which may be -1, has an error, as a pipe has without a reader.
 */
struct unpacker *unpacker_new(int fd, const char *start, int stop_fd);
void unpacker_free(struct unpacker *unpacker);

/* Goes to the start of the recording. False if there is none. */
bool unpacker_find_recording(struct unpacker *unpacker, bool looks_into_bundle);
/* Waits for the next bytes of the recording. Returns 0 at its end, and after a failure. */
size_t unpacker_read(struct unpacker *unpacker, char *out, size_t size);

/* The words that follow the input's name in a message, such as "is cut short". NULL if all is well.
 */
const char *unpacker_failure(const struct unpacker *unpacker);
uint64_t unpacker_input_bytes(const struct unpacker *unpacker);
