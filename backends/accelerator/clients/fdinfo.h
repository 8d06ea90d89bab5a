/* The usage figures of a DRM or accel descriptor, as drm-usage-stats.rst in the kernel has them. */
#pragma once

#include "util/base.h"

#define MAX_ENGINES 16

struct engine {
    char name[24];
    uint64_t busy;     /* nanoseconds, or cycles */
    uint64_t elapsed;  /* cycles; 0 if `busy` is in nanoseconds */
    uint64_t capacity; /* how many such engines there are */
    bool timed;
};

struct drm_usage {
    uint64_t client_id;
    bool has_address;
    uint64_t address;
    int64_t memory_bytes; /* -1 if it is not told */
    size_t engine_count;
    struct engine engines[MAX_ENGINES];
};

/* False if the driver keeps no figures for its clients. */
bool parse_fdinfo(const char *text, struct drm_usage *usage);
