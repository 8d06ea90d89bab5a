/* Helpers for absolute paths. They compare whole components: /ab is not within /a. */
#pragma once

#include "util/base.h"

/* Whether `path` is `directory` or lies below it. `path` may end in a newline instead of a NUL. */
static inline bool path_within(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 &&
           (length == 1 || path[length] == '\0' || path[length] == '/' || path[length] == '\n');
}

static inline const char *path_leaf(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
