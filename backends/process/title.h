/* A short name that tells processes apart: "train.py" or "vllm serve" in place of "python3". */
#pragma once

#include "util/buffer.h"

#define TITLE_SIZE 80

/*
 * Writes the title of a process that the kernel calls `name`. `arguments` is its cmdline file, with
 * NULs between the arguments, and `is_cut` says that the last one may be incomplete.
 *
 * Returns true if the process is a worker that Python's multiprocessing has spawned. Its command
 * line does not say which program it works for, so the title of its parent is a better one.
 */
bool make_title(char title[TITLE_SIZE], const char *name, const struct buffer *arguments,
                bool is_cut);
