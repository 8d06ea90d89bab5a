/*
 * The lock that a recorder holds on its file. It belongs to the open file, not to the process, so
 * hwtop's own readers see it too.
 */
#pragma once

#include "util/base.h"

/* False if another recorder has the lock. A file system with no locks gives true. */
bool log_file_lock(int fd);
void log_file_unlock(int fd);
/* Whether a recorder is writing to the file. `fd` must not be the recorder's own open file. */
bool log_file_is_locked(int fd);
