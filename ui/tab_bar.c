/* The line of tabs. The labels get shorter until any number of tabs fits. */
#include "ui/layout.h"

#define WHOLE_NAME 64

struct tab_label_style {
    bool shortens_others, shortens_current; /* to the tab's short name */
    bool has_margins;                       /* the other tabs are two spaces apart, not one */
    int letters;                            /* the other tabs' names are cut to this length */
};

/* From the widest to the narrowest. */
static const struct tab_label_style styles[] = {
    {.has_margins = true, .letters = WHOLE_NAME},
    {.letters = WHOLE_NAME},
    {.shortens_others = true, .has_margins = true, .letters = WHOLE_NAME},
    {.shortens_others = true, .letters = WHOLE_NAME},
    {.shortens_others = true, .shortens_current = true, .letters = WHOLE_NAME},
    {.shortens_others = true, .letters = 4},
    {.shortens_others = true, .letters = 3},
    {.shortens_others = true, .letters = 0},
};

struct tab_label {
    struct key_name key; /* empty if no key goes straight to the tab */
    const char *name;
    int letters; /* of the name */
    bool has_margin;
};

static struct key_name key_of_tab(const struct ui *ui, size_t tab)
{
    int key = keymap_key(ui->keymap, ACTION_GO_TO_TAB, (int)tab + 1);
    return key ? key_name(key) : (struct key_name){""};
}

static struct tab_label label_of(const struct ui *ui, size_t tab,
                                 const struct tab_label_style *style)
{
    const struct page_ops *ops = ui->tabs.items[tab]->ops;
    bool is_current = tab == ui->tab;
    bool is_short =
        ops->short_name && (is_current ? style->shortens_current : style->shortens_others);
    struct tab_label label = {key_of_tab(ui, tab), is_short ? ops->short_name : ops->name,
                              .has_margin = is_current || style->has_margins};
    /* A tab that has no key to show keeps at least the start of its name. */
    int most = is_current ? WHOLE_NAME : MAX(style->letters, *label.key.text ? 0 : 2);
    label.letters = (int)strnlen(label.name, (size_t)most);
    return label;
}

/* The width of the tabs from `first` to `last`. The margin of the last one need not fit. */
static int width_of(const struct ui *ui, size_t first, size_t last,
                    const struct tab_label_style *style)
{
    int width = 0;
    for (size_t tab = first; tab <= last; tab++) {
        struct tab_label label = label_of(ui, tab, style);
        int key_width = *label.key.text ? (int)strlen(label.key.text) + 1 : 0;
        width += 1 + key_width + label.letters + (label.has_margin && tab < last);
    }
    return width;
}

static void draw_label(struct pen *pen, const struct tab_label *label, bool is_current)
{
    char name[WHOLE_NAME + 1] = "";
    enum style style = is_current ? STYLE_SELECTED : STYLE_DIM;
    pen_symbol(pen, style, BLANK);
    if (*label->key.text) {
        pen_text(pen, is_current ? STYLE_SELECTED : STYLE_ACCENT, label->key.text);
        pen_symbol(pen, style, BLANK);
    }
    memcpy(name, label->name, (size_t)label->letters);
    pen->bold = is_current;
    pen_text(pen, style, name);
    pen->bold = false;
    if (label->has_margin)
        pen_symbol(pen, style, BLANK);
}

void draw_tabs(struct ui *ui, struct rect rect)
{
    const struct tab_label_style *style = styles, *narrowest = &styles[COUNT_OF(styles) - 1];
    while (style < narrowest && width_of(ui, 0, ui->tabs.count - 1, style) > rect.width)
        style++;
    /* If even the narrowest labels do not fit, the line scrolls to show the current tab. */
    size_t first = 0;
    while (style == narrowest && first < ui->tab &&
           width_of(ui, first, ui->tab, style) > rect.width)
        first++;

    struct pen pen = pen_in(&ui->canvas, rect);
    for (size_t tab = first; tab < ui->tabs.count; tab++) {
        struct tab_label label = label_of(ui, tab, style);
        int start = pen.x;
        draw_label(&pen, &label, tab == ui->tab);
        ui_tab_hotspot(ui, (struct rect){start, rect.y, pen.x - start, rect.height}, tab);
    }
}
