/*
 * Before Linux 3.15, fcntl gives EINVAL for the F_OFD_ commands, and flock is used instead. flock
 * cannot test a lock without taking it, so a reader takes a shared lock for a moment.
 */
#include "log/file_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define FLOCK_ATTEMPTS 1000
#define FLOCK_PAUSE_US 1000

static bool is_flocked_by_writer(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB) < 0)
        return errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return false;
}

/* A reader's shared lock must not be mistaken for another recorder, so this waits for it to end. */
static bool flock_as_writer(int fd)
{
    for (int attempt = 0; attempt < FLOCK_ATTEMPTS; attempt++) {
        if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return true;
        if (is_flocked_by_writer(fd))
            return false;
        usleep(FLOCK_PAUSE_US);
    }
    return true;
}

bool log_file_lock(int fd)
{
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        return true;
    return errno == EINVAL ? flock_as_writer(fd) : errno != EAGAIN && errno != EACCES;
}

void log_file_unlock(int fd)
{
    if (fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}) < 0 && errno == EINVAL)
        flock(fd, LOCK_UN);
}

bool log_file_is_locked(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};
    if (fcntl(fd, F_OFD_GETLK, &lock) == 0)
        return lock.l_type != F_UNLCK;
    return errno == EINVAL && is_flocked_by_writer(fd);
}
