/* What sysfs knows about each CPU: its place, clock speed and temperature. */
#pragma once

#include "backends/root.h"

#define NO_READING INT64_MIN

struct cpu_sensors {
    int cpu;
    int64_t node, package, core, kilohertz, millidegrees; /* each may be NO_READING */
};

struct thermometer {
    char *path;
    int64_t package, core; /* NO_READING: it stands for all */
};

struct sensors {
    VECTOR(struct cpu_sensors) cpus;
    VECTOR(struct thermometer) thermometers;
    bool has_cpufreq;
};

/* Learns the layout of these CPUs, given in order. */
void sensors_discover(struct sensors *sensors, const struct root *root, const int_vector *cpus);
void sensors_read(struct sensors *sensors, const struct root *root);
void sensors_free(struct sensors *sensors);
