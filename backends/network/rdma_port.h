/* The columns of `rdma_ports`, and the files in which each driver keeps them. */
#pragma once

#include "backends/backend.h"

#define RDMA_DEVICES "sys/class/infiniband"

extern const struct table_spec rdma_spec;

struct rdma_port {
    struct row *row; /* without rates */
    uint64_t full;   /* a bit for each file whose counter has stopped at its maximum */
};

/* Reads the port's state, and its counts of rare errors. */
struct rdma_port rdma_port_describe(const struct sysroot *root, const char *device, int number);
/* Reads the counters of its rates, and adds its row to the table. Returns 0 or -errno. */
int rdma_port_read(const struct rdma_port *port, const struct sysroot *root, struct table *table);
/* Leaves only what names and describes the port. */
void rdma_row_drop_counters(struct row *row);
