/*
 * Restores the terminal when hwtop crashes, or when it must end while the terminal accepts no
 * output. Both happen in signal handlers, so only async-signal-safe calls are used.
 */
#pragma once

#include <stdbool.h>

/* Call this before changing the terminal's modes. */
void crash_restore_prepare(void);
/* Installs the handlers. `sequences` restore the terminal; the list ends with NULL. */
void crash_restore_arm(const char *const *sequences);
void crash_restore_disarm(void);

/*
 * ncurses retries a write to a stopped terminal for ever. While the watch is on, a timer looks
 * each second for a pending signal that asks hwtop to end. If there is one, the standard output
 * becomes /dev/null, so that the write returns and hwtop can end in the usual way. Turn the watch
 * off while waiting in poll, so that an idle screen does not wake up.
 */
void crash_restore_watch_output(bool on);
/* Call this after reading a signal that asks hwtop to end: the watch cannot see it any more. */
void crash_restore_note_exit_signal(void);
