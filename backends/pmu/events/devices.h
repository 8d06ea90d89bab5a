/* The PMUs that the kernel describes in sysfs: their types, CPUs, formats and named events. */
#pragma once

#include "backends/pmu_event.h"
#include "backends/sysroot.h"

#define PMU_FOLDER "sys/bus/event_source/devices"

struct device {
    char *name;
    uint32_t type;
    int_vector cpus;
    bool is_core, is_uncore;
};

struct devices {
    int fd; /* negative if the kernel has no perf events */
    VECTOR(struct device) all;
    int core_types; /* more than one on a hybrid CPU */
};

/* What a user with no capability can count at each level of kernel.perf_event_paranoid. */
enum {
    PARANOID_EVERYTHING = 0,
    PARANOID_OWN_PROCESSES = 1,
    PARANOID_OWN_USER_MODE = 2
};

/* Returns 0 if the kernel has no such sysctl. */
int64_t read_paranoid_level(const struct sysroot *root);

void devices_open(struct devices *devices, const struct sysroot *root);
void devices_close(struct devices *devices);

bool device_has_event(const struct devices *devices, const struct device *device, const char *name);

/*
 * Adds an encoding from terms such as "cas_count_read" or "event=0x3c,edge". A named event also
 * sets the scale and the unit.
 */
bool device_encode(const struct devices *devices, const struct device *device, const char *terms,
                   struct pmu_event *event, struct buffer *problem);

/*
 * Adds the encodings of an event that is given by type and config. On a hybrid CPU, a generic event
 * gets one encoding for each core type.
 */
void devices_add_encodings(const struct devices *devices, uint32_t type, const uint64_t config[3],
                           struct pmu_event *event);

/*
 * Whether `name` selects this PMU: by its full name, by a glob, or by its kind. The kinds
 * "uncore_imc" and "imc" both select uncore_imc_0, uncore_imc_1 and so on.
 */
bool device_matches(const struct device *device, const char *name);

/* Visits every named event, as "pmu/event/". */
void devices_visit(const struct devices *devices, name_visitor *visit, void *context);
