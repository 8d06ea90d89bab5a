/* The host set of --hosts. It runs `hwtop --record - --requests` on each host through ssh. */
#pragma once

#include "source/host_set.h"

struct ssh_options {
    const string_vector *names;
    const char *ssh, *command;           /* see ssh_command_init */
    const string_vector *remote_options; /* such as --name=python */
    int64_t timeout_ns;
    const struct saved_process_state *saved_state; /* must outlive the set */
};

/*
 * Every source has `schema`, which must outlive the set. So the tables and columns that only a
 * newer hwtop has are left out. Call it before any thread exists.
 */
struct host_set *ssh_hosts_open(const struct schema *schema, const struct ssh_options *options,
                                struct buffer *problem);
