/* The flame graphs of report.html. They can be read without the script, which zooms and searches.
 */
#pragma once

#include "query/flame.h"

/* The flame must have stacks. */
void write_flame_graph(const struct flame *flame, struct buffer *out);

extern const char flame_graph_style[];
/* From flame_graph.js. The page allows only the script with this hash to run. */
extern const char flame_graph_script[], flame_graph_script_hash[];
