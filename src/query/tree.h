/* The tree arrangement of a view. */
#pragma once

#include "query/view.h"

/*
 * Takes records in key order, each with its own rank, and leaves them depth first with their
 * lines. Unless `aggregate` is AGG_NONE, siblings are sorted by the aggregates of their subtrees.
 */
void arrange_tree(struct view *view, const struct query *query, bool descending,
                  enum aggregate aggregate);
