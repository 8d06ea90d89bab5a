/*
 * Parses the fdinfo of a DRM or accel descriptor. The kernel's drm-usage-stats.rst has the format.
 */
#pragma once

#include "util/base.h"

#define MAX_ENGINES 16

struct engine {
    char name[24];
    uint64_t busy;     /* nanoseconds, or cycles */
    uint64_t elapsed;  /* cycles; 0 if `busy` is in nanoseconds */
    uint64_t capacity; /* the number of engines of this kind */
    bool timed;        /* `busy` is in nanoseconds */
};

struct drm_usage {
    uint64_t client_id;
    bool has_address;
    uint64_t address;
    int64_t memory_bytes; /* UNKNOWN if the driver does not report it */
    size_t engine_count;
    struct engine engines[MAX_ENGINES];
};

/* Returns false if the driver reports no usage for its clients. */
bool parse_fdinfo(const char *text, struct drm_usage *usage);
