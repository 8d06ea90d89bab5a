/*
 * The `kernel_log` table. A row stands for all the lines about one problem of one subject. Other
 * back ends read it for a card's faults and for the details of a death.
 */
#pragma once

#include "model/table.h"

enum log_column {
    LOG_AGE,
    LOG_SEVERITY,
    LOG_TOPIC,
    LOG_NAME,
    LOG_PID,
    LOG_COUNT,
    LOG_FIRST,
    LOG_IS_LASTING,
    LOG_ACTION,
    LOG_DEVICE,
    LOG_MOUNT,
    LOG_SERVER,
    LOG_CGROUP,
    LOG_XID,
    LOG_LINE,
    LOG_LATEST,
    LOG_NEW_COUNT,
    LOG_LABEL,
    LOG_PROBLEM,
};

/* The values of LOG_TOPIC. */
enum log_topic {
    ABOUT_CARD,
    ABOUT_NVSWITCH,
    ABOUT_HUNG_TASK,
    ABOUT_OOM_KILL,
    ABOUT_CRASH,
    ABOUT_LOCKUP,
    ABOUT_OOPS,
    ABOUT_NFS,
    ABOUT_LUSTRE,
    ABOUT_DISK,
    ABOUT_FILESYSTEM,
    ABOUT_MEMORY,
    ABOUT_MACHINE_CHECK,
    ABOUT_PCIE,
    ABOUT_LINK,
    ABOUT_ADAPTER,
    ABOUT_LOG,
    LOG_TOPICS
};

extern const struct table_spec kernel_log_spec;

const char *log_topic_name(enum log_topic topic);

static inline bool log_is_about(const struct row *row, enum log_topic topic)
{
    return equals(row_string(row, LOG_TOPIC), log_topic_name(topic));
}
