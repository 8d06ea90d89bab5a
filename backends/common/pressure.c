#include "backends/common/pressure.h"

#include "util/parse.h"

bool parse_pressure(const char *text, const char *kind, uint64_t *microseconds)
{
    const char *line = after_key(text, kind);
    const char *total = line ? strstr(line, "total=") : NULL;
    return total && scan_literal(&total, "total=") && scan_u64(&total, microseconds);
}
