/* --doctor: what hwtop can see here, what it cannot, and what would change that. */
#pragma once

#include "app/app.h"

enum health {
    WORKS,
    PARTLY,
    FAILS,
    ABSENT, /* there is nothing of the kind to see */
};

struct diagnosis {
    char *source;
    enum health health;
    char *cause;
    char *fix; /* a command; NULL if none is needed, or no command will do */
};

struct checkup {
    const struct sysroot *root;
    const struct snapshot *snapshot;
    VECTOR(struct diagnosis) all;
};

/* checkups.c */
void run_checkups(struct checkup *checkup);

/* remedies.c: the command for a back end's reason, or NULL. The caller frees it. */
char *remedy_for(const char *reason, const char *vendor);
