#include "query/tree.h"

#include "query/aggregate.h"

#define NONE UINT32_MAX

struct node {
    uint64_t id;
    uint32_t parent, first_child, next_sibling;
    uint32_t size, pending_children;
};

static void link_parents(struct node *nodes, const struct view *view, const struct field *parent)
{
    size_t count = view->rows.count;
    for (size_t i = 0; i < count; i++)
        nodes[i] = (struct node){view->rows.items[i].now->key.id, NONE, NONE, NONE, .size = 1};
    for (size_t i = 0; i < count; i++) {
        const struct row *row = view->rows.items[i].now;
        if (!parent || !row_has(row, parent->index))
            continue;
        uint64_t id = row_counter(row, parent->index);
        struct node *found = bsearch(&id, nodes, count, sizeof *nodes, compare_u64s);
        if (found) {
            nodes[i].parent = (uint32_t)(found - nodes);
            found->pending_children++;
        }
    }
}

/* Adds a child's sort value to its parent's. An unknown value is ignored. */
static void aggregate_entry(enum aggregate aggregate, struct sort_entry *parent,
                            const struct sort_entry *child)
{
    struct value total = {.known = parent->known, .number = parent->number};
    if (!child->known)
        return;
    aggregate_value(aggregate, &total, (struct value){.known = true, .number = child->number});
    parent->number = total.number;
    parent->known = true;
}

/*
 * Computes each subtree's size and sort value, from the leaves up. A node that is never finished is
 * part of a parent cycle, and becomes a root.
 */
static void aggregate_subtrees(struct node *nodes, size_t count, struct sort_entry *entries,
                               enum aggregate aggregate)
{
    for (size_t start = 0; start < count; start++) {
        for (size_t at = start; nodes[at].pending_children == 0;) {
            nodes[at].pending_children = NONE;
            uint32_t parent = nodes[at].parent;
            if (parent == NONE)
                break;
            nodes[parent].size += nodes[at].size;
            nodes[parent].pending_children--;
            if (aggregate != AGG_NONE)
                aggregate_entry(aggregate, &entries[parent], &entries[at]);
            at = parent;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (nodes[i].pending_children != NONE)
            nodes[i].parent = NONE;
}

/* Links the children of each node in sorted order, and returns the first root. */
static uint32_t link_siblings(struct node *nodes, const sort_vector *sorted)
{
    uint32_t first_root = NONE;
    for (size_t i = sorted->count; i--;) {
        struct node *node = &nodes[sorted->items[i].index];
        uint32_t *head = node->parent == NONE ? &first_root : &nodes[node->parent].first_child;
        node->next_sibling = *head;
        *head = sorted->items[i].index;
    }
    return first_root;
}

static bool is_collapsed(const struct query *query, struct key key)
{
    if (query->collapsed)
        vector_each(collapsed, query->collapsed)
            if (key_equal(*collapsed, key))
                return true;
    return false;
}

static void list_depth_first(struct view *view, const struct query *query, const struct node *nodes,
                             uint32_t at)
{
    __typeof__(view->rows) ordered = {0};
    vector_reserve(&ordered, view->rows.count);
    struct line line = {0};
    size_t hidden_until = 0;

    while (at != NONE) {
        struct row_pair pair = view->rows.items[at];
        if (line.depth > 0 && line.depth <= MAX_INDENT) {
            uint32_t branch = 1U << (line.depth - 1);
            line.branches =
                (line.branches & (branch - 1)) | (nodes[at].next_sibling != NONE ? branch : 0);
        }
        if (ordered.count >= hidden_until) {
            line.first = (uint32_t)ordered.count;
            line.count = nodes[at].size;
            line.summed = line.count > 1 && is_collapsed(query, pair.now->key);
            vector_push(&view->lines, line);
            if (line.summed)
                hidden_until = ordered.count + line.count;
        }
        vector_push(&ordered, pair);

        if (nodes[at].first_child != NONE) {
            at = nodes[at].first_child;
            line.depth++;
            continue;
        }
        while (nodes[at].next_sibling == NONE && nodes[at].parent != NONE) {
            at = nodes[at].parent;
            line.depth--;
        }
        at = nodes[at].next_sibling;
    }
    vector_free(&view->rows);
    view->rows = ordered;
}

void arrange_tree(struct view *view, const struct query *query, bool descending,
                  enum aggregate aggregate)
{
    const struct relation *relation = query->relation;
    struct node *nodes = xcalloc(view->rows.count, sizeof *nodes);
    link_parents(nodes, view, relation_find_field(relation, relation->spec->parent));
    aggregate_subtrees(nodes, view->rows.count, view->entries.items, aggregate);
    sort_entries(&view->entries, descending);
    list_depth_first(view, query, nodes, link_siblings(nodes, &view->entries));
    free(nodes);
}
