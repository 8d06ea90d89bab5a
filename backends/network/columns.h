/* The `process_tcp` table, for the back ends that add up the TCP traffic of processes. */
#pragma once

#include "model/column.h"

enum {
    TCP_RECEIVED,
    TCP_SENT
};

extern const struct table_spec process_tcp_spec;
