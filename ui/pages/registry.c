#include "ui/pages/registry.h"

/* The tabs, from left to right. TAB(x) stands for `const struct page_ops x_page`. */
#define TABS(TAB)     \
    TAB(overview)     \
    TAB(processes)    \
    TAB(containers)   \
    TAB(accelerators) \
    TAB(disks)        \
    TAB(network)      \
    TAB(counters)     \
    TAB(events)       \
    TAB(cpus)         \
    TAB(trace)        \
    TAB(summary)      \
    TAB(memory)

#define DECLARE(name) extern const struct page_ops name##_page;
#define ADDRESS(name) &name##_page,

TABS(DECLARE)

const struct page_ops *const tab_registry[] = {TABS(ADDRESS) NULL};
