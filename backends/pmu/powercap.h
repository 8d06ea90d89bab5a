/*
 * The sockets' power from /sys/class/powercap, for a kernel whose `power` PMU does not know the
 * CPU. Both read the same energy counters (RAPL).
 */
#pragma once

#include "backends/sysroot.h"
#include "model/table.h"

/* One energy counter: that of a package, of one of its dies, or of their memory. */
struct power_zone {
    char folder[64];
    int socket, column;
    int error;                  /* -errno of the last read, or 0 */
    int64_t energy_uj, read_ns; /* the last good read; `read_ns` is 0 before it */
    double watts;               /* between the last two good reads; NAN if unknown */
};

/* A zeroed one has not been read yet. */
struct powercap {
    VECTOR(struct power_zone) zones;
    bool has_searched;
};

void powercap_read(struct powercap *powercap, const struct sysroot *root);
/* Sets the cell, or its reason. False if the socket has no zone for this column of `sockets`. */
bool powercap_fill(const struct powercap *powercap, int socket, int column, struct table *table,
                   struct row *row);
void powercap_free(struct powercap *powercap);
