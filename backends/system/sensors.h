/* What sysfs knows about each CPU: its topology, clock speed and temperature. */
#pragma once

#include "backends/backend.h"

#define NO_READING INT64_MIN

struct cpu_sensors {
    int cpu;
    int64_t node, package, die, core, kilohertz, millidegrees; /* each may be NO_READING */
};

/* A zeroed struct is ready for use. */
struct sensors {
    VECTOR(struct cpu_sensors) cpus;
    struct background *background;
    int64_t asked_ns, min_period_ns;
    bool incomplete;      /* a directory could not be listed, so discovery must be repeated */
    struct reason reason; /* why there are no clock speeds and temperatures at present */
};

/* Finds the topology and sensors of these CPUs, given sorted. It does not access the hardware. */
void sensors_discover(struct sensors *sensors, const struct sysroot *root, const int_vector *cpus);
/* Call this in every sample. It reads clock speeds and temperatures at most once in `period_ns`. */
void sensors_update(struct sensors *sensors, const struct sample_context *ctx, int64_t period_ns);
void sensors_free(struct sensors *sensors);
