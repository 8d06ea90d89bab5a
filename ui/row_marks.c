/* Marks the drawn rows of tagged, new and ended processes, in whichever list they are. */
#include "ui/layout.h"
#include "ui/state/shown_row.h"
#include "ui/state/tags.h"
#include "ui/widgets/row_mark.h"

void draw_row_marks(struct ui *ui)
{
    if (!ui->tags.count && !ui->setup->highlight_ns)
        return;
    vector_each(spot, &ui->hotspots) {
        if (spot->kind != HOT_ROW || spot->line >= spot->list->count)
            continue;
        enum process_news news = news_of_process(ui, process_of_line(ui, spot->list, spot->line));
        if (ui->tags.count && line_has_tag(ui, spot->list, spot->line))
            mark_row(&ui->canvas, spot->rect, lists_sets(spot->list) ? ROW_TAG_SYMBOL : ROW_TAGGED);
        else if (news != NEWS_NONE)
            mark_row(&ui->canvas, spot->rect, news == NEWS_STARTED ? ROW_STARTED : ROW_ENDED);
    }
}
