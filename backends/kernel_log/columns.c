#include "backends/kernel_log/columns.h"

#define KMSG "/dev/kmsg"

// clang-format off
static const struct column columns[] = {
    [LOG_AGE] = {"age_seconds", "AGO", KIND_AGE, UNIT_SECONDS,
        "The time since the latest such line", KMSG, .priority = 7},
    [LOG_SEVERITY] = {"severity", "SEVERITY", KIND_TEXT, UNIT_ID,
        "minor, notice, warning or critical", "hwtop", .flags = COLUMN_SEARCHED, .priority = 5,
        .highlight = HIGHLIGHT_SEVERITY, .holds = HOLDS_NAME},
    [LOG_TOPIC] = {"topic", "TOPIC", KIND_TEXT, UNIT_ID,
        "card, nvswitch, hung_task, oom_kill, crash, lockup, oops, nfs, lustre, disk, filesystem, "
        "memory, machine_check, pcie, link, adapter or log", "hwtop", .flags = COLUMN_SEARCHED,
        .priority = 3, .holds = HOLDS_NAME},
    [LOG_NAME] = {"name", "SUBJECT", KIND_TEXT, UNIT_ID,
        "The mount point, device or process that the lines are about, or system", KMSG,
        .flags = COLUMN_SEARCHED, .priority = 8, .holds = HOLDS_NAME},
    [LOG_PID] = {"pid", "PID", KIND_GAUGE, UNIT_ID, "The process that the lines are about", KMSG,
        "the lines are not about one process", .flags = COLUMN_OPTIONAL | COLUMN_SPARSE,
        .priority = 2},
    [LOG_COUNT] = {"lines", "LINES", KIND_GAUGE, UNIT_COUNT,
        "How many such lines hwtop has read", KMSG, .over_time = TIME_CUMULATIVE, .priority = 4},
    [LOG_FIRST] = {"first_age_seconds", "FIRST", KIND_AGE, UNIT_SECONDS,
        "The time since the first such line", KMSG},
    [LOG_IS_LASTING] = {"lasting", "LASTS", KIND_GAUGE, UNIT_FLAG,
        "Whether this kind of fault stays until somebody acts, and the log shows no end of it", KMSG},
    [LOG_ACTION] = {"action", "ACTION", KIND_TEXT, UNIT_ID, "What ends a lasting fault", "hwtop",
        "this kind of fault does not last", .holds = HOLDS_NAME},
    [LOG_DEVICE] = {"device", "DEVICE", KIND_TEXT, UNIT_ID,
        "The kernel's name for the device, or its bus id", KMSG, "the lines name no device",
        .flags = COLUMN_SEARCHED, .holds = HOLDS_NAME},
    [LOG_MOUNT] = {"mount_point", "MOUNT", KIND_TEXT, UNIT_ID,
        "Where the device or server is mounted; if there are several places, the first",
        "/proc/self/mountinfo", "the subject is not mounted", .holds = HOLDS_NAME},
    [LOG_SERVER] = {"server", "SERVER", KIND_TEXT, UNIT_ID,
        "The NFS server, or Lustre's name for the connection", KMSG, "the lines name no server",
        .flags = COLUMN_SEARCHED, .holds = HOLDS_SECRET},
    [LOG_CGROUP] = {"cgroup", "CGROUP", KIND_TEXT, UNIT_ID, "The cgroup of an OOM kill's victim",
        KMSG, "the lines name no cgroup", .holds = HOLDS_NAME},
    [LOG_XID] = {"xid", "XID", KIND_GAUGE, UNIT_ID, "NVIDIA's number for the error", KMSG,
        "the lines are not about an Xid"},
    [LOG_LINE] = {"line", "LINE", KIND_TEXT, UNIT_ID,
        "The latest such line, in the kernel's own words", KMSG, "no single line says this",
        .flags = COLUMN_SEARCHED | COLUMN_LONG, .holds = HOLDS_SECRET, .metric.use = METRIC_SECRET},
    [LOG_LATEST] = {"latest_ns", "LATEST", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    /* The lines that were written after hwtop's start. Only these become events. */
    [LOG_NEW_COUNT] = {"new_lines", "NEW", KIND_GAUGE, .flags = COLUMN_INTERNAL},
    /* The subject at the start of a sentence, such as "disk sda". */
    [LOG_LABEL] = {"label", "LABEL", KIND_TEXT, .flags = COLUMN_INTERNAL, .holds = HOLDS_NAME},
    [LOG_PROBLEM] = {"problem", "PROBLEM", KIND_TEXT, UNIT_ID,
        "What the lines say about the subject", "hwtop", .flags = COLUMN_SEARCHED | COLUMN_LONG,
        .priority = 9, .holds = HOLDS_NAME},
};
// clang-format on

const struct table_spec kernel_log_spec = {
    .name = "kernel_log",
    .help = "The problems in the kernel's log, also those from before hwtop started. Lines about "
            "the same problem and subject are one row.",
    COLUMNS(columns),
    .order = "latest_ns",
};

const char *log_topic_name(enum log_topic topic)
{
    static const char *const names[LOG_TOPICS] = {
        [ABOUT_CARD] = "card",
        [ABOUT_NVSWITCH] = "nvswitch",
        [ABOUT_HUNG_TASK] = "hung_task",
        [ABOUT_OOM_KILL] = "oom_kill",
        [ABOUT_CRASH] = "crash",
        [ABOUT_LOCKUP] = "lockup",
        [ABOUT_OOPS] = "oops",
        [ABOUT_NFS] = "nfs",
        [ABOUT_LUSTRE] = "lustre",
        [ABOUT_DISK] = "disk",
        [ABOUT_FILESYSTEM] = "filesystem",
        [ABOUT_MEMORY] = "memory",
        [ABOUT_MACHINE_CHECK] = "machine_check",
        [ABOUT_PCIE] = "pcie",
        [ABOUT_LINK] = "link",
        [ABOUT_ADAPTER] = "adapter",
        [ABOUT_LOG] = "log",
    };
    return names[topic];
}
