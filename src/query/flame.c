#include "query/flame.h"

#include <math.h>

#define MAX_STACK_DEPTH 512 /* a damaged recording could hold a stack of any depth */

bool relation_has_stacks(const struct relation *relation)
{
    return relation_find_field(relation, "stack");
}

static void clear(struct flame *flame)
{
    vector_each(stack, &flame->stacks)
        free(stack->path);
    flame->stacks.count = flame->nodes.count = 0;
    flame->depth = 0;
}

void flame_free(struct flame *flame)
{
    clear(flame);
    vector_free(&flame->stacks);
    vector_free(&flame->nodes);
}

static int sort_weight(char c)
{
    return c == ';' ? 1 : c ? 1 + (unsigned char)c : 0;
}

/* Compares frame by frame, so that stacks with the same outer frames are adjacent. */
static int compare_paths(const void *left, const void *right)
{
    const char *a = ((const struct folded_stack *)left)->path;
    const char *b = ((const struct folded_stack *)right)->path;
    while (*a && *a == *b) {
        a++;
        b++;
    }
    return sort_weight(*a) - sort_weight(*b);
}

static void collect_stacks(struct flame *flame, const struct view *view,
                           const struct relation *relation)
{
    const struct field *name = relation_field(relation, "name");
    const struct field *stack = relation_field(relation, "stack");
    const struct field *size = relation_field(relation, relation->spec->order);
    flame->in_microseconds = size && size->column->unit == UNIT_SECONDS;
    vector_each(pair, &view->rows) {
        const char *process = text_or(field_value(view->snapshot, name, *pair).text, "-");
        double amount = field_value(view->snapshot, size, *pair).number;
        amount = round(amount * (flame->in_microseconds ? 1e6 : 1));
        if (!(amount >= 1 && amount < 1e18))
            continue;
        char *path =
            xformat("%s;%s", process, text_or(field_value(view->snapshot, stack, *pair).text, "-"));
        for (char *at = path; at < path + strlen(process); at++)
            if (*at == ';')
                *at = ':';
        vector_push(&flame->stacks, (struct folded_stack){path, (uint64_t)amount});
    }
    vector_sort(&flame->stacks, compare_paths);
    size_t kept = 0;
    vector_each(folded, &flame->stacks) {
        if (kept && equals(flame->stacks.items[kept - 1].path, folded->path)) {
            flame->stacks.items[kept - 1].size += folded->size;
            free(folded->path);
        } else {
            flame->stacks.items[kept++] = *folded;
        }
    }
    flame->stacks.count = kept;
}

/*
 * `latest` holds the newest node at each depth. The stacks are sorted, so a stack can share only
 * those nodes.
 */
static void add_stack(struct flame *flame, const struct folded_stack *stack, size_t *latest)
{
    const size_t mark = strlen(KERNEL_MARK);
    size_t parent = 0;
    const char *name = stack->path;
    for (int depth = 1; name && depth < MAX_STACK_DEPTH; depth++) {
        size_t length = strcspn(name, ";");
        uint64_t id = flame->nodes.items[parent].id * 31 + hash_bytes(name, length);
        const struct flame_node *last = &flame->nodes.items[latest[depth]];
        if (!latest[depth] || last->parent != parent || last->id != id) {
            bool in_kernel = length > mark && starts_with(name + length - mark, KERNEL_MARK);
            struct flame_node node = {
                name, (int)(length - (in_kernel ? mark : 0)), depth, in_kernel, parent,
                id,   .start = flame->nodes.items[0].size};
            latest[depth] = flame->nodes.count;
            vector_push(&flame->nodes, node);
        }
        parent = latest[depth];
        flame->nodes.items[parent].size += stack->size;
        flame->depth = MAX(flame->depth, depth);
        name = name[length] ? name + length + 1 : NULL;
    }
    flame->nodes.items[0].size += stack->size;
}

void flame_build(struct flame *flame, const struct view *view, const struct relation *relation)
{
    size_t latest[MAX_STACK_DEPTH] = {0};
    clear(flame);
    vector_push(&flame->nodes, (struct flame_node){"all", (int)strlen("all")});
    if (relation)
        collect_stacks(flame, view, relation);
    vector_each(stack, &flame->stacks)
        add_stack(flame, stack, latest);
}

const char *flame_amount(char out[NUMBER_SIZE], const struct flame *flame, uint64_t size)
{
    char count[NUMBER_SIZE];
    if (flame->in_microseconds)
        return format_duration(out, (double)size / 1e6);
    return format_into(out, NUMBER_SIZE, "%s sample%s", format_grouped(count, (double)size),
                       size == 1 ? "" : "s");
}
