#include "util/cpu_list.h"

void cpu_list_write(const struct cpu_list *list, struct buffer *out)
{
    const char *separator = "";
    for (size_t cpu = 0, left = (size_t)cpu_list_count(list); left; cpu++) {
        if (!cpu_list_has(list, cpu))
            continue;
        size_t first = cpu;
        while (cpu_list_has(list, cpu + 1))
            cpu++;
        left -= cpu - first + 1;
        buffer_printf(out, "%s%zu", separator, first);
        if (cpu > first)
            buffer_printf(out, "-%zu", cpu);
        separator = ",";
    }
}
