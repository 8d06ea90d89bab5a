/* Lists the open descriptors of a process. It reads only the links in /proc, never the files. */
#pragma once

#include "util/file.h"

/* Valid only during the visit. */
struct open_fd {
    int number;
    const char *target; /* what the link points to, such as "/dev/null" or "socket:[42]" */
    int directory;      /* `directory` and `name` locate the link, for a call such as fstatat */
    const char *name;
};

typedef void fd_visitor(void *context, const struct open_fd *fd);

#define ALL_FDS SIZE_MAX

/*
 * Visits the first `limit` descriptors in a process's fd directory, such as "42/fd" below /proc.
 * Returns the number of descriptors, including those past the limit, or -errno. After a failure,
 * some descriptors may have been visited.
 *
 * Root may list the descriptors of a process whose links it may not read. That is -EACCES too.
 */
ssize_t fd_scan(int directory, const char *path, size_t limit, fd_visitor *visit, void *context);
