#include "ui/widgets/row_mark.h"

void mark_row(struct canvas *canvas, struct rect row, enum row_mark mark)
{
    static const struct {
        struct symbol symbol;
        enum style style;
    } looks[] = {[ROW_TAGGED] = {{U'●', '*'}, STYLE_WARNING},
                 [ROW_TAG_SYMBOL] = {{U'●', '*'}, STYLE_WARNING},
                 [ROW_STARTED] = {{'+', '+'}, STYLE_GOOD},
                 [ROW_ENDED] = {{'-', '-'}, STYLE_CRITICAL}};
    if (rect_is_empty(row) || row.y >= canvas->height || row.x > canvas->width)
        return;
    struct screen_cell *cells = canvas->cells.items + (ptrdiff_t)row.y * canvas->width;
    struct symbol symbol = looks[mark].symbol;
    if (row.x > 0 && cells[row.x - 1].code == ' ')
        cells[row.x - 1].code = canvas->ascii ? (uint32_t)symbol.ascii : symbol.code;
    int end = mark == ROW_TAG_SYMBOL ? row.x : MIN(row.x + row.width, canvas->width);
    for (int x = MAX(row.x - 1, 0); x < end; x++) {
        cells[x].style = (uint16_t)looks[mark].style;
        cells[x].bold = true;
    }
}
