/*
 * Compressed recordings are unpacked to disk, so that a replay can seek in them with little memory.
 * All share one temporary file, which has no name and lasts until hwtop ends. Each is unpacked
 * once, however many logs read it. Only the main thread may call these functions.
 */
#pragma once

#include <sys/stat.h>

#include "util/buffer.h"

struct unpacked_file {
    struct stat packed;
    int fd; /* of the temporary file */
    uint64_t offset, size;
    char *damage; /* as from unpacker_failure, if only a part could be unpacked; otherwise NULL */
};

/* `fd` is that of a file for which can_unpack is true. Returns NULL on failure. */
const struct unpacked_file *unpack_file(int fd, const char *name, bool looks_into_bundle,
                                        struct buffer *problem);
bool was_unpacked(const char *path);
