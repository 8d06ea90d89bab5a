/* Each process's TCP traffic, for the back ends that add it up. */
#pragma once

#include "model/column.h"

enum {
    TCP_RECEIVED,
    TCP_SENT
};

extern const struct table_spec process_tcp_spec;
