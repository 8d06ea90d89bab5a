/* Turns event names into events. It tries perf's generic names, then sysfs, then libpfm4. */
#pragma once

#include "backends/pmu/events/devices.h"

/* The caller frees `event`, even after a failure. `problem` then suggests the nearest name. */
bool resolve_event(const struct devices *devices, const char *name, struct pmu_event *event,
                   struct buffer *problem);

/*
 * Adds the events of a list such as "a,pmu/x=1,y=2/,{b,c}". Events in braces share a group, and
 * every other event gets its own group.
 */
bool resolve_list(const struct devices *devices, const char *list, group_vector *groups,
                  struct buffer *problem);

/* Visits every event name, even those that the machine cannot count. */
void names_visit(const struct devices *devices, name_visitor *visit, void *context);
