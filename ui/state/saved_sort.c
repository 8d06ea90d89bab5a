#include "ui/state/saved_sort.h"

#include "ui/state/ui_state.h"

/* Shorter than the time between the repeats of a key that is held down. */
#define BURST_GAP (15 * MILLISECOND)
#define DOUBT_TIME SECOND

void saved_sort_note_input(struct saved_sort *saved, struct input input)
{
    int64_t now = monotonic_ns();
    bool is_text = key_is_text(input.key) && !input.pasted;
    saved->in_burst = is_text && now - saved->text_ns < BURST_GAP;
    saved->text_ns = is_text ? now : 0;
    if (now - saved->changed_ns >= DOUBT_TIME)
        saved->earlier = saved->latest;
    else if (saved->in_burst)
        saved->latest = saved->earlier;
}

void saved_sort_note_change(struct saved_sort *saved, struct sort_order order)
{
    if (saved->in_burst)
        return;
    saved->latest = order;
    saved->changed_ns = monotonic_ns();
    if (!saved->text_ns)
        saved->earlier = order;
}

void saved_sort_write(struct ui *ui)
{
    const struct ui_host *host = &ui->setup->host;
    struct settings *settings = ui->settings;
    struct sort_order order = ui->saved_sort.latest;
    const struct relation *processes = schema_relation(ui->schema, "processes");
    const char *name = order.field ? order.field->column->name : NULL;
    if (!name || !relation_find_field(processes, name))
        return;
    if (!equals(name, settings->sort ? settings->sort : processes->spec->order))
        host->save(host->context, GENERAL_SECTION, "sort", name);
    if (order.reversed != settings->sort_is_reversed)
        host->save(host->context, GENERAL_SECTION, "reverse", order.reversed ? "yes" : "no");
    /* With several hosts, the next host's screen starts from these. */
    settings->sort = name;
    settings->sort_is_reversed = order.reversed;
}
