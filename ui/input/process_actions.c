/*
 * Signals and renice. The target is stored as a pid with its start time when the action begins, so
 * a process that reuses the pid is never hit.
 */
#include <errno.h>
#include <signal.h>

#include "ui/input/handlers.h"

bool can_signal(struct ui *ui)
{
    return !shows_history(ui) && !ui->setup->remote && has_process(ui);
}

/* Finds the process to act on. False, with a warning on the screen, if there is none. */
static bool target_process(struct ui *ui, struct key *key, char label[PAGE_LABEL_SIZE])
{
    struct row_pair process = selected_process(ui);
    if (ui->setup->remote) {
        ui_warn(ui, "Signals and renice are off: hwtop only watches a process on another host");
        return false;
    }
    if (!require_live(ui, "Signals and renice are off"))
        return false;
    if (!process.now) {
        ui_warn(ui, "%s",
                ui_page(ui)->ops->is_one_process ? "The process has ended"
                                                 : "Select one process first");
        return false;
    }
    list_select(ui_list(ui), ui_list(ui)->selected);
    *key = process.now->key;
    process_label(label, ui, process);
    return true;
}

static const char *error_text(int error)
{
    switch (-error) {
    case ESRCH:
        return "it has ended";
    case EPERM:
        return "it belongs to another user, so this needs root";
    case EACCES:
        return "lowering a nice value needs root";
    case EXDEV:
        return "hwtop does not act on processes under --sysroot";
    default:
        return strerror(-error);
    }
}

static void send_signal(void *owner, struct menu_item *item)
{
    struct ui *ui = owner;
    const struct ui_host *host = &ui->setup->host;
    struct key process = ui->dialog.row_key;
    int result = host->signal(host->context, process, (int)item->number);
    if (result < 0)
        ui_warn(ui, "%s was not sent to %d: %s", (const char *)item->pointer, (int)process.id,
                error_text(result));
    else
        ui_say(ui, "Sent %s to %d", (const char *)item->pointer, (int)process.id);
}

void confirmation_add_process(struct ui *ui, struct row_pair process)
{
    static const char *const columns[] = {"user", "container", "command"};
    array_each(name, columns) {
        const struct field *field = schema_field(ui->schema, "processes", *name);
        char unknown[256];
        FORMAT(unknown, "- (%s)", field ? field_reason(ui->shown, field) : "not collected");
        confirmation_add_fact(&ui->dialog, *name,
                              text_or(field_value(ui->shown, field, process).text, unknown));
    }
}

static void confirm_signal(void *owner, struct menu_item *signal)
{
    struct ui *ui = owner;
    struct key key = ui->dialog.row_key;
    struct row_pair process = find_process(ui, key);
    if (!process.now) {
        ui_warn(ui, "%s was not sent to %d: %s", (const char *)signal->pointer, (int)key.id,
                error_text(-ESRCH));
        return;
    }
    confirmation_open(&ui->dialog, "Send %s to %s?", (const char *)signal->pointer, ui->target);
    ui->dialog.row_key = key;
    confirmation_add_process(ui, process);
    struct menu_item *yes = confirmation_add_answers(&ui->dialog, send_signal);
    yes->number = signal->number;
    yes->pointer = signal->pointer;
}

void act_signal(struct ui *ui, struct command command)
{
    static const struct {
        int number;
        const char *name, *meaning;
    } signals[] = {
        {SIGTERM, "SIGTERM", "ask it to end"},
        {SIGKILL, "SIGKILL", "end it at once, with no clean-up"},
        {SIGINT, "SIGINT", "interrupt, like Ctrl-C"},
        {SIGHUP, "SIGHUP", "hang up; many daemons reload"},
        {SIGSTOP, "SIGSTOP", "freeze it"},
        {SIGCONT, "SIGCONT", "resume it after SIGSTOP"},
        {SIGQUIT, "SIGQUIT", "end with a core dump; a JVM prints its stacks"},
        {SIGABRT, "SIGABRT", "abort with a core dump"},
        {SIGUSR1, "SIGUSR1", "each program defines its meaning"},
        {SIGUSR2, "SIGUSR2", "each program defines its meaning"},
    };
    struct key process;
    if (!target_process(ui, &process, ui->target))
        return;
    dialog_open(&ui->dialog, DIALOG_MENU, "Signal %s", ui->target);
    ui->dialog.row_key = process;
    array_each(signal, signals) {
        char label[24];
        struct menu_item *item =
            menu_add(&ui->dialog, FORMAT(label, "%2d %s", signal->number, signal->name),
                     signal->meaning, confirm_signal);
        item->number = signal->number;
        item->pointer = signal->name;
    }
}

void act_renice(struct ui *ui, struct command command)
{
    const struct ui_host *host = &ui->setup->host;
    struct key process;
    int nice;
    if (!target_process(ui, &process, ui->target))
        return;
    int result =
        host->renice(host->context, process, command.action == ACTION_NICE_LOWER ? -1 : 1, &nice);
    if (result < 0)
        ui_warn(ui, "Cannot renice %s: %s", ui->target, error_text(result));
    else
        ui_say(ui, "%s now has nice %d", ui->target, nice);
}
