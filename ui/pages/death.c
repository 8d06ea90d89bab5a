/* A process that died, at its last sample: its exit, its memory against the limit, its stacks. */
#include "ui/pages/pages.h"
#include "ui/widgets/stack_view.h"

#define SIDE_BY_SIDE_WIDTH 140
#define HEIGHT_FOR_NATIVE_FRAMES 14 /* in a lower panel they would hide the Python frames */
#define LOOK_BACK (600 * SECOND)    /* for the process's last stacks */

enum {
    STACKS,
    NEIGHBOURS
};

struct death_state {
    char *text, *cgroup;
    enum severity severity;
    struct snapshot *at_exit; /* the sample that tells of the death */
    bool is_known;            /* which process died */
    bool was_seen_alive;
    uint64_t last_position;
    struct stack_view stacks;
    uint64_t stacks_built_in;
};

static void open_lists(struct ui *ui, struct page *page)
{
    page->state = xcalloc(1, sizeof(struct death_state));
    filter_free(&page->scope);
    page_add_list(ui, page, "Last stacks", "thread_stacks", NULL)->optional = true;
    struct list *list =
        page_add_list(ui, page, "Processes", "processes",
                      "pid,rss_bytes,title,rank,cpu_percent,state,user,age_seconds");
    list_sort_by(list, relation_field(list->relation, "rss_bytes"), false);
    page->focus = NEIGHBOURS;
}

static void close_page(struct page *page)
{
    struct death_state *death = page->state;
    free(death->text);
    free(death->cgroup);
    snapshot_unref(death->at_exit);
    stack_view_free(&death->stacks);
    free(death);
}

static struct value process_value(const struct snapshot *sample, struct key key, const char *column)
{
    const struct field *field = schema_field(sample->schema, "processes", column);
    return field_value(sample, field, row_pair_find(sample, field->relation->slot, key));
}

/* The wall time of the exit, or else of the sample that tells of it. */
static int64_t ended_ns(const struct page *page)
{
    const struct snapshot *sample = ((const struct death_state *)page->state)->at_exit;
    double ago = process_value(sample, page->row_key, "ended").number;
    return sample->wall_ns - (int64_t)(CLAMP(ago, 0, 1e9) * (double)SECOND);
}

static bool has_last_stacks(const struct page *page)
{
    return page->lists[STACKS]->source != NULL;
}

static void draw_exit_line(const struct page *page, struct pen pen)
{
    const struct death_state *death = page->state;
    const struct snapshot *sample = death->at_exit;
    struct value status = process_value(sample, page->row_key, "exit_status");
    struct value signal = process_value(sample, page->row_key, "exit_signal");
    struct value age = process_value(sample, page->row_key, "age_seconds");
    double ago = process_value(sample, page->row_key, "ended").number;
    char number[NUMBER_SIZE], time[TIME_TEXT_SIZE];
    if (status.known)
        pen_labeled(&pen, signal.known ? "ended by" : "exit status", STYLE_CRITICAL,
                    text_or(signal.text, format_exact(number, status.number, 0)));
    pen_labeled(&pen, status.known ? "at" : "seen at", STYLE_TEXT,
                format_local(time, "%T", ended_ns(page)));
    if (age.known)
        pen_labeled(&pen, "after", STYLE_TEXT, format_duration(number, MAX(age.number - ago, 0)));
    static const char *const facts[] = {"user", "container"};
    array_each(fact, facts)
        if (process_value(sample, page->row_key, *fact).text)
            pen_labeled(&pen, *fact, STYLE_TEXT,
                        process_value(sample, page->row_key, *fact).text->bytes);
    if (!death->is_known)
        pen_text(&pen, STYLE_WARNING, "The samples do not show which process it was");
}

static void draw_ending(struct ui *ui, const struct page *page, struct rect *rect)
{
    const int indent = 2;
    const struct death_state *death = page->state;
    const struct text *command = process_value(death->at_exit, page->row_key, "command").text;
    int lines = paragraph_lines(&ui->canvas, death->text, rect->width - 4 - indent,
                                CLAMP(rect->height / 6, 1, 4));
    bool has_command = command && rect->height >= 16;
    struct panel panel =
        draw_panel(&ui->canvas, cut_top(rect, lines + 3 + has_command), "How it ended", false);
    if (!rect_is_empty(panel.inside))
        canvas_put(&ui->canvas, panel.inside.x, panel.inside.y, severity_symbol(death->severity),
                   severity_style(death->severity));
    draw_paragraph(&ui->canvas, &panel.inside, STYLE_TITLE, death->text, indent, lines);
    cut_left(&panel.inside, indent);
    draw_exit_line(page, pen_in(&ui->canvas, cut_top(&panel.inside, 1)));
    if (has_command)
        draw_paragraph(&ui->canvas, &panel.inside, STYLE_DIM, command->bytes, 0, 1);
    panel_note(&panel.bottom, STYLE_DIM,
               ui->playback.position != death->last_position ? ""
               : death->was_seen_alive                       ? "below: its last sample"
               : death->is_known                             ? "no sample saw it running"
                                                             : "below: the sample before");
}

/* The cgroup's limit can be an ancestor's, which other cgroups fill too. No row if it has none. */
static struct shown_row limit_owner(struct ui *ui, const char *path)
{
    struct shown_row owner = {ui};
    char *copy = xstrdup(path);
    for (char *end = copy + strlen(copy); end && end > copy; end = strrchr(copy, '/')) {
        *end = '\0';
        const struct row *row = cgroup_at(ui->shown, copy).now;
        struct shown_row cgroup = find_row(ui, "cgroups", row ? row->key : (struct key){0});
        if (row_fetch(cgroup, "memory_limit_bytes").known &&
            (!owner.pair.now || row_fetch(cgroup, "memory_of_limit_percent").number >
                                    row_fetch(owner, "memory_of_limit_percent").number + 5))
            owner = cgroup;
    }
    free(copy);
    return owner;
}

/* Draws the memory against the cgroup's limit, or else the machine's. Returns that limit, or 0. */
static double draw_memory(struct ui *ui, const struct death_state *death, struct rect rect)
{
    struct shown_row owner = limit_owner(ui, death->cgroup);
    bool is_machine = !owner.pair.now;
    const char *used = is_machine ? "memory_used_bytes" : "memory_bytes";
    const char *limit = is_machine ? "memory_total_bytes" : "memory_limit_bytes";
    char title[PAGE_LABEL_SIZE];
    owner = is_machine ? system_row(ui) : owner;
    FORMAT(title, "Memory of %s",
           is_machine ? "the machine" : text_or(row_fetch(owner, "name").text, "its cgroup"));
    struct graph graph = row_graph(owner, used, STYLE_MEMORY);
    graph.top = row_fetch(owner, limit).number;
    struct panel panel = draw_panel(&ui->canvas, rect, title, false);
    pen_usage(&panel.top, owner, "", used, limit);
    draw_graph(&ui->canvas, panel.inside, &graph);
    note_span(ui, &panel);
    return is_machine ? 0 : graph.top;
}

static void draw_graphs(struct ui *ui, const struct page *page, struct rect band)
{
    const struct death_state *death = page->state;
    struct shown_row process = find_row(ui, "processes", page->row_key);
    int panels = !death->was_seen_alive || band.width < 60 ? 1 : band.width < 120 ? 2 : 3;
    if (rect_is_empty(band))
        return;
    struct graph rss = row_graph(process, "rss_bytes", STYLE_MEMORY);
    int width = band.width / panels;
    double limit = draw_memory(ui, death, cut_left(&band, panels == 1 ? band.width : width));
    /* The RSS can exceed the limit, because another cgroup may be charged for its files. */
    rss.top = limit > 0 ? MAX(limit, row_fetch(process, "rss_bytes").number) : 0;
    if (panels > 2)
        draw_graph_panel(process, "Its CPU", "cpu_percent",
                         row_graph(process, "cpu_percent", STYLE_CPU), cut_right(&band, width));
    if (panels > 1)
        draw_graph_panel(process, "Its RSS", "rss_bytes", rss, band);
}

static void refresh_stacks(struct ui *ui, struct page *page)
{
    struct death_state *death = page->state;
    struct list *list = page->lists[STACKS];
    list_refresh(ui, list);
    if (death->stacks_built_in != list->build_count)
        stack_view_update(&death->stacks, list);
    death->stacks_built_in = list->build_count;
}

static void draw_stacks(struct ui *ui, struct page *page, struct rect rect)
{
    struct death_state *death = page->state;
    struct surface surface = ui_surface(ui);
    struct list *list = page->lists[STACKS];
    struct panel panel = draw_panel(&ui->canvas, rect, list->title, page->focus == STACKS);
    char age[NUMBER_SIZE];
    bool is_brief = panel.inside.height < HEIGHT_FOR_NATIVE_FRAMES;
    if (death->stacks.is_brief != is_brief)
        list_changed(list);
    death->stacks.is_brief = is_brief;
    refresh_stacks(ui, page);
    double seconds =
        to_seconds(ended_ns(page) - list->source->wall_ns) + death->stacks.groups.age_seconds;
    if (list->count)
        pen_format(&panel.top, STYLE_DIM, "read %s before the end ",
                   format_span(age, MAX(seconds, 1)));
    ui_hotspot(ui, (struct hotspot){rect, HOT_LIST, list});
    stack_view_draw(&surface, &death->stacks, list, panel.inside, page->focus == STACKS);
}

/* No row is selected unless it is the process that died, or the user has chosen it. */
static void draw_neighbours(struct ui *ui, struct page *page, struct rect rect)
{
    const struct death_state *death = page->state;
    struct list *list = page->lists[NEIGHBOURS];
    draw_list(ui, list, rect, page->focus == NEIGHBOURS && list->pinned);
    struct pen border =
        pen_in(&ui->canvas, (struct rect){rect.x + rect.width / 3, rect.y, rect.width * 2 / 3 - 1,
                                          rect.height >= 4});
    if (death->is_known && !has_last_stacks(page) && !list->filter.words)
        panel_note(&border, STYLE_DIM, "no stacks of it were recorded");
}

static void draw_death(struct ui *ui, struct page *page, struct rect rect)
{
    draw_ending(ui, page, &rect);
    draw_graphs(ui, page, cut_top(&rect, rect.height < 9 ? 0 : CLAMP(rect.height * 2 / 5, 5, 14)));
    page->lists[NEIGHBOURS]->rows_shown = 0;
    if (has_last_stacks(page) && rect.width >= SIDE_BY_SIDE_WIDTH) {
        draw_stacks(ui, page, cut_left(&rect, rect.width / 2));
        draw_neighbours(ui, page, rect);
    } else {
        (page->focus == STACKS ? draw_stacks : draw_neighbours)(ui, page, rect);
    }
}

static bool handle_action(struct ui *ui, struct page *page, enum action action)
{
    struct death_state *death = page->state;
    struct list *list = ui_list(ui);
    if (page->focus == STACKS) {
        refresh_stacks(ui, page);
        return stack_view_handle(&death->stacks, action);
    }
    if (action != ACTION_OPEN)
        return false;
    if (list->pinned && list->count)
        open_process(ui, list_selected_pair(list));
    else
        ui_say(ui, "Select a process first");
    return true;
}

static void click_line(struct ui *ui, struct page *page, size_t line)
{
    refresh_stacks(ui, page);
    stack_view_select(&((struct death_state *)page->state)->stacks, line);
}

static const struct page_ops death_page = {
    .name = "Death",
    .table = "processes",
    .open = open_lists,
    .draw = draw_death,
    .handle = handle_action,
    .click = click_line,
    .close = close_page,
    .hides_last_event = true,
    .is_one_process = true,
};

/* Finding the last sample */

struct search {
    struct page *page;
    uint64_t exit_position;
};

static bool keep_sample(void *context, uint64_t position, struct snapshot *sample)
{
    *(struct snapshot **)context = snapshot_ref(sample);
    return false;
}

static void keep_stacks(struct page *page, struct snapshot *sample)
{
    struct list *list = page->lists[STACKS];
    const struct field *pid = relation_field(list->relation, "pid");
    const struct table *all = sample->now[pid->slot];
    if (!table_size(all) || (list->source && list->source->now[pid->slot]->time_ns == all->time_ns))
        return;
    struct table *own = table_new(all->spec, all->time_ns, all->uptime_ns);
    vector_each(thread, &all->rows)
        if (key_equal((struct key){row_counter(*thread, pid->index), (*thread)->key.generation},
                      page->row_key))
            table_share_next(own, *thread);
    if (!table_size(own)) {
        table_unref(own);
        return;
    }
    snapshot_unref(list->source);
    list->source = snapshot_copy(sample);
    snapshot_put(list->source, pid->slot, own);
}

static bool note_if_alive(void *context, uint64_t position, struct snapshot *sample)
{
    const struct search *search = context;
    struct page *page = search->page;
    struct death_state *death = page->state;
    if (position >= search->exit_position)
        return false;
    const char *state = text_or(process_value(sample, page->row_key, "state").text, "");
    if (process_value(sample, page->row_key, "pid").known && !strpbrk(state, "XZ") &&
        !process_value(sample, page->row_key, "exit_status").known) {
        death->was_seen_alive = true;
        death->last_position = position;
        keep_stacks(page, sample);
    }
    return true;
}

/* A pid can be used again within one sample. The process that has ended is the older one. */
static const struct row *find_victim(const struct snapshot *sample, int pid)
{
    const struct table *processes = snapshot_table(sample, "processes");
    size_t at = table_lower_bound(processes, (struct key){(uint64_t)pid});
    return pid && at < table_size(processes) && processes->rows.items[at]->key.id == (uint64_t)pid
               ? processes->rows.items[at]
               : NULL;
}

/* The sample before the death must be shown, because the container may have ended with it. */
static void name_page(struct ui *ui, struct page *page, const struct row *victim)
{
    const struct death_state *death = page->state;
    const struct field *container = schema_field(ui->schema, "cgroups", "container");
    const char *place = text_or(
        field_value(ui->shown, container, cgroup_at(ui->shown, death->cgroup)).text, death->cgroup);
    if (victim)
        FORMAT(page->label, "%d (%s)", (int)victim->key.id,
               text_or(process_value(death->at_exit, victim->key, "title").text, "-"));
    else
        FORMAT(page->label, "A death in %s", *place ? place : "the machine");
}

void open_death(struct ui *ui, struct death_link link)
{
    struct timeline *timeline = ui->playback.timeline;
    struct snapshot *at_exit = NULL;
    if (!require_position(ui, link.position))
        return;
    timeline->read(timeline, link.position, keep_sample, &at_exit);
    if (!at_exit)
        return;
    const struct row *victim = find_victim(at_exit, link.pid);
    struct page *page = ui_open_page(ui, &death_page, victim ? victim->key : (struct key){0}, "");
    struct death_state *death = page->state;
    *death = (struct death_state){xstrdup(link.text), xstrdup(link.cgroup),
                                  link.severity,      at_exit,
                                  victim != NULL,     .last_position = link.position};
    filter_set(&page->scope.within, link.cgroup);
    if (victim)
        timeline->read(timeline,
                       timeline->at_time(timeline, at_exit->wall_ns - LOOK_BACK, link.position),
                       note_if_alive, &(struct search){page, link.position});
    else
        death->last_position = rise(1, link.position);
    keep_stacks(page, at_exit);
    page->focus = has_last_stacks(page) ? STACKS : NEIGHBOURS;
    page->lists[NEIGHBOURS]->selected_key = page->row_key;
    page->lists[NEIGHBOURS]->pinned = victim != NULL;
    page->lists[NEIGHBOURS]->title = victim ? "It and the processes beside it" : "Processes there";

    /* The graphs show how it came about, with a little of the time before. */
    int64_t length_ns = link.start_ns ? at_exit->wall_ns - link.start_ns : 0;
    page->span_ns = length_ns / 20 > at_exit->interval_ns
                        ? (length_ns * 5 / 4 / (60 * SECOND) + 1) * 60 * SECOND
                        : 0;
    playback_seek(ui, death->last_position, BACKWARDS);
    name_page(ui, page, victim);
}
