#include "backends/kernel_release.h"

#include "util/file.h"
#include "util/parse.h"

#define MAX_PART 0xffff

struct kernel_release kernel_release_read(int proc)
{
    struct kernel_release kernel = {0};
    uint64_t parts[3] = {0};
    if (file_read_first_line(proc, "sys/kernel/osrelease", kernel.text, sizeof kernel.text) < 0)
        return (struct kernel_release){0};
    const char *at = kernel.text;
    array_each(part, parts)
        if (!scan_u64(&at, part) || !scan_literal(&at, "."))
            break;
    array_each(part, parts)
        kernel.version = kernel.version << 16 | MIN(*part, MAX_PART);
    at = strstr(kernel.text, ".el");
    if (at && scan_literal(&at, ".el"))
        scan_u64(&at, &kernel.rhel);
    return kernel;
}

bool explain_old_kernel(const struct kernel_release *kernel, uint64_t version, const char *subject,
                        struct reason *reason)
{
    if (!kernel_is_before(kernel, version))
        return false;
    reason_set(reason, REASON_OLD_KERNEL, "%s needs Linux %d.%d or later", subject,
               (int)(version >> 32), (int)(version >> 16 & MAX_PART));
    return true;
}

bool table_set_old_kernel(struct table *table, int column, const struct kernel_release *kernel,
                          uint64_t version, const char *subject)
{
    struct reason reason;
    bool is_old = explain_old_kernel(kernel, version, subject, &reason);
    if (is_old)
        table_set_reason(table, column, column, &reason);
    return is_old;
}
