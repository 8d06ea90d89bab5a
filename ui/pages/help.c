/* The help: the keys, the visible columns, and the symbols. */
#include "ui/pages/pages.h"
#include "ui/widgets/list_layout.h"

static void explain_columns(struct ui *ui, const struct list *list)
{
    char heading[96];
    dialog_add_heading(&ui->dialog, FORMAT(heading, "Columns of %s", list->title));
    vector_each(column, &list->columns) {
        if (!column->shown || column->subtree)
            continue;
        const struct column *declared = column->field->column;
        const char *missing = field_missing_sentence(ui->shown, column->field);
        const char *help =
            column->format && column->format->help ? column->format->help : declared->help;
        char header[CELL_SIZE];
        char *text = xformat("%s%s%s", help, missing ? ". Some values are unknown: " : "",
                             missing ? missing : "");
        dialog_add(&ui->dialog, header_text(header, &ui->canvas, column), text);
        free(text);
    }
}

static void list_keys(struct ui *ui)
{
    struct buffer keys = {0};
    for (enum action action = FIRST_ACTION; action < ACTION_COUNT; action++) {
        const struct action_spec *spec = &action_specs[action];
        if (spec->heading)
            dialog_add_heading(&ui->dialog, spec->heading);
        buffer_clear(&keys);
        keymap_list_keys(ui->keymap, action, &keys);
        dialog_add(&ui->dialog, keys.bytes, spec->help);
    }
    buffer_free(&keys);
}

void open_help(struct ui *ui)
{
    const struct page *page = ui_page(ui);
    dialog_open(&ui->dialog, DIALOG_PAGER, "Help");
    list_keys(ui);
    dialog_add_heading(&ui->dialog, "Mouse");
    dialog_add(&ui->dialog, "click",
               "go to a tab, sort by a header, or select a row; a second click opens the row");
    dialog_add(&ui->dialog, "wheel", "scroll");
    dialog_add_heading(&ui->dialog, "Other keys");
    dialog_add(&ui->dialog, "--keys htop",
               "start hwtop with htop's keys; --keys vi has j, k and more");
    dialog_add(&ui->dialog, "--list-keys",
               "print the keys as lines for the settings, to change them");

    for (int i = 0; i < page->list_count; i++)
        if (page->lists[i]->rows_shown > 0)
            explain_columns(ui, page->lists[i]);
    dialog_add_heading(&ui->dialog, "Symbols");
    dialog_add(&ui->dialog, "-", "unknown, not zero; the panel's lower border says why");
    dialog_add(&ui->dialog, ">12", "at least this much: a total with some unknown parts");
    dialog_add(&ui->dialog, ui->canvas.ascii ? "+CPU%" : "ΣCPU%",
               "in a tree, the row together with all its descendants");
    dialog_add(&ui->dialog, ui->canvas.ascii ? "*" : "●",
               "before a row: its process is tagged, or one of its processes is");
    dialog_add(&ui->dialog, "+KIDS%", "the rows are sorted by a sum that includes this column");
    dialog_add(&ui->dialog, ui->canvas.ascii ? "~" : "…",
               "a part is left out, so that what tells the row from others fits");
    dialog_add(&ui->dialog, ui->canvas.ascii ? "# o . ! X" : "▆ ○ · ! ×",
               "in a row of cards: busy, held, free, only waiting, in trouble");
    dialog_add(&ui->dialog, "(exit 0)",
               "the process ended in this interval, with this status or signal");
    dialog_add(&ui->dialog, ui->canvas.ascii ? "X ! + ." : "× ! + ·",
               "a critical finding or event, a warning, a notice, a minor one");
    dialog_add(&ui->dialog, "(stale)", "the source has stopped answering, so the row may be old");
    dialog_add(&ui->dialog, "pressure",
               "the share of time in which some task waited for a CPU, memory or I/O");
}
