/* Which kinds of findings and events belong together when they have the same subject. */
#pragma once

#include "util/base.h"

enum topic {
    TOPIC_NONE, /* joined only with its own kind */
    TOPIC_MEMORY,
    TOPIC_CPU,
    TOPIC_BUSY_MACHINE, /* has one cause, so it is joined whatever its subjects are */
    TOPIC_IO,
    TOPIC_DISK, /* like the next, it is joined whatever its subjects are */
    TOPIC_SHARED_STORAGE,
    TOPIC_DEVICE,
    TOPIC_CARD,
    TOPIC_JOB,
    TOPIC_RESTARTS,
};

/* Which deaths count as the outcome of a finding or an event, if they happen to its subject. */
enum outcome {
    ENDS_IN_NO_DEATH,
    ENDS_IN_SIGKILL,
    ENDS_IN_ANY_FAILURE,
};

struct kind_topic {
    const char *kind;
    enum topic topic;
    enum outcome outcome;
};

/* Never NULL: a kind that is not listed has TOPIC_NONE. */
const struct kind_topic *topic_of(const char *kind);
