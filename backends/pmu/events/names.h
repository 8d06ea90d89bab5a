/* From what people type to events: perf's names, then the kernel's in sysfs, then libpfm4's. */
#pragma once

#include "backends/pmu/events/devices.h"

/* `event` is to be freed in either case. `problem` suggests the nearest name. */
bool resolve_event(const struct devices *devices, const char *name, struct pmu_event *event,
                   struct buffer *problem);

/* Adds the events of "a,pmu/x=1,y=2/,{b,c}", each alone or with those in its braces. */
bool resolve_list(const struct devices *devices, const char *list, group_vector *groups,
                  struct buffer *problem);

/* Every name, whether or not the machine can count it. */
void names_visit(const struct devices *devices, name_visitor *visit, void *context);
