/* The kernel's generic events, under perf's names. They need no table for the CPU model. */
#pragma once

#include "backends/pmu/events/devices.h"

/* Returns false if there is no such name. A name such as "r1a8" is a raw event of the core PMU. */
bool generic_encode(const struct devices *devices, const char *name, struct pmu_event *event);

/* Visits each generic event. The source is "software" or "hardware". */
void generic_visit(name_visitor *visit, void *context);
