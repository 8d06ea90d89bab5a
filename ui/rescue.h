/*
 * Giving the terminal back when hwtop crashes, with only calls that are safe in a signal handler.
 */
#pragma once

/* Before the terminal's modes are changed. */
void rescue_remember_modes(void);
/* The control sequences that undo ours, ending with NULL. */
void rescue_arm(const char *const *sequences);
void rescue_disarm(void);
