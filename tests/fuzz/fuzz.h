/* What the libFuzzer targets share. tests/support/fuzzing.py runs each in an empty folder. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "util/file.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

static inline int create_file(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0);
    return fd;
}

static inline void replace_content(int fd, const void *bytes, size_t size)
{
    require(pwrite(fd, bytes, size, 0) == (ssize_t)size && ftruncate(fd, (off_t)size) == 0);
}
