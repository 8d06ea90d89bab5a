/* Finds the temperature sensors of the CPUs, and which CPUs each one measures. */
#pragma once

#include "backends/system/sensors.h"

struct temperature_sensor {
    char *path;
    int64_t package, die, core, cpu; /* NO_READING: the sensor covers all of that kind */
    int precedence; /* a CPU has the hottest of its sensors with the highest precedence */
};

struct temperatures {
    VECTOR(struct temperature_sensor) sensors; /* by rising precedence */
    bool incomplete;                           /* a directory could not be listed */
};

/* This does not access the hardware. */
void temperatures_discover(struct temperatures *found, const struct sysroot *root,
                           const struct cpu_sensors *cpus, size_t count);
/* Sets each CPU's `millidegrees`. This can be slow. */
void temperatures_read(const struct temperatures *found, const struct sysroot *root,
                       struct cpu_sensors *cpus, size_t count);
void temperatures_free(struct temperatures *found);
