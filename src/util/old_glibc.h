/*
 * What hwtop uses of glibc that is newer than 2.17. base.h includes this. The functions are macros,
 * because some distributions have added them to an older glibc.
 */
#pragma once

#include <features.h>

#if defined __GLIBC__ && __GLIBC__ == 2 && __GLIBC_MINOR__ < 30
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#define F_OFD_SETLKW 38
#endif
#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE (1 << 0)
#endif

#define gettid() ((pid_t)syscall(__NR_gettid))
#define getdents64(fd, entries, size) syscall(__NR_getdents64, fd, entries, size)
#define renameat2 old_glibc_renameat2
#define reallocarray old_glibc_reallocarray

/* Like glibc, this reports a kernel without the call as one without the flag. */
static inline int old_glibc_renameat2(int from_folder, const char *from, int to_folder,
                                      const char *to, unsigned flags)
{
    int result = (int)syscall(__NR_renameat2, from_folder, from, to_folder, to, flags);
    if (result < 0 && errno == ENOSYS)
        errno = EINVAL;
    return result;
}

static inline void *old_glibc_reallocarray(void *memory, size_t count, size_t size)
{
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total))
        return realloc(memory, total);
    errno = ENOMEM;
    return NULL;
}
#endif
