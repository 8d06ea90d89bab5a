/* The part of a sample that a host sends while a viewer only lists it among others. */
#pragma once

#include "model/snapshot.h"

/*
 * A copy with only these tables and their extensions. Of the processes it keeps the main ones of
 * watched jobs, with their ancestors, from which the viewer joins the ranks of several hosts.
 */
struct snapshot *snapshot_overview(const struct snapshot *snapshot, const struct slot_set *slots);
