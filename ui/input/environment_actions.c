/*
 * Shows a process's environment. It can hold passwords, so it goes from the source straight to a
 * dialog. It is never in a snapshot, and so never in a recording, the rewind buffer or a bundle.
 */
#include "ui/input/handlers.h"

bool can_show_environment(struct ui *ui)
{
    return ui_page(ui)->ops->is_one_process && !ui->playback.is_replay && !ui->setup->remote &&
           has_process(ui);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void list_variables(struct dialog *dialog, const struct buffer *environment)
{
    VECTOR(const char *) entries = {0};
    for (size_t at = 0; at < environment->length; at += strlen(environment->bytes + at) + 1)
        if (environment->bytes[at])
            vector_push(&entries, environment->bytes + at);
    vector_sort(&entries, compare_strings);
    vector_each(entry, &entries)
        dialog_add(dialog, "", *entry);
    vector_free(&entries);
}

static void fill_environment(void *owner)
{
    struct ui *ui = owner;
    struct dialog *dialog = &ui->dialog;
    const struct ui_host *host = &ui->setup->host;
    struct key process = dialog->row_key;
    struct buffer environment = {0}, remark = {0};
    bool is_final = host->environment(host->context, process, &environment, &remark);

    dialog_open(dialog, DIALOG_PAGER, "Environment of %s", ui->targets.name);
    dialog->row_key = process;
    dialog->refill = is_final ? NULL : fill_environment;
    if (remark.length)
        dialog_add(dialog, "", remark.bytes);
    list_variables(dialog, &environment);
    buffer_free(&environment);
    buffer_free(&remark);
}

void act_environment(struct ui *ui, struct command command)
{
    struct row_pair process = selected_process(ui);
    if (!process.now) {
        ui_warn(ui, "%s",
                ui_page(ui)->ops->is_one_process ? "The process has ended"
                                                 : "Select one process first");
        return;
    }
    process_label(ui->targets.name, ui, process);
    ui->dialog.row_key = process.now->key;
    fill_environment(ui);
}
