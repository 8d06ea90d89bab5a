#include "output/folded.h"

#include "output/printer.h"
#include "util/unicode.h"

void write_folded(const struct flame *flame, struct buffer *out)
{
    vector_each(stack, &flame->stacks) {
        for (const char *at = stack->path; *at;) {
            uint32_t code = utf8_next(&at);
            utf8_add(out, code == NOT_UTF8 || is_unsafe(code) ? REPLACEMENT_CHARACTER : code);
        }
        buffer_printf(out, " %llu\n", (unsigned long long)stack->size);
    }
}

void print_folded(const struct printer *printer, const struct snapshot *snapshot,
                  struct buffer *out)
{
    const struct section *section = printer->sections.items;
    struct flame flame = {0};
    flame_build(&flame, &section->view, section->relation);
    write_folded(&flame, out);
    flame_free(&flame);
}
