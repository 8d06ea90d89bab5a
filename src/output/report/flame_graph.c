#include "output/report/flame_graph.h"

#include "output/report/markup.h"

/* A frame with less than this percentage of the graph is left out. */
#define LEAST_PERCENT 0.02

/*
 * A frame has its start in --x, its size in --w and its depth in --d. The box shows the part that
 * begins at --from and is --span wide.
 */
const char flame_graph_style[] =
    ".flame figcaption{margin-bottom:8px}.flame input,.flame button{font:inherit;margin-right:8px}"
    ".flame small{float:right}"
    ".frames{--from:0;--span:100;max-height:min(70vh,504px);overflow:hidden auto;display:flex;"
    "flex-direction:column-reverse;print-color-adjust:exact}"
    ".frames>div{position:relative;flex:none;height:calc(var(--rows)*18px)}"
    ".frames a{position:absolute;bottom:calc(var(--d)*18px);"
    "left:calc((var(--x) - var(--from))/var(--span)*100%);width:calc(var(--w)/var(--span)*100%);"
    "font:12px/17px monospace;color:#111;background:var(--c);text-indent:3px;white-space:nowrap;"
    "overflow:hidden;box-shadow:inset -.5px 0 var(--card);cursor:pointer}"
    ".frames .caller{left:0;width:100%;opacity:.6}.frames a:hover{filter:brightness(1.1)}"
    ".frames .narrow{color:transparent}.searched a{background:#bbb}.searched "
    ".match{background:#e879f9}"
    "@media print{.frames{max-height:none}}";

/* A function has the same colour wherever it appears. Kernel functions are blue. */
static unsigned color_of(const struct flame_node *node)
{
    unsigned shade = (unsigned)(hash_bytes(node->name, (size_t)node->length) % 64);
    if (node->depth < 2)
        return 0xcccccc;
    return node->in_kernel ? 0x6ea0e6 + shade * 0x010100 : 0xf58c50 + shade * 0x000100 + shade / 2;
}

static double percent_of(const struct flame *flame, uint64_t size)
{
    return 100 * (double)size / (double)MAX(flame->nodes.items[0].size, 1);
}

static bool is_drawn(const struct flame *flame, const struct flame_node *node)
{
    return !node->depth || percent_of(flame, node->size) >= LEAST_PERCENT;
}

static void write_frame(const struct flame *flame, const struct flame_node *node,
                        struct buffer *out)
{
    char start[NUMBER_SIZE], size[NUMBER_SIZE], amount[NUMBER_SIZE];
    char *name = xformat("%.*s", node->length, node->name);
    double percent = node->depth ? percent_of(flame, node->size) : 100;
    buffer_printf(out, "<a style=\"--x:%s;--w:%s;--d:%d;--c:#%06x\" title=\"",
                  format_exact(start, percent_of(flame, node->start), 5),
                  format_exact(size, percent, 5), node->depth, color_of(node));
    html_text(out, name);
    buffer_printf(out, "%s: %s, %s%%\">", node->in_kernel ? " (kernel)" : "",
                  flame_amount(amount, flame, node->size), format_fixed(size, percent, 1));
    html_text(out, name);
    buffer_add_string(out, "</a>\n");
    free(name);
}

void write_flame_graph(const struct flame *flame, struct buffer *out)
{
    int depth = 0;
    bool is_partial = false;
    vector_each(node, &flame->nodes) {
        is_partial |= !is_drawn(flame, node);
        depth = is_drawn(flame, node) ? MAX(depth, node->depth) : depth;
    }
    buffer_printf(out,
                  "<figure class=\"flame\"%s><figcaption hidden><button>Show all</button>"
                  "<input type=\"search\" placeholder=\"Search\" aria-label=\"Search\">"
                  "<output></output><small>Click a function to zoom.</small></figcaption>"
                  "<div class=\"frames\"><div style=\"--rows:%d\">\n",
                  is_partial ? " data-partial" : "", depth + 1);
    vector_each(node, &flame->nodes)
        if (is_drawn(flame, node))
            write_frame(flame, node, out);
    buffer_add_string(out, "</div></div></figure>\n");
}
