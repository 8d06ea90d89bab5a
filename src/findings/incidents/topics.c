#include "findings/incidents/topics.h"

static const struct kind_topic topics[] = {
    {"memory_growing", TOPIC_MEMORY, ENDS_IN_SIGKILL},
    {"memory_near_limit", TOPIC_MEMORY, ENDS_IN_SIGKILL},
    {"memory_pressure", TOPIC_MEMORY, ENDS_IN_SIGKILL},
    {"cache_thrashing", TOPIC_MEMORY, ENDS_IN_SIGKILL},
    {"shm_near_full", TOPIC_MEMORY, ENDS_IN_ANY_FAILURE},
    {"cpu_throttled", TOPIC_CPU},
    {"cpu_contention", TOPIC_BUSY_MACHINE},
    {"cpu_oversubscribed", TOPIC_CPU},
    {"io_stalled", TOPIC_IO},
    {"file_server_silent", TOPIC_IO},
    {"file_server_slow", TOPIC_IO},
    {"process_stuck", TOPIC_IO, ENDS_IN_ANY_FAILURE},
    {"accelerator_errors", TOPIC_CARD, ENDS_IN_ANY_FAILURE},
    {"accelerator_fault", TOPIC_CARD, ENDS_IN_ANY_FAILURE},
    {"accelerator_program_error", TOPIC_CARD, ENDS_IN_ANY_FAILURE},
    {"accelerator_unhealthy", TOPIC_CARD, ENDS_IN_ANY_FAILURE},
    {"accelerator_lost", TOPIC_CARD, ENDS_IN_ANY_FAILURE},
    {"accelerator_reset", TOPIC_CARD, ENDS_IN_ANY_FAILURE},
    {"accelerator_stale", TOPIC_CARD},
    {"accelerator_recovered", TOPIC_CARD},
    {"job_stalled", TOPIC_JOB, ENDS_IN_ANY_FAILURE},
    {"job_straggler", TOPIC_JOB},
    {"job_starved", TOPIC_JOB},
    {"gil_bound", TOPIC_JOB},
    {"restart_loop", TOPIC_RESTARTS, ENDS_IN_ANY_FAILURE},
    {"kernel_fault", TOPIC_DEVICE},
    {"pcie_errors", TOPIC_DEVICE},
    {"memory_errors", TOPIC_DEVICE},
    {"rdma_link_down", TOPIC_DEVICE},
    {"rdma_errors", TOPIC_DEVICE},
    {"rdma_loss", TOPIC_DEVICE},
    {"rdma_congestion", TOPIC_DEVICE},
    /* An event of the kind `kernel` is looked up by its own topic. */
    {"card", TOPIC_CARD, ENDS_IN_ANY_FAILURE},
    {"hung_task", TOPIC_IO, ENDS_IN_ANY_FAILURE},
    {"disk", TOPIC_DISK},
    {"filesystem", TOPIC_DISK},
    {"nfs", TOPIC_SHARED_STORAGE},
    {"lustre", TOPIC_SHARED_STORAGE},
    {"nvswitch", TOPIC_DEVICE},
    {"memory", TOPIC_DEVICE},
    {"pcie", TOPIC_DEVICE},
    {"link", TOPIC_DEVICE},
    {"adapter", TOPIC_DEVICE},
    {"pids_near_limit", TOPIC_NONE, ENDS_IN_ANY_FAILURE},
};

const struct kind_topic *topic_of(const char *kind)
{
    static const struct kind_topic unlisted = {""};
    array_each(each, topics)
        if (equals(each->kind, kind))
            return each;
    return &unlisted;
}
