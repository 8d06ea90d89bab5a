/* The Hosts tab: a row for each host, with its free cards and its worst finding. */
#include "ui/pages/hosts.h"

#include <math.h>

#include "ui/pages/card_row.h"
#include "ui/pages/registry.h"
#include "ui/widgets/graph.h"
#include "ui/widgets/list_layout.h"

#define MOST_CARD_MARKS 16

bool hosts_page_takes(struct ui *ui, enum action action)
{
    switch (action) {
    case ACTION_GO_TO_TAB:
    case ACTION_NEXT_TAB:
    case ACTION_PREVIOUS_TAB:
    case ACTION_TAB_MENU:
    case ACTION_MOVE_UP:
    case ACTION_MOVE_DOWN:
    case ACTION_PAGE_UP:
    case ACTION_PAGE_DOWN:
    case ACTION_FIRST_ROW:
    case ACTION_LAST_ROW:
    case ACTION_FOLLOW:
    case ACTION_MOVE_LEFT:
    case ACTION_MOVE_RIGHT:
    case ACTION_OPEN:
    case ACTION_BACK:
    case ACTION_SEARCH:
    case ACTION_SEARCH_NEXT:
    case ACTION_SEARCH_PREVIOUS:
    case ACTION_FILTER:
    case ACTION_SORT_PREVIOUS:
    case ACTION_SORT_NEXT:
    case ACTION_SORT_MENU:
    case ACTION_SORT_CPU:
    case ACTION_SORT_MEMORY:
    case ACTION_SORT_REVERSE:
    case ACTION_PAUSE:
    case ACTION_SET_INTERVAL:
    case ACTION_SETUP:
    case ACTION_REDRAW:
    case ACTION_HELP:
    case ACTION_QUIT:
        return true;
    case ACTION_PLAY:
    case ACTION_GO_LIVE:
    case ACTION_REWIND:
    case ACTION_STEP_BACK:
    case ACTION_STEP_FORWARD:
    case ACTION_GO_TO_TIME:
    case ACTION_MINUTE_BACK:
    case ACTION_MINUTE_FORWARD:
    case ACTION_SLOWER:
    case ACTION_FASTER:
    case ACTION_FIRST_SAMPLE:
    case ACTION_LAST_SAMPLE:
        return ui->playback.is_replay;
    default:
        return false;
    }
}

void enter_host(struct ui *ui, struct page *page)
{
    const struct list *list = ui_list(ui);
    if (list->count)
        ui->setup->host.open_host(ui->setup->host.context, list->selected_key.id);
}

static struct value host_value(const struct snapshot *snapshot, const struct row *host,
                               const char *column)
{
    return field_value(snapshot, schema_field(snapshot->schema, "hosts", column),
                       (struct row_pair){host});
}

static bool has_state(const struct snapshot *snapshot, const struct row *host, const char *state)
{
    return equals(text_or(host_value(snapshot, host, "state").text, ""), state);
}

void note_host_totals(struct ui *ui, struct pen *border)
{
    static const char *const states[] = {"down", "late", "absent", "connecting"};
    const struct table *hosts = snapshot_table(ui->shown, "hosts");
    char note[64];
    int cards = 0, free_cards = 0;
    array_each(state, states) {
        int count = 0;
        for (size_t i = 0; i < table_size(hosts); i++)
            count += has_state(ui->shown, hosts->rows.items[i], *state);
        if (count)
            panel_note(border, state < states + 2 ? STYLE_WARNING : STYLE_DIM,
                       FORMAT(note, "%d %s", count, *state));
    }
    for (size_t i = 0; i < table_size(hosts); i++) {
        cards += to_int(host_value(ui->shown, hosts->rows.items[i], "cards"));
        free_cards += to_int(host_value(ui->shown, hosts->rows.items[i], "free_cards"));
    }
    if (cards)
        panel_note(border, free_cards ? STYLE_GOOD : STYLE_TEXT,
                   FORMAT(note, "%d of %d card%s free", free_cards, cards, cards == 1 ? "" : "s"));
}

static struct value value_of(const struct list *list, size_t line, const char *column)
{
    return view_value(&list->view, line, relation_field(list->relation, column));
}

static void write_percent(struct formatted_cell *cell, struct value percent)
{
    char number[NUMBER_SIZE];
    FORMAT(cell->text, "%s%s", percent.known ? format_fixed(number, percent.number, 0) : "-",
           percent.known ? "%" : "");
}

static void write_cpu(struct formatted_cell *cell, const struct list *list, size_t line)
{
    write_percent(cell, value_of(list, line, "cpu_percent"));
}

static void write_memory(struct formatted_cell *cell, const struct list *list, size_t line)
{
    struct value percent = value_of(list, line, "memory_used_percent");
    write_percent(cell, percent);
    cell->bar.style = style_of_fill(percent.number, STYLE_MEMORY);
}

static void write_cards(struct formatted_cell *cell, const struct list *list, size_t line)
{
    FORMAT(cell->text, "%*s", MIN(to_int(value_of(list, line, "cards")), MOST_CARD_MARKS), "");
}

static void draw_card_marks(struct pen *pen, const struct list *list, size_t line)
{
    const struct snapshot *snapshot = list->view.snapshot;
    const struct field *use = schema_field(snapshot->schema, "host_cards", "use_code");
    const struct field *busy = relation_field(use->relation, "busy_percent");
    const struct table *cards = snapshot->now[use->slot];
    int count = to_int(value_of(list, line, "cards"));
    size_t first = table_lower_bound(cards, view_key(&list->view, line));
    if (count > MOST_CARD_MARKS)
        pen_format(pen, STYLE_TEXT, "%d cards", count);
    for (int i = 0; count <= MOST_CARD_MARKS && i < count; i++) {
        struct row_pair card = {cards->rows.items[first + (size_t)i]};
        pen_card(pen, (enum card_use)to_int(field_value(snapshot, use, card)),
                 field_value(snapshot, busy, card).number);
    }
}

static void write_free(struct formatted_cell *cell, const struct list *list, size_t line)
{
    struct value count = value_of(list, line, "free_cards");
    if (count.known)
        FORMAT(cell->text, "%d", to_int(count));
    else
        FORMAT(cell->text, "%s", value_of(list, line, "cards").known ? "-" : "");
    cell->style = count.number > 0 ? STYLE_GOOD : STYLE_DIM;
}

static void draw_finding(struct pen *pen, const struct list *list, size_t line)
{
    char more[NUMBER_SIZE];
    const struct text *text = value_of(list, line, "finding").text;
    enum severity severity = severity_named(value_of(list, line, "severity").text);
    int count = to_int(value_of(list, line, "findings"));
    if (!text)
        return;
    if (count > 1 && pen_room(pen) > 24)
        pen_right(pen, STYLE_DIM, FORMAT(more, " +%d", count - 1));
    pen_symbol(pen, severity_style(severity), severity_symbol(severity));
    pen->x++;
    pen->skip = list->scroll;
    pen_text(pen, severity >= SEVERITY_WARNING ? severity_style(severity) : STYLE_TEXT,
             text->bytes);
}

/* A host without a current sample has words in place of its figures. */
static bool draw_absence(struct pen *pen, const struct list *list, size_t line)
{
    const char *state = text_or(value_of(list, line, "state").text, "");
    const char *cause = text_or(value_of(list, line, "cause").text, "");
    struct value retry = value_of(list, line, "retry_seconds");
    char lasted[NUMBER_SIZE], wait[NUMBER_SIZE], note[2 * NUMBER_SIZE];
    if (equals(state, "up"))
        return false;
    format_span(lasted, value_of(list, line, "lasted_seconds").number);
    if (equals(state, "down")) {
        if (pen_room(pen) > 50)
            pen_right(pen, STYLE_DIM,
                      retry.known ? FORMAT(note, " again in %s", format_span(wait, retry.number))
                                  : " trying again");
        pen_format(pen, STYLE_WARNING, "down for %s: ", lasted);
        pen_text(pen, STYLE_TEXT, cause);
    } else if (equals(state, "late")) {
        pen_format(pen, STYLE_WARNING, "late: its latest sample is %s old", lasted);
    } else {
        pen_text(pen, STYLE_DIM, *cause ? cause : "connecting");
    }
    return true;
}

static void open_hosts(struct ui *ui, struct page *page)
{
    static const struct cell_format cpu = {NULL, write_cpu, 4, .has_bar = true},
                                    memory = {NULL, write_memory, 4, .margin = 1, .has_bar = true},
                                    cards = {NULL, write_cards, .is_left = true,
                                             .draw = draw_card_marks},
                                    free_cards = {NULL, write_free},
                                    finding = {.is_left = true, .draw = draw_finding};
    static const struct named_column columns[] = {
        {"host", 40},
        {"cpu_percent", 35, &cpu},
        {"cpu_count", 5},
        {"load_1", 6},
        {"memory_used_percent", 34, &memory},
        {"memory_total_bytes", 7},
        {"cards", 33, &cards},
        {"free_cards", 37, &free_cards},
        {"network_receive_bytes_per_second", 4},
        {"network_transmit_bytes_per_second", 4},
        {"disk_read_bytes_per_second", 3},
        {"disk_write_bytes_per_second", 3},
        {"finding", 36, &finding},
    };
    struct list *list = page_add_list(ui, page, "Hosts", "hosts", "");
    array_each(column, columns)
        list_add_column(list, column);
    list->draw_instead = draw_absence;
}

static void draw_hosts(struct ui *ui, struct page *page, struct rect rect)
{
    struct list *list = ui_list(ui);
    draw_host_problems(ui, list, &rect);
    struct panel panel = draw_list_unasked(ui, list, rect, true);
    note_host_totals(ui, &panel.top);
}

static const struct page_ops hosts_page = {
    .name = "Hosts",
    .table = "hosts",
    .open = open_hosts,
    .draw = draw_hosts,
    .enter = enter_host,
    .takes = hosts_page_takes,
    .hides_last_event = true,
};

const struct page_ops *const host_tab_registry[] = {&hosts_page, &host_cards_page, NULL};
