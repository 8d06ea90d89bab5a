#include "output/folded.h"

#include "output/printer.h"
#include "util/unicode.h"

static void add_safe_text(struct buffer *out, const char *text)
{
    while (*text) {
        uint32_t code = utf8_next(&text);
        utf8_add(out, code == NOT_UTF8 || is_unsafe(code) ? REPLACEMENT_CHARACTER : code);
    }
}

/* Across hosts, the host is the root frame. */
static void write_stacks(const struct flame *flame, const char *host, struct buffer *out)
{
    vector_each(stack, &flame->stacks) {
        if (host) {
            add_safe_text(out, host);
            buffer_add_char(out, ';');
        }
        add_safe_text(out, stack->path);
        buffer_printf(out, " %llu\n", (unsigned long long)stack->size);
    }
}

void write_folded(const struct flame *flame, struct buffer *out)
{
    write_stacks(flame, NULL, out);
}

void print_folded(const struct printer *printer, const struct snapshot *snapshot,
                  struct buffer *out)
{
    const struct section *section = printer->sections.items;
    struct flame flame = {0};
    flame_build(&flame, &section->view, section->relation);
    write_stacks(&flame, printer->host, out);
    flame_free(&flame);
}
