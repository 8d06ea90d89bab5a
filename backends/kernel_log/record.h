/* One record of /dev/kmsg: "PRIORITY,SEQUENCE,MICROSECONDS,FLAG[,more];text". */
#pragma once

#include "util/base.h"

/* The kernel stores at most 1,024 bytes of a message. */
#define RECORD_TEXT_SIZE 1025

struct log_record {
    uint64_t sequence;
    int64_t time_ns; /* on the kernel's own clock, which starts at boot */
    /* False if a process wrote the record, or if it only continues an earlier message. */
    bool is_kernel_message;
    char text[RECORD_TEXT_SIZE]; /* without its escapes */
};

/* `line` has no newline. False if it is not a record, as the " DEVICE=" lines after one are not. */
bool log_record_parse(const char *line, struct log_record *record);
