/* The event loops receive signals through a descriptor, not through handlers. */
#pragma once

#include <stdbool.h>

/* Blocks the signals in this thread and in all later ones. Returns a signalfd or -errno. */
int signals_open(bool has_screen, bool has_job);
/* Returns the next pending signal, or 0. */
int signals_next(int fd);
