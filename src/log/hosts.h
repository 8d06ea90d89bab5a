/* The hosts that a log's samples come from. */
#pragma once

#include "log/reader.h"

struct recorded_host {
    const char *name; /* "" if the recording has none */
    size_t id;        /* tells apart hosts that have the same name */
    int64_t first_ns, last_ns;
    uint64_t samples, boots, gaps;
    int64_t gap_ns;
    VECTOR(const struct log_source *) sources;
    const struct segment *last_segment;
};

typedef VECTOR(struct recorded_host) host_vector;

/*
 * Those with samples in the log's window and between two wall times, in the order of replay. Hosts
 * are told apart by name. One that was renamed while it was recorded goes by its later name.
 */
host_vector log_hosts(struct log *log, int64_t from_ns, int64_t to_ns);
void hosts_free(host_vector *hosts);

/* The extent, with the times of the host that begins first and of the one that ends last. */
struct time_range log_time_range_of_all_hosts(struct log *log);

/* Adds "2 hosts, a and b", or the first few names of many. */
void describe_hosts(const host_vector *hosts, bool with_files, struct buffer *out);
