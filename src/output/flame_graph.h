/* The stacks of a whole run, as a picture for a web page or folded for other tools. */
#pragma once

#include "query/flame.h"

struct flame_graph;

/* `table` is "profile" or "offcpu". It and the filter, which may be NULL, must outlive the graph.
 */
struct flame_graph *flame_graph_new(const char *table, const struct filter *filter);
void flame_graph_free(struct flame_graph *graph);
void flame_graph_add(struct flame_graph *graph, const struct snapshot *snapshot);

/* One <svg> element, with no script or outside resource. False, and nothing, if there is no stack.
 */
bool flame_graph_svg(const struct flame_graph *graph, struct buffer *out);
/* A line for each stack: "process;outer;inner COUNT", in samples or microseconds. False as above.
 */
bool flame_graph_folded(const struct flame_graph *graph, struct buffer *out);
