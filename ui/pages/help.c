#include "ui/input/keymap.h"

static void explain_columns(struct ui *ui, const struct list *list)
{
    char heading[96];
    dialog_add_heading(ui, FORMAT(heading, "Columns of %s", list->title));
    vector_each(column, &list->columns) {
        if (!column->shown || column->subtree)
            continue;
        const struct column *declared = column->field->column;
        const char *missing = field_missing_sentence(ui->shown, column->field);
        char *text = xformat("%s%s%s", declared->help, missing ? ". Where unknown: " : "",
                             missing ? missing : "");
        dialog_add(ui, declared->header, text);
        free(text);
    }
}

void act_help(struct ui *ui, int key)
{
    const struct page *page = ui_page(ui);
    dialog_open(ui, DIALOG_PAGER, "Up, Down, Space scroll  Esc close", "Help");
    for (const struct binding *binding = bindings; binding->label; binding++) {
        if (binding->heading)
            dialog_add_heading(ui, binding->heading);
        dialog_add(ui, binding->label, binding->help);
    }
    dialog_add(
        ui, "mouse",
        "click a tab, a header to sort, a row to select and again to open; the wheel scrolls");

    for (int i = 0; i < page->list_count; i++)
        if (page->lists[i]->rows_shown > 0)
            explain_columns(ui, page->lists[i]);
    dialog_add_heading(ui, "Signs");
    dialog_add(ui, "-", "unknown, which is not zero; the panel's lower edge says why");
    dialog_add(ui, ">12", "at least this much: a total with some unknown parts");
    dialog_add(ui, ui->canvas.ascii ? "+CPU%" : "ΣCPU%",
               "in a tree, the row together with all its descendants");
    dialog_add(ui, "(exit 0)", "it ended in this interval, with this status or by this signal");
    dialog_add(ui, ui->canvas.ascii ? "X ! + ." : "× ! + ·",
               "under the timeline: a critical event, a warning, a notice, a minor one");
    dialog_add(ui, "(stale)", "its source has stopped answering, so it may be old");
    dialog_add(ui, "pressure",
               "the share of time in which some task waited for a CPU, memory or I/O");
}
