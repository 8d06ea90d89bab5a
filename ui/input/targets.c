#include "ui/input/targets.h"

#include <errno.h>

#include "ui/input/handlers.h"
#include "ui/state/tags.h"

#define MOST_NAMED_FAILURES 4 /* for each cause */
#define MOST_NAMED_VALUES 4
#define MOST_WARNINGS 4
#define LONGEST_COMMAND 200
#define DIALOG_MARGINS 20 /* the borders, the labels and the gaps of a list of targets */

/* NULL if keys may change processes. */
static const char *why_only_watching(const struct ui *ui)
{
    return ui->setup->why_read_only  ? ui->setup->why_read_only
           : !ui->setup->host.change ? "hwtop only watches a process on another host"
                                     : NULL;
}

bool can_signal(struct ui *ui)
{
    return !shows_history(ui) && !why_only_watching(ui) &&
           (ui->tags.count || has_process(ui) || (lists_sets(ui_list(ui)) && ui_list(ui)->count));
}

bool can_end_many(struct ui *ui)
{
    return can_signal(ui) && (ui->tags.count || !has_process(ui));
}

void find_selected(struct ui *ui, key_vector *found)
{
    const struct list *list = ui_list(ui);
    struct row_pair process = selected_process(ui);
    if (process.now)
        vector_push(found, process.now->key);
    else if (!ui_page(ui)->ops->is_one_process)
        find_in_line(ui, list, list->selected, found);
}

char *selected_set_name(char out[PAGE_LABEL_SIZE], struct ui *ui)
{
    struct list *list = ui_list(ui);
    struct shown_row row = selected_row(ui, list);
    char index[NUMBER_SIZE];
    if (!list->count || !lists_sets(list))
        return format_into(out, PAGE_LABEL_SIZE, "the row");
    if (list->group_by)
        return format_into(
            out, PAGE_LABEL_SIZE, "%s",
            text_or(view_value(&list->view, list->selected, list->group_by).text, "-"));
    if (!row_has_column(row, "path"))
        return format_into(out, PAGE_LABEL_SIZE, "GPU %s", row_fetch_text(index, row, "index"));
    return format_into(
        out, PAGE_LABEL_SIZE, "%s",
        text_or(row_fetch(row, "container").text, text_or(row_fetch(row, "path").text, "-")));
}

static void name_targets(struct ui *ui)
{
    struct targets *targets = &ui->targets;
    struct row_pair first = find_process(ui, targets->keys.items[0]);
    char count[NUMBER_SIZE], name[PAGE_LABEL_SIZE];
    format_grouped(count, (double)targets->keys.count);
    if (targets->keys.count == 1 && first.now)
        FORMAT(targets->name, "%s%s", ui->tags.count ? "the tagged process " : "",
               process_label(name, ui, first));
    else if (ui->tags.count)
        FORMAT(targets->name, "%s tagged processes", count);
    else
        FORMAT(targets->name, "%s processes of %s", count, selected_set_name(name, ui));
}

bool pick_targets(struct ui *ui)
{
    key_vector *keys = &ui->targets.keys;
    struct list *list = ui_list(ui);
    char name[PAGE_LABEL_SIZE];
    if (!require_live(ui, "Signals and renice are off"))
        return false;
    if (why_only_watching(ui)) {
        ui_warn(ui, "Signals and renice are off: %s", why_only_watching(ui));
        return false;
    }
    vector_copy(keys, &ui->tags);
    if (!keys->count) {
        find_selected(ui, keys);
        list_select(list, list->selected);
    }
    if (keys->count)
        name_targets(ui);
    else if (ui_page(ui)->ops->is_one_process)
        ui_warn(ui, "The process has ended");
    else if (list->count && lists_sets(list))
        ui_warn(ui, "hwtop sees no process of %s", selected_set_name(name, ui));
    else
        ui_warn(ui, "Select one process first");
    return keys->count > 0;
}

static int change_process(struct ui *ui, struct key process, const struct process_change *change,
                          struct scheduling *now)
{
    return ui->setup->host.change(ui->setup->host.context, process, change, now);
}

bool read_first_target(struct ui *ui, struct scheduling *now)
{
    return change_process(ui, ui->targets.keys.items[0], &(struct process_change){CHANGE_NOTHING},
                          now) == 0;
}

/* The confirmation. */

static const char *process_text(struct ui *ui, struct row_pair process, const char *column,
                                const char *unknown)
{
    return text_or(
        field_value(ui->shown, schema_field(ui->schema, "processes", column), process).text,
        unknown);
}

void confirmation_add_process(struct ui *ui, struct row_pair process)
{
    static const char *const columns[] = {"user", "container", "command"};
    array_each(name, columns) {
        const struct field *field = schema_field(ui->schema, "processes", *name);
        char unknown[256];
        /* The reason for a container that has only an id would be about another process. */
        FORMAT(unknown, "- (%s)",
               !field                              ? "not collected"
               : field_fell_back(ui->shown, field) ? field->column->absent
                                                   : field_reason(ui->shown, field));
        confirmation_add_fact(&ui->dialog, *name, process_text(ui, process, *name, unknown));
    }
}

struct tally {
    const char *text;
    size_t count;
};

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return a->count != b->count ? COMPARE(b->count, a->count) : strcmp(a->text, b->text);
}

/* Adds a line such as "users  ada 38, root 2". Returns the width of the column's widest text. */
static int add_tallies(struct ui *ui, const char *label, const char *column, const char *unknown)
{
    VECTOR(struct tally) tallies = {0};
    struct buffer line = {0};
    int width = 0;
    vector_each(key, &ui->targets.keys) {
        struct row_pair process = find_process(ui, *key);
        const char *text = process.now ? process_text(ui, process, column, unknown) : "(ended)";
        size_t at = 0;
        while (at < tallies.count && !equals(tallies.items[at].text, text))
            at++;
        if (at == tallies.count)
            vector_push(&tallies, (struct tally){text});
        tallies.items[at].count++;
        width = MAX(width, (int)strlen(process_text(ui, process, column, "-")));
    }
    vector_sort(&tallies, compare_tallies);
    for (size_t i = 0; i < MIN(tallies.count, MOST_NAMED_VALUES); i++)
        buffer_printf(&line, "%s%s (%zu)", i ? ", " : "", tallies.items[i].text,
                      tallies.items[i].count);
    if (tallies.count > MOST_NAMED_VALUES)
        buffer_printf(&line, " and %zu more", tallies.count - MOST_NAMED_VALUES);
    confirmation_add_fact(&ui->dialog, label, line.bytes);
    vector_free(&tallies);
    buffer_free(&line);
    return MIN(width, 24);
}

/* The folder of a long command's program would push its arguments out of the dialog. */
static const char *without_folder(const char *command, int room)
{
    const char *slash = memrchr(command, '/', strcspn(command, " "));
    return *command == '/' && slash && (int)strlen(command) > room ? slash + 1 : command;
}

static void list_targets(struct ui *ui)
{
    int user_width = add_tallies(ui, "users", "user", "unknown");
    int container_width = add_tallies(ui, "containers", "container", "none");
    add_tallies(ui, "programs", "title", "unknown");
    int room = ui->canvas.width - DIALOG_MARGINS - user_width - container_width;
    confirmation_add_fact(&ui->dialog, "", "");
    vector_each(key, &ui->targets.keys) {
        struct row_pair process = find_process(ui, *key);
        char pid[NUMBER_SIZE], line[LONGEST_COMMAND];
        FORMAT(line, "%-*s  %-*s  %s", user_width, process_text(ui, process, "user", "-"),
               container_width, process_text(ui, process, "container", "-"),
               without_folder(process_text(ui, process, "command",
                                           process_text(ui, process, "title", "(ended)")),
                              room));
        confirmation_add_fact(&ui->dialog, FORMAT(pid, "%d", (int)key->id), line);
    }
}

/* What a signal does to a process that is not an ordinary one. NULL for an ordinary one. */
static const char *signal_warning(struct ui *ui, struct key key)
{
    struct shown_row process = find_row(ui, "processes", key);
    if ((int)key.id == ui->setup->own_pid)
        return "is this hwtop";
    if (key.id == 1)
        return "is init: a signal can restart or stop the whole system";
    if (row_fetch(process, "kernel_thread").number != 0)
        return "is a kernel thread: most of these ignore signals";
    if (equals(process_text(ui, process.pair, "state", ""), "Z"))
        return "has ended, and stays listed until its parent collects it";
    return NULL;
}

static void add_signal_warnings(struct ui *ui)
{
    int count = 0;
    vector_each(key, &ui->targets.keys) {
        char line[LONGEST_COMMAND];
        const char *warning = signal_warning(ui, *key);
        if (warning && count++ < MOST_WARNINGS)
            confirmation_add_fact(&ui->dialog, "warning",
                                  FORMAT(line, "%d %s", (int)key->id, warning));
    }
}

static void add_owner_warning(struct ui *ui)
{
    const struct relation *processes = schema_relation(ui->schema, "processes");
    struct row_pair own =
        row_pair_find_id(ui->shown, processes->slot, (uint64_t)ui->setup->own_pid);
    const char *user = own.now && !ui->setup->is_root ? process_text(ui, own, "user", NULL) : NULL;
    size_t others = 0, all = ui->targets.keys.count;
    vector_each(key, &ui->targets.keys)
        others += user && !equals(process_text(ui, find_process(ui, *key), "user", user), user);
    char line[LONGEST_COMMAND];
    if (others)
        confirmation_add_fact(
            &ui->dialog, "warning",
            all == 1 ? "it is another user's process, so this needs root"
                     : FORMAT(line, "other users own %zu of them; those need root", others));
}

static void confirmed(void *owner, struct menu_item *yes)
{
    apply_change(owner);
}

void confirm_change(struct ui *ui, const char *before, const char *after, const char *note)
{
    const struct targets *targets = &ui->targets;
    confirmation_open(&ui->dialog, "%s %s%s%s?", before, targets->name, *after ? " " : "", after);
    if (note)
        confirmation_add_fact(&ui->dialog, "note", note);
    if (targets->change.kind == CHANGE_SIGNAL)
        add_signal_warnings(ui);
    add_owner_warning(ui);
    if (targets->keys.count > 1)
        list_targets(ui);
    else if (find_process(ui, targets->keys.items[0]).now)
        confirmation_add_process(ui, find_process(ui, targets->keys.items[0]));
    else
        confirmation_add_fact(&ui->dialog, "state", "it has ended");
    confirmation_add_answers(&ui->dialog, confirmed);
}

/* The result. */

/* A cause, for one process and after a number of processes. */
struct cause {
    const char *of_one, *of_many;
};

static struct cause cause_of(const struct ui *ui, int error)
{
    const struct process_change *change = &ui->targets.change;
    bool is_denied = error == -EPERM || error == -EACCES;
    if (error == -ESRCH)
        return (struct cause){"it has ended", "had ended"};
    if (error == -EXDEV)
        return (struct cause){"hwtop does not act on processes under --sysroot",
                              "cannot be reached under --sysroot"};
    if (error == -EINVAL && change->kind == CHANGE_AFFINITY)
        return (struct cause){"its cpuset has none of these CPUs, or the kernel has pinned it",
                              "may not use any of these CPUs"};
    if (is_denied && ui->setup->is_root)
        return change->kind == CHANGE_SIGNAL
                   ? (struct cause){"this root user lacks CAP_KILL", "needed CAP_KILL"}
                   : (struct cause){"this root user lacks CAP_SYS_NICE", "needed CAP_SYS_NICE"};
    if (error == -EACCES)
        return (struct cause){"lowering a nice value needs root",
                              "needed root for a lower nice value"};
    if (is_denied && change->kind == CHANGE_IO_PRIORITY &&
        change->number >> IO_CLASS_SHIFT == IO_CLASS_REAL_TIME)
        return (struct cause){"the real-time class needs root",
                              "needed root for the real-time class"};
    if (is_denied)
        return (struct cause){"it belongs to another user, so this needs root",
                              "belonged to another user, and needed root"};
    return (struct cause){strerror(-error), strerror(-error)};
}

static void report_one(struct ui *ui, int result, const struct scheduling *now)
{
    const struct targets *targets = &ui->targets;
    enum change_kind kind = targets->change.kind;
    int pid = (int)targets->keys.items[0].id;
    const char *cause = result < 0 ? cause_of(ui, result).of_one : NULL;
    struct buffer cpus = {0};
    char priority[NUMBER_SIZE], name[PAGE_LABEL_SIZE];
    struct row_pair process = find_process(ui, targets->keys.items[0]);
    if (process.now)
        process_label(name, ui, process);
    else
        FORMAT(name, "%d", pid);
    cpu_list_write(&now->cpus, &cpus);

    if (kind == CHANGE_SIGNAL && cause)
        ui_warn(ui, "%s was not sent to %d: %s", targets->signal_name, pid, cause);
    else if (kind == CHANGE_SIGNAL)
        ui_say(ui, "Sent %s to %d", targets->signal_name, pid);
    else if (cause)
        ui_warn(ui, "Cannot %s %s: %s",
                kind == CHANGE_AFFINITY      ? "set the CPUs of"
                : kind == CHANGE_IO_PRIORITY ? "set the I/O priority of"
                                             : "renice",
                name, cause);
    else if (kind == CHANGE_AFFINITY)
        ui_say(ui, "%s now runs on CPU%s %s", name, cpu_list_count(&now->cpus) > 1 ? "s" : "",
               cpus.length ? cpus.bytes : "-");
    else if (kind == CHANGE_IO_PRIORITY)
        ui_say(ui, "%s now has the I/O priority %s", name,
               io_priority_name(priority, now->io_priority));
    else
        ui_say(ui, "%s now has nice %d", name, now->nice);
    buffer_free(&cpus);
}

/* Adds a sentence for each cause, such as " 2 had ended (101, 102).". It changes `results`. */
static void add_failures(const struct ui *ui, int_vector *results, struct buffer *out)
{
    vector_each(first, results) {
        struct buffer pids = {0};
        int error = *first, count = 0;
        for (int *other = first; error && other < results->items + results->count; other++) {
            if (*other != error)
                continue;
            *other = 0;
            if (++count <= MOST_NAMED_FAILURES)
                buffer_printf(&pids, "%s%d", count > 1 ? ", " : "",
                              (int)ui->targets.keys.items[other - results->items].id);
        }
        if (count)
            buffer_printf(out, " %d %s (%s%s).", count, cause_of(ui, error).of_many, pids.bytes,
                          count > MOST_NAMED_FAILURES ? ", ..." : "");
        buffer_free(&pids);
    }
}

/* `narrowed` is the number of processes whose cpuset has left out some of the chosen CPUs. */
static void report_many(struct ui *ui, int_vector *results, size_t narrowed)
{
    const struct targets *targets = &ui->targets;
    enum change_kind kind = targets->change.kind;
    struct buffer text = {0};
    size_t failed = 0;
    vector_each(result, results)
        failed += *result < 0;
    if (kind == CHANGE_SIGNAL)
        buffer_printf(&text, "Sent %s to ", targets->signal_name);
    else
        buffer_add_string(&text, kind == CHANGE_AFFINITY      ? "Set the CPUs of "
                                 : kind == CHANGE_IO_PRIORITY ? "Set the I/O priority of "
                                                              : "Reniced ");
    if (failed)
        buffer_printf(&text, "%zu of %zu processes; %zu failed.", results->count - failed,
                      results->count, failed);
    else
        buffer_printf(&text, "%zu processes.", results->count);
    add_failures(ui, results, &text);
    if (narrowed)
        buffer_printf(&text, " %zu got only the CPUs that their cpusets allow.", narrowed);
    (failed ? ui_warn : ui_notice)(ui, "%s", text.bytes);
    buffer_free(&text);
}

void apply_change(struct ui *ui)
{
    const struct targets *targets = &ui->targets;
    const struct process_change *change = &targets->change;
    struct scheduling now = {0};
    int_vector results = {0};
    size_t narrowed = 0;
    vector_resize(&results, targets->keys.count);
    /* hwtop itself goes last, because its own signal can end it. */
    for (int is_own_turn = 0; is_own_turn <= 1; is_own_turn++) {
        vector_each(key, &targets->keys) {
            if (((int)key->id == ui->setup->own_pid) != is_own_turn)
                continue;
            int result = change_process(ui, *key, change, &now);
            results.items[key - targets->keys.items] = result;
            narrowed += result == 0 && change->kind == CHANGE_AFFINITY &&
                        cpu_list_count(&now.cpus) < cpu_list_count(&change->cpus);
        }
    }
    if (results.count == 1)
        report_one(ui, results.items[0], &now);
    else
        report_many(ui, &results, narrowed);
    vector_free(&results);
}
