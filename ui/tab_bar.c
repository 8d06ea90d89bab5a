/*
 * The line of tabs. The labels depend only on the width, so each keeps its name and its
 * place whichever tab is shown.
 */
#include "ui/layout.h"

struct tab_label_style {
    size_t longest_name; /* a longer one gives way to the tab's short name */
    int gap;             /* between two tabs */
    int key_gap;         /* between a key and its name */
};

/* From the widest to the narrowest. */
static const struct tab_label_style styles[] = {
    {SIZE_MAX, 2, 1}, {10, 2, 1}, {10, 1, 1}, {8, 1, 1}, {7, 1, 1}, {0, 1, 1}, {0, 1, 0},
};

/* Empty if no key goes straight to the tab. */
static struct key_name key_of_tab(const struct ui *ui, size_t tab)
{
    int key = keymap_key(ui->keymap, ACTION_GO_TO_TAB, (int)tab + 1);
    return key ? key_name(key) : (struct key_name){""};
}

static const char *name_of_tab(const struct ui *ui, size_t tab, const struct tab_label_style *style)
{
    const struct page_ops *ops = ui->tabs.items[tab]->ops;
    return ops->short_name && strlen(ops->name) > style->longest_name ? ops->short_name : ops->name;
}

/* The width of the tabs from `first` to `last`, with one space before the first. */
static int width_of(const struct ui *ui, size_t first, size_t last,
                    const struct tab_label_style *style)
{
    int width = 1 - style->gap;
    for (size_t tab = first; tab <= last; tab++) {
        int key_width = (int)strlen(key_of_tab(ui, tab).text);
        width += style->gap + (key_width ? key_width + style->key_gap : 0) +
                 (int)strlen(name_of_tab(ui, tab, style));
    }
    return width;
}

static void draw_label(struct ui *ui, struct pen *pen, size_t tab,
                       const struct tab_label_style *style)
{
    struct key_name key = key_of_tab(ui, tab);
    int start = pen->x - 1;
    pen_text(pen, STYLE_ACCENT, key.text);
    pen->x += *key.text ? style->key_gap : 0;
    pen->bold = tab == ui->tab;
    pen_text(pen, STYLE_DIM, name_of_tab(ui, tab, style));
    pen->bold = false;
    struct rect area = {start, pen->y, pen->x + 1 - start, 1};
    if (tab == ui->tab)
        canvas_select(&ui->canvas, area);
    ui_tab_hotspot(ui, area, tab);
    pen->x += style->gap;
}

void draw_tabs(struct ui *ui, struct rect rect)
{
    if (rect_is_empty(rect))
        return;
    size_t first = 0, last = ui->tabs.count - 1;
    const struct tab_label_style *style = styles, *narrowest = &styles[COUNT_OF(styles) - 1];
    while (style < narrowest && width_of(ui, 0, last, style) > rect.width)
        style++;
    /* If even the narrowest labels do not fit, the line scrolls to show the current tab. */
    int room = rect.width - (width_of(ui, 0, last, style) > rect.width);
    while (first < ui->tab && width_of(ui, first, ui->tab, style) > room)
        first++;
    while (last > ui->tab && width_of(ui, first, last, style) > room)
        last--;

    struct pen pen = pen_in(&ui->canvas, rect);
    pen_symbol(&pen, STYLE_ACCENT, first ? SYMBOL(U'‹', '<') : BLANK);
    if (last + 1 < ui->tabs.count)
        canvas_put(&ui->canvas, --pen.end, rect.y, SYMBOL(U'›', '>'), STYLE_ACCENT);
    for (size_t tab = first; tab <= last; tab++)
        draw_label(ui, &pen, tab, style);
}
