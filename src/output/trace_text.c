#include "output/trace_text.h"

static void add_table(struct buffer *list, const char *table)
{
    char item[64];
    if (table && !strstr(list->bytes, FORMAT(item, ",%s,", table)))
        buffer_printf(list, "%s,", table);
}

char *traced_tables(const trace_vector *traces, enum format format)
{
    struct buffer list = {0};
    buffer_add_char(&list, ',');
    vector_each(trace, traces) {
        bool has_stacks = trace->kind == TRACE_PROFILE || trace->kind == TRACE_OFFCPU;
        const char *const *tables = trace_kinds[trace->kind].tables;
        if (format == FORMAT_FOLDED ? has_stacks
                                    : format != FORMAT_TEXT || trace->kind != TRACE_PROFILE)
            add_table(&list, tables[0]);
        if (format == FORMAT_TEXT || format == FORMAT_JSON)
            add_table(&list, tables[1]);
    }
    if (format == FORMAT_TEXT || format == FORMAT_JSON)
        add_table(&list, "traces");
    char *tables = xformat("%.*s", (int)MAX(list.length, 2) - 2, list.bytes + 1);
    buffer_free(&list);
    return tables;
}

void print_totals(const struct snapshot *totals, const trace_vector *traces,
                  struct print_choice choice, struct where where, struct buffer *out)
{
    const struct filter filter = {.where = where}; /* the tracer has applied the rest */
    struct printer printer;
    struct buffer problem = {0};
    char *tables = traced_tables(traces, FORMAT_TEXT);
    choice.format = FORMAT_TEXT;
    choice.tables = choice.tables ? choice.tables : tables;
    if (printer_init(&printer, totals->schema, &choice, &filter, &problem)) {
        vector_each(section, &printer.sections)
            if (!choice.top && order_descends(&section->order) &&
                section->order.field->column->kind != KIND_AGE)
                section->limit = BUSIEST_ROWS;
        printer_print(&printer, totals, out);
    }
    printer_free(&printer);
    buffer_free(&problem);
    free(tables);
}
