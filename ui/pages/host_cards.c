/* The Cards tab of several hosts: every card of every host that is up. */
#include <math.h>

#include "ui/pages/card_row.h"
#include "ui/pages/hosts.h"
#include "ui/widgets/list_layout.h"

static struct value value_of(const struct list *list, size_t line, const char *column)
{
    return view_value(&list->view, line, relation_field(list->relation, column));
}

static void write_use(struct formatted_cell *cell, const struct list *list, size_t line)
{
    FORMAT(cell->text, "%s", text_or(value_of(list, line, "use").text, "-"));
    cell->style = card_use_style((enum card_use)to_int(value_of(list, line, "use_code")));
}

static void write_with_unit(struct formatted_cell *cell, const struct list *list, size_t line,
                            const char *column)
{
    char number[NUMBER_SIZE];
    FORMAT(cell->text, "%s",
           with_unit(number, relation_field(list->relation, column)->column,
                     value_of(list, line, column)));
}

static void write_card_busy(struct formatted_cell *cell, const struct list *list, size_t line)
{
    write_with_unit(cell, list, line, "busy_percent");
}

static void write_card_temperature(struct formatted_cell *cell, const struct list *list,
                                   size_t line)
{
    write_with_unit(cell, list, line, "temperature_celsius");
}

static void write_card_memory(struct formatted_cell *cell, const struct list *list, size_t line)
{
    char first[NUMBER_SIZE], second[NUMBER_SIZE];
    struct value used = value_of(list, line, "memory_used_bytes");
    struct value total = value_of(list, line, "memory_total_bytes");
    FORMAT(cell->text, "%s%s%s%s", used.known ? format_fixed(first, used.number / 0x1p30, 1) : "-",
           total.known ? "/" : "",
           total.known ? format_exact(second, total.number / 0x1p30, 0) : "",
           used.known || total.known ? "G" : "");
    cell->bar = (struct segment){used.known && total.number > 0 ? used.number / total.number : NAN,
                                 STYLE_MEMORY};
}

static void open_host_cards(struct ui *ui, struct page *page)
{
    static const struct cell_format use = {NULL, write_use, .is_left = true},
                                    busy = {NULL, write_card_busy, 4, .has_bar = true},
                                    memory = {NULL, write_card_memory, 8, .margin = 1,
                                              .has_bar = true},
                                    temperature = {NULL, write_card_temperature};
    static const struct named_column columns[] = {
        {"host", 40},
        {"index", 39},
        {"name", 20},
        {"use", 38, &use},
        {"busy_percent", 30, &busy},
        {"memory_used_bytes", 31, &memory},
        {"temperature_celsius", 14, &temperature},
        {"power_watts", 13},
        {"users", 18},
        {"held_seconds", 16},
        {"held_by", 32},
    };
    struct list *list = page_add_list(ui, page, "Cards", "host_cards", "");
    array_each(column, columns)
        list_add_column(list, column);
    list->empty = "No host that is up has a card";
}

static void draw_host_cards(struct ui *ui, struct page *page, struct rect rect)
{
    struct panel panel = draw_list_unasked(ui, page->lists[0], rect, true);
    note_host_totals(ui, &panel.top);
}

const struct page_ops host_cards_page = {
    .name = "Cards",
    .table = "host_cards",
    .open = open_host_cards,
    .draw = draw_host_cards,
    .enter = enter_host,
    .takes = hosts_page_takes,
    .hides_last_event = true,
};
