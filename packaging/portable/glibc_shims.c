/*
 * The functions that Debian's static libraries call, and that glibc 2.17 lacks. They are hidden, so
 * a vendor's library still gets those of the system's glibc.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)
int fcntl64(int fd, int cmd, ...); // NOLINT(readability-redundant-declaration): not in 2.17
ssize_t getrandom(void *bytes, size_t size, unsigned flags);
#pragma GCC visibility pop

/* On a 64-bit machine it is the same as fcntl. A third argument of any type fits in a pointer. */
int fcntl64(int fd, int cmd, ...)
{
    va_list arguments;
    va_start(arguments, cmd);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    return fcntl(fd, cmd, argument);
}

/* json-c calls this for the seed of its hashes. Before Linux 3.17, it then reads /dev/urandom. */
ssize_t getrandom(void *bytes, size_t size, unsigned flags)
{
    return syscall(__NR_getrandom, bytes, size, flags);
}
