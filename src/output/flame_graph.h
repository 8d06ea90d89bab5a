/* Writes the stacks of the table `profile` or `offcpu` as an SVG flame graph or as folded stacks.
 */
#pragma once

#include "query/flame.h"

/*
 * Writes one <svg> element, with no script or external resource. If there are no stacks, writes
 * nothing and returns false.
 */
bool flame_graph_svg(const struct snapshot *totals, const char *table, struct buffer *out);
/*
 * Writes a line for each stack: "process;outer;inner COUNT", in samples or microseconds. Returns
 * false if there are no stacks.
 */
bool flame_graph_folded(const struct snapshot *totals, const char *table, struct buffer *out);
