/* Every back end, in the order in which they run: one may use the tables of those before it. */
#include "backends/backend.h"
#include "findings/incidents/incidents.h"
#include "query/period/tables.h"

// clang-format off
#define EACH_BACKEND(X) \
    X(cpu) X(memory) X(load) X(event) X(kernel_log) X(disk) X(interface) X(rdma) X(hardware) \
    X(numa_node) X(process) X(launch) X(thread) X(tcp) X(cgroup) X(exit_event) X(accelerator) \
    X(kernel_event) X(placement) X(remote_mount) X(pmu) X(detail) X(open_file) X(filesystem) \
    X(process_memory) X(job) X(trace) X(job_watch) X(thread_stack) X(wait_channel) \
    X(process_origin) X(process_pss) X(listener)
// clang-format on

#define DECLARE(name) extern const struct backend name##_backend;
#define LIST(name) &name##_backend,

EACH_BACKEND(DECLARE)

const struct backend *const backends[] = {EACH_BACKEND(LIST)};
const size_t backend_count = COUNT_OF(backends);

struct schema *backends_schema(void)
{
    const struct table_spec *specs[SLOT_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < backend_count; i++)
        array_each(spec, backends[i]->tables)
            if (*spec)
                specs[count++] = *spec;
    /* No back end fills these. The source of samples has the rule engine add them. */
    specs[count++] = &finding_spec;
    specs[count++] = &finding_change_spec;
    specs[count++] = &rule_fingerprint_spec;
    /* Only a period has these. */
    specs[count++] = &machine_spec;
    specs[count++] = &incident_spec;
    specs[count++] = &usage_spec;
    return schema_new(specs, count);
}
