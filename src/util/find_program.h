/* Finds an installed program. Only absolute folders are searched. */
#pragma once

#include <limits.h>

#include "util/base.h"

struct path {
    char text[PATH_MAX];
};

/* Searches PATH and then `folder`, which may be a colon-separated list or NULL. */
bool find_program(const char *name, const char *folder, struct path *found);
/* Also searches /usr/local, where vendors install their tools, and which sudo's PATH may lack. */
bool find_vendor_program(const char *name, const char *folder, struct path *found);
