/* The network totals in `system`, from which tcp.c subtracts the traffic of processes. */
#pragma once

#include "model/column.h"

enum {
    TOTAL_RECEIVED,
    TOTAL_SENT,
    TOTAL_LOOPBACK,
    TCP_SEGMENTS,
    TCP_RETRANSMITS,
    TCP_RETRANSMIT_SHARE,
    TCP_CONNECTIONS,
};

extern const struct table_spec network_totals_spec;
