/*
 * Giving the terminal back when hwtop crashes, or when it must end while the terminal takes no
 * output. Both happen in signal handlers, with only the calls that are safe there.
 */
#pragma once

#include <stdbool.h>

/* Before the terminal's modes are changed. */
void crash_restore_prepare(void);
/* The control sequences that undo ours, ending with NULL. */
void crash_restore_arm(const char *const *sequences);
void crash_restore_disarm(void);

/*
 * ncurses retries a write to a stopped terminal for ever. While the watch is on, a timer looks
 * each second for a pending signal that asks hwtop to end. If there is one, the standard output
 * becomes /dev/null, so that the write returns and hwtop can end in the usual way. Turn the watch
 * off while waiting in poll, so that an idle screen does not wake up.
 */
void crash_restore_watch_output(bool on);
/* Tells the watch about a signal to end that has been read, and so is not pending. */
void crash_restore_note_exit_signal(void);
