/* Arranges a view's rows as a tree. */
#pragma once

#include "query/view.h"

/*
 * Expects view.rows in key order, each with its sort entry. Reorders the rows depth first, and
 * makes their lines. Unless `aggregate` is AGG_NONE, siblings are sorted by the aggregates of their
 * subtrees.
 */
void arrange_tree(struct view *view, const struct query *query, bool descending,
                  enum aggregate aggregate);
