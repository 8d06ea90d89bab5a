/* Removes the paths from texts that are otherwise hwtop's own words, or names of functions. */
#pragma once

#include "util/buffer.h"

/* Keeps each frame's function, without the file that a Python or JIT frame names. */
void redact_stack(const char *stack, struct buffer *out);
/* Keeps a note or a reason, without its paths and URLs. Paths in /proc, /sys and /dev stay. */
void redact_note(const char *note, struct buffer *out);
