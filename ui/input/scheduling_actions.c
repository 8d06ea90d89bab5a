/* Changes the nice value, the CPU affinity or the I/O priority of the targets. */
#include <ctype.h>
#include <strings.h>

#include "ui/input/handlers.h"
#include "ui/input/targets.h"
#include "util/parse.h"

#define EXAMPLE_SIZE 96

void act_step_nice(struct ui *ui, struct command command)
{
    bool lowers = command.action == ACTION_NICE_LOWER;
    if (!pick_targets(ui))
        return;
    ui->targets.change = (struct process_change){CHANGE_NICE_BY, lowers ? -1 : 1};
    /* Only a key that text cannot contain acts at once, and only on the one selected process. */
    if (command.from_text || ui->tags.count || !has_process(ui))
        confirm_change(ui, lowers ? "Lower the nice value of" : "Raise the nice value of", "by 1",
                       NULL);
    else
        apply_change(ui);
}

static void nice_typed(void *owner, const char *text)
{
    struct ui *ui = owner;
    char typed[32], words[32];
    int64_t nice;
    if (!text || !*text)
        return;
    const char *number = trim(FORMAT(typed, "%s", text));
    if (!parse_integer(number + (*number == '+'), -20, 19, &nice)) {
        ui_warn(ui, "'%s' is not a nice value from -20 to 19", text);
        return;
    }
    ui->targets.change = (struct process_change){CHANGE_NICE, (int)nice};
    confirm_change(ui, "Renice", FORMAT(words, "to %d", (int)nice), NULL);
}

/* Opens a prompt whose label names the targets and, for one target, says what it has now. */
static void ask(struct ui *ui, const struct prompt *prompt, const char *now)
{
    bool says_now = now && ui->targets.keys.count == 1;
    prompt_open(&ui->dialog, prompt, "");
    FORMAT(ui->dialog.title, "%s for %s%s%s", prompt->label, ui->targets.name,
           says_now ? ", now " : "", says_now ? now : "");
}

void act_renice(struct ui *ui, struct command command)
{
    static const struct prompt prompt = {.label = "Nice value",
                                         .example = "-20 (highest priority) to 19 (lowest)",
                                         .ended = nice_typed};
    struct scheduling now;
    char nice[NUMBER_SIZE];
    if (pick_targets(ui))
        ask(ui, &prompt, read_first_target(ui, &now) ? FORMAT(nice, "%d", now.nice) : NULL);
}

/* Adds the online CPUs of a NUMA node, or with -1 all of them. Returns whether there are any. */
static bool add_node(struct ui *ui, int64_t node, struct cpu_list *cpus)
{
    const struct relation *relation = schema_relation(ui->schema, "cpus");
    const struct table *table = ui->shown->now[relation->slot];
    bool has_any = false;
    for (size_t i = 0; i < table_size(table); i++) {
        struct shown_row cpu = {ui, relation, .pair = {table->rows.items[i]}};
        if (node >= 0 && value_or(row_fetch(cpu, "numa_node"), -1) != (double)node)
            continue;
        cpu_list_add(cpus, (size_t)to_int(row_fetch(cpu, "cpu")));
        has_any = true;
    }
    return has_any;
}

/* Adds one item of a list: "3", "0-7", "node1" or "all". */
static bool add_cpus(struct ui *ui, const char *item, struct cpu_list *cpus, struct buffer *problem)
{
    struct cpu_list online = {0};
    uint64_t first, last;
    int64_t node;
    const char *at = item;
    if (strcasecmp(item, "all") == 0)
        return add_node(ui, -1, cpus);
    if (strncasecmp(item, "node", 4) == 0 && parse_integer(item + 4, 0, INT32_MAX, &node)) {
        if (!add_node(ui, node, cpus))
            buffer_printf(problem, "NUMA node %d has no CPU", (int)node);
        return !problem->length;
    }
    if (!scan_range(&at, &first, &last) || *at || last < first) {
        buffer_printf(problem,
                      "'%s' is not a CPU, a range such as 0-7, a node such as node1, or all", item);
        return false;
    }
    add_node(ui, -1, &online);
    for (uint64_t cpu = first; cpu <= last; cpu++) {
        if (cpu >= MOST_CPUS || !cpu_list_has(&online, cpu)) {
            buffer_printf(problem, "There is no CPU %llu online; the CPUs are ",
                          (unsigned long long)cpu);
            cpu_list_write(&online, problem);
            return false;
        }
        cpu_list_add(cpus, cpu);
    }
    return true;
}

static void cpus_typed(void *owner, const char *text)
{
    struct ui *ui = owner;
    struct process_change *change = &ui->targets.change;
    struct buffer problem = {0}, words = {0};
    char *copy = xstrdup(text ? text : ""), *rest = copy;
    *change = (struct process_change){CHANGE_AFFINITY};
    for (const char *item; (item = strsep(&rest, ", "));)
        if (*item && !add_cpus(ui, item, &change->cpus, &problem))
            break;
    if (problem.length) {
        ui_warn(ui, "%s", problem.bytes);
    } else if (cpu_list_count(&change->cpus)) {
        buffer_printf(&words, "on CPU%s ", cpu_list_count(&change->cpus) > 1 ? "s" : "");
        cpu_list_write(&change->cpus, &words);
        confirm_change(ui, "Run", words.bytes, NULL);
    }
    buffer_free(&problem);
    buffer_free(&words);
    free(copy);
}

void act_affinity(struct ui *ui, struct command command)
{
    static const struct prompt prompt = {
        .label = "CPUs", .example = "0-3,8 or node1 or all", .ended = cpus_typed};
    struct scheduling now;
    struct buffer cpus = {0};
    if (!pick_targets(ui))
        return;
    if (read_first_target(ui, &now))
        cpu_list_write(&now.cpus, &cpus);
    ask(ui, &prompt, cpus.bytes);
    buffer_free(&cpus);
}

char *io_priority_name(char out[NUMBER_SIZE], int priority)
{
    int class = priority >> IO_CLASS_SHIFT;
    if (class != IO_CLASS_REAL_TIME && class != IO_CLASS_BEST_EFFORT)
        return format_into(out, NUMBER_SIZE, "%s", class == IO_CLASS_IDLE ? "idle" : "none");
    return format_into(out, NUMBER_SIZE, "%s %d",
                       class == IO_CLASS_REAL_TIME ? "real-time" : "best-effort",
                       priority % IO_LEVELS);
}

static void choose_io_priority(void *owner, struct menu_item *item)
{
    struct ui *ui = owner;
    char words[64];
    ui->targets.change = (struct process_change){CHANGE_IO_PRIORITY, (int)item->number};
    confirm_change(ui, "Give", FORMAT(words, "the I/O priority %s", item->label),
                   "only disks with the scheduler bfq, cfq or mq-deadline obey it");
}

/* `now` is the name of the targets' priority, or "". */
static void add_io_priority(struct ui *ui, int priority, const char *meaning, const char *now)
{
    char name[NUMBER_SIZE], detail[EXAMPLE_SIZE];
    bool is_current = equals(io_priority_name(name, priority), now);
    if (is_current)
        ui->dialog.selected = (int)ui->dialog.items.count;
    menu_add(&ui->dialog, name, FORMAT(detail, "%s%s", is_current ? "(now) " : "", meaning),
             choose_io_priority)
        ->number = priority;
}

void act_io_priority(struct ui *ui, struct command command)
{
    struct scheduling scheduling;
    char now[NUMBER_SIZE] = "";
    if (!pick_targets(ui))
        return;
    if (ui->targets.keys.count == 1 && read_first_target(ui, &scheduling))
        io_priority_name(now, scheduling.io_priority);
    dialog_open(&ui->dialog, DIALOG_MENU, "I/O priority of %s", ui->targets.name);
    add_io_priority(ui, IO_PRIORITY(IO_CLASS_NONE, 0), "follows the nice value", now);
    add_io_priority(ui, IO_PRIORITY(IO_CLASS_IDLE, 0), "only when no other process uses the disk",
                    now);
    for (int level = IO_LEVELS; level--;)
        add_io_priority(ui, IO_PRIORITY(IO_CLASS_BEST_EFFORT, level),
                        level == IO_LEVELS - 1 ? "the lowest ordinary priority"
                        : level                ? ""
                                               : "the highest ordinary priority",
                        now);
    for (int level = IO_LEVELS; level--;)
        add_io_priority(ui, IO_PRIORITY(IO_CLASS_REAL_TIME, level),
                        level == IO_LEVELS - 1 ? "real-time can starve other processes" : "", now);
}
