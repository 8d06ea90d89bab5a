#include "output/flame_graph.h"

#include "output/printer.h"
#include "util/unicode.h"

#define WIDTH 1200
#define ROW_HEIGHT 17
#define LETTER_WIDTH 7.3
#define MIN_NODE_WIDTH 0.3

static bool build(const struct snapshot *totals, const char *table, struct flame *flame)
{
    const struct relation *relation = schema_relation(totals->schema, table);
    struct view view = {0};
    view_build(&view, totals, &(struct query){relation});
    flame_build(flame, &view, relation);
    view_free(&view);
    return flame->stacks.count > 0;
}

/* Writes a node's name as XML text. A name longer than `max_letters` is cut, and ends in "..". */
static void add_escaped(struct buffer *out, const struct flame_node *node, int max_letters)
{
    const char *at = node->name, *end = at + node->length;
    for (int left = node->length > max_letters ? max_letters - 2 : max_letters;
         at < end && left > 0; left--) {
        uint32_t code = utf8_next(&at);
        if (code == '<' || code == '>' || code == '&' || code == '"' || code == '\'')
            buffer_printf(out, "&#%u;", code);
        else if (code == NOT_UTF8 || code == 0xfffe || code == 0xffff || is_unsafe(code))
            utf8_add(out, REPLACEMENT_CHARACTER);
        else
            utf8_add(out, code);
    }
    buffer_add_string(out, at < end ? ".." : "");
}

/* A function has the same colour wherever it appears. Kernel functions are blue. */
static unsigned color_of(const struct flame_node *node)
{
    unsigned shade = (unsigned)(hash_bytes(node->name, (size_t)node->length) % 64);
    if (node->depth < 2)
        return 0xcccccc;
    return node->in_kernel ? 0x6ea0e6 + shade * 0x010100 : 0xf58c50 + shade * 0x000100 + shade / 2;
}

static void add_node(struct buffer *out, const struct flame *flame, const struct flame_node *node)
{
    char left[NUMBER_SIZE], wide[NUMBER_SIZE], amount[NUMBER_SIZE], percent[NUMBER_SIZE];
    double total = (double)flame->nodes.items[0].size, share = (double)node->size / total;
    double x = WIDTH * (double)node->start / total, width = WIDTH * share;
    int y = (flame->depth - node->depth) * ROW_HEIGHT, letters = (int)((width - 4) / LETTER_WIDTH);
    if (width < MIN_NODE_WIDTH)
        return;
    buffer_add_string(out, "<g><title>");
    add_escaped(out, node, INT32_MAX);
    buffer_printf(out, "%s: %s, %s%%</title>", node->in_kernel ? " (kernel)" : "",
                  flame_amount(amount, flame, node->size), format_fixed(percent, 100 * share, 1));
    buffer_printf(out, "<rect x=\"%s\" y=\"%d\" width=\"%s\" height=\"%d\" fill=\"#%06x\"/>",
                  format_exact(left, x, 1), y, format_exact(wide, width - (width > 2) * 0.5, 1),
                  ROW_HEIGHT - 1, color_of(node));
    if (letters >= MIN(node->length, 4)) {
        buffer_printf(out, "<text x=\"%s\" y=\"%d\">", format_exact(left, x + 2, 1), y + 12);
        add_escaped(out, node, letters);
        buffer_add_string(out, "</text>");
    }
    buffer_add_string(out, "</g>\n");
}

bool flame_graph_svg(const struct snapshot *totals, const char *table, struct buffer *out)
{
    struct flame flame = {0};
    bool any = build(totals, table, &flame);
    if (any) {
        /* Nodes too narrow to draw do not count for the height: they would leave a blank band. */
        flame.depth = 0;
        vector_each(node, &flame.nodes)
            if (WIDTH * (double)node->size >= MIN_NODE_WIDTH * (double)flame.nodes.items->size)
                flame.depth = MAX(flame.depth, node->depth);
        buffer_printf(out,
                      "<svg class=\"flame\" viewBox=\"0 0 %d %d\" width=\"100%%\" role=\"img\" "
                      "aria-label=\"Flame graph\" font-family=\"monospace\" font-size=\"12\" "
                      "fill=\"#111\">\n",
                      WIDTH, (flame.depth + 1) * ROW_HEIGHT);
        vector_each(node, &flame.nodes)
            add_node(out, &flame, node);
        buffer_add_string(out, "</svg>\n");
    }
    flame_free(&flame);
    return any;
}

static void add_folded(struct buffer *out, const struct flame *flame)
{
    vector_each(stack, &flame->stacks) {
        for (const char *at = stack->path; *at;) {
            uint32_t code = utf8_next(&at);
            utf8_add(out, code == NOT_UTF8 || is_unsafe(code) ? REPLACEMENT_CHARACTER : code);
        }
        buffer_printf(out, " %llu\n", (unsigned long long)stack->size);
    }
}

bool flame_graph_folded(const struct snapshot *totals, const char *table, struct buffer *out)
{
    struct flame flame = {0};
    bool any = build(totals, table, &flame);
    add_folded(out, &flame);
    flame_free(&flame);
    return any;
}

void print_folded(const struct printer *printer, const struct snapshot *snapshot,
                  struct buffer *out)
{
    const struct section *section = printer->sections.items;
    struct flame flame = {0};
    flame_build(&flame, &section->view, section->relation);
    add_folded(out, &flame);
    flame_free(&flame);
}
