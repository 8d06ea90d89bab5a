#include "backends/system/pressure.h"

#include "util/scan.h"

bool set_pressure(struct row *row, int column, const char *text, const char *kind)
{
    const char *line = after_key(text, kind);
    const char *total = line ? strstr(line, "total=") : NULL;
    uint64_t microseconds;
    if (!total || !scan_literal(&total, "total=") || !scan_u64(&total, &microseconds))
        return false;
    row_set_counter(row, column, microseconds);
    return true;
}
