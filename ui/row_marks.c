/* Marks the drawn rows of tagged, new and ended processes, in whichever list they are. */
#include "ui/layout.h"
#include "ui/state/shown_row.h"
#include "ui/state/tags.h"

/* The symbol goes into the margin left of the row. */
static void mark(struct canvas *canvas, struct rect row, struct symbol symbol, enum style style,
                 bool colours_row)
{
    if (row.y >= canvas->height)
        return;
    struct screen_cell *cells = canvas->cells.items + (ptrdiff_t)row.y * canvas->width;
    if (row.x > 0 && cells[row.x - 1].code == ' ')
        cells[row.x - 1].code = canvas->ascii ? (uint32_t)symbol.ascii : symbol.code;
    for (int x = MAX(row.x - 1, 0); x < MIN(colours_row ? row.x + row.width : row.x, canvas->width);
         x++) {
        cells[x].style = (uint16_t)style;
        cells[x].bold = true;
    }
}

void draw_row_marks(struct ui *ui)
{
    if (!ui->tags.count && !ui->setup->highlight_ns)
        return;
    vector_each(spot, &ui->hotspots) {
        if (spot->kind != HOT_ROW || spot->line >= spot->list->count)
            continue;
        enum process_news news = news_of_process(ui, process_of_line(ui, spot->list, spot->line));
        if (ui->tags.count && line_has_tag(ui, spot->list, spot->line))
            mark(&ui->canvas, spot->rect, SYMBOL(U'●', '*'), STYLE_WARNING,
                 !lists_sets(spot->list));
        else if (news == NEWS_STARTED)
            mark(&ui->canvas, spot->rect, SYMBOL('+', '+'), STYLE_GOOD, true);
        else if (news == NEWS_ENDED)
            mark(&ui->canvas, spot->rect, SYMBOL('-', '-'), STYLE_CRITICAL, true);
    }
}
