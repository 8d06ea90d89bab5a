/* Collects the stacks of a whole run, and writes them as an SVG flame graph or as folded stacks. */
#pragma once

#include "query/flame.h"

struct flame_graph;

/* `table` is "profile" or "offcpu". `filter` may be NULL. Both must outlive the graph. */
struct flame_graph *flame_graph_new(const char *table, const struct filter *filter);
void flame_graph_free(struct flame_graph *graph);
void flame_graph_add(struct flame_graph *graph, const struct snapshot *snapshot);

/*
 * Writes one <svg> element, with no script or external resource. If there are no stacks, writes
 * nothing and returns false.
 */
bool flame_graph_svg(const struct flame_graph *graph, struct buffer *out);
/*
 * Writes a line for each stack: "process;outer;inner COUNT", in samples or microseconds. Returns
 * false if there are no stacks.
 */
bool flame_graph_folded(const struct flame_graph *graph, struct buffer *out);
