/* The hardware's counters of errors and heat in sysfs. Each source fills one table. */
#pragma once

#include "backends/backend.h"

/* Both functions run on a background thread, but `find` also runs on the sampler's. */
struct hardware_source {
    const struct table_spec *spec;
    const char *absent; /* why the table is empty on a machine without such a device */
    /* Adds the names of the devices. It opens no file, so it cannot hang. Returns 0 or -errno. */
    int (*find)(const struct sysroot *root, string_vector *devices);
    /* Adds a device's figures to the table, and returns how many files it has read. */
    int (*read)(const struct sysroot *root, const char *device, struct table *table);
};

extern const struct hardware_source pcie_source, memory_source, heat_source;
extern const struct table_spec pcie_error_spec, memory_error_spec, cpu_heat_spec;

/* For `find`: the entries of `folder` that start with `prefix`, and have `file` in them. */
int find_devices_with(const struct sysroot *root, const char *folder, const char *prefix,
                      const char *file, string_vector *devices);
/* Sets the cell if the file holds a count. */
void row_read_count(struct row *row, int column, int directory, const char *file);
