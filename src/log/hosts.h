/* Finds the hosts that recorded the samples of a log. */
#pragma once

#include "log/reader.h"

struct recorded_host {
    const char *name; /* "" if the recording has none */
    size_t id;        /* tells apart hosts that have the same name */
    int64_t first_ns, last_ns;
    uint64_t samples, boots, gaps;
    int64_t gap_ns;
    VECTOR(const struct log_source *) sources;
    VECTOR(const struct segment *) segments;
};

typedef VECTOR(struct recorded_host) host_vector;

/*
 * Lists the hosts that have samples in the log's window and between two wall times, in the order of
 * replay. Hosts are told apart by name. Two boots that have one name are also two hosts if they ran
 * at the same time. A host that was renamed during a recording has its later name.
 */
host_vector log_hosts(struct log *log, int64_t from_ns, int64_t to_ns);
void hosts_free(host_vector *hosts);
bool host_shares_name(const host_vector *hosts, const struct recorded_host *host);

/*
 * For a log of one host's files, of which some may hold other hosts' samples too: it leaves those
 * out. `host` is from another log of the same files. Call it before reading.
 */
void log_keep_host(struct log *log, const struct recorded_host *host);

/* Like log_time_range, but from the earliest time of any host to the latest time of any host. */
struct time_range log_time_range_of_all_hosts(struct log *log);

/* Adds text such as "2 hosts, a and b". Of many hosts, it names only the first few. */
void describe_hosts(const host_vector *hosts, bool with_files, struct buffer *out);
