#include "ui/widgets/flame_view.h"

#include "ui/widgets/widgets.h"

#define NAME_SIZE 320
#define LINES_ABOVE_SELECTION 2

static const char *name_of(char out[NAME_SIZE], const struct flame_node *frame)
{
    return format_into(out, NAME_SIZE, "%.*s", frame->length, frame->name);
}

static const struct flame_node *find_frame(const struct flame_view *view, uint64_t id)
{
    vector_each(frame, &view->flame.nodes)
        if (frame->id == id)
            return frame;
    return view->flame.nodes.items;
}

static bool lies_within(const struct flame_node *frame, const struct flame_node *outer)
{
    return frame->start >= outer->start && frame->start + frame->size <= outer->start + outer->size;
}

/* The x of a position, in cells. The zoomed frame and its callers fill the whole width. */
static int edge(const struct flame_view *view, const struct flame_node *zoomed, uint64_t position)
{
    position = CLAMP(position, zoomed->start, zoomed->start + zoomed->size) - zoomed->start;
    return (int)((double)position / (double)MAX(zoomed->size, 1) * view->width + 0.5);
}

static int width_of(const struct flame_view *view, const struct flame_node *zoomed,
                    const struct flame_node *frame)
{
    return edge(view, zoomed, frame->start + frame->size) - edge(view, zoomed, frame->start);
}

static const struct flame_node *widest_callee(const struct flame_view *view,
                                              const struct flame_node *caller)
{
    const struct flame_node *zoomed = find_frame(view, view->zoomed), *widest = NULL;
    const struct flame_node *all = view->flame.nodes.items, *end = all + view->flame.nodes.count;
    for (const struct flame_node *frame = caller + 1; frame < end && frame->depth > caller->depth;
         frame++)
        if (frame->depth == caller->depth + 1 && width_of(view, zoomed, frame) > 0 &&
            (!widest || frame->size > widest->size))
            widest = frame;
    return widest;
}

/* Until the user selects a frame, this is the innermost one with a quarter of the zoomed frame. */
static const struct flame_node *selected_frame(const struct flame_view *view)
{
    const struct flame_node *zoomed = find_frame(view, view->zoomed), *frame = zoomed;
    if (view->has_selection)
        return find_frame(view, view->selected);
    for (const struct flame_node *next; (next = widest_callee(view, frame)) &&
                                        (next->size * 4 >= zoomed->size || next->depth == 1);)
        frame = next;
    return frame;
}

static void select_frame(struct flame_view *view, const struct flame_node *frame)
{
    if (!frame)
        return;
    const struct flame_node *zoomed = find_frame(view, view->zoomed);
    view->selected = frame->id;
    view->has_selection = true;
    if (!lies_within(frame, zoomed) && !lies_within(zoomed, frame))
        view->zoomed = 0;
}

void flame_view_select(struct flame_view *view, size_t frame)
{
    if (frame < view->flame.nodes.count)
        select_frame(view, &view->flame.nodes.items[frame]);
}

static const struct flame_node *neighbour(const struct flame_view *view,
                                          const struct flame_node *from, int step)
{
    const struct flame_node *zoomed = find_frame(view, view->zoomed),
                            *all = view->flame.nodes.items;
    for (size_t i = (size_t)(from - all + step); i < view->flame.nodes.count; i += (size_t)step)
        if (all[i].depth == from->depth && width_of(view, zoomed, &all[i]) > 0)
            return &all[i];
    return NULL;
}

static bool is_match(const struct flame_view *view, const struct flame_node *frame)
{
    char name[NAME_SIZE];
    return *view->search && frame->depth && strcasestr(name_of(name, frame), view->search);
}

bool flame_view_search(struct flame_view *view, const char *text)
{
    const struct flame_node *widest = NULL;
    FORMAT(view->search, "%s", text);
    vector_each(frame, &view->flame.nodes)
        if (is_match(view, frame) && (!widest || frame->size > widest->size))
            widest = frame;
    select_frame(view, widest);
    return widest || !*text;
}

static const struct flame_node *next_match(const struct flame_view *view,
                                           const struct flame_node *from)
{
    const struct flame_node *all = view->flame.nodes.items;
    size_t count = view->flame.nodes.count;
    for (size_t step = 1; step <= count; step++)
        if (is_match(view, &all[((size_t)(from - all) + step) % count]))
            return &all[((size_t)(from - all) + step) % count];
    return NULL;
}

bool flame_view_handle(struct flame_view *view, enum action action)
{
    if (!view->flame.nodes.count)
        return false;
    const struct flame_node *frame = selected_frame(view);
    if (action == ACTION_MOVE_UP)
        select_frame(view, widest_callee(view, frame));
    else if (action == ACTION_MOVE_DOWN)
        select_frame(view, &view->flame.nodes.items[frame->parent]);
    else if (action == ACTION_MOVE_LEFT || action == ACTION_MOVE_RIGHT)
        select_frame(view, neighbour(view, frame, action == ACTION_MOVE_LEFT ? -1 : 1));
    else if (action == ACTION_SEARCH_NEXT)
        select_frame(view, next_match(view, frame));
    else if (action == ACTION_OPEN)
        view->zoomed = frame->id;
    else if (action == ACTION_FIRST_ROW)
        view->has_selection = false;
    else if (action == ACTION_BACK && view->zoomed)
        view->zoomed = 0;
    else if (action == ACTION_BACK && *view->search)
        *view->search = '\0';
    else
        return false;
    return true;
}

static enum style style_of(const struct flame_view *view, const struct flame_node *frame,
                           const struct flame_node *zoomed)
{
    if (is_match(view, frame))
        return STYLE_GOOD;
    if (frame->depth < MAX(zoomed->depth, 2))
        return STYLE_DIM;
    if (frame->in_kernel)
        return STYLE_CACHE;
    return hash_bytes(frame->name, (size_t)frame->length) >> 8 & 1 ? STYLE_WARNING : STYLE_OUT;
}

/* A frame's first cell shows whether it is selected or matches, so that colour is not needed. */
static void draw_frame(const struct surface *surface, const struct flame_view *view,
                       const struct flame_node *frame, struct rect cells, enum style style,
                       bool is_selected)
{
    char name[NAME_SIZE];
    struct pen pen = pen_in(surface->canvas, cells);
    pen.bold = is_selected;
    pen_symbol(&pen, style,
               is_selected             ? SYMBOL('>', '>')
               : is_match(view, frame) ? SYMBOL('*', '*')
                                       : SYMBOL(U'▏', '|'));
    if (pen_room(&pen) >= MIN(frame->length, 3))
        pen_text(&pen, style, name_of(name, frame));
    if (is_selected)
        canvas_select(surface->canvas, cells);
    else
        canvas_reverse(surface->canvas, cells, style);
}

static void draw_frames(const struct surface *surface, struct flame_view *view, struct list *list,
                        struct rect area, bool focused)
{
    const struct flame_node *zoomed = find_frame(view, view->zoomed),
                            *selected = selected_frame(view);
    int deepest = selected->depth;
    vector_each(frame, &view->flame.nodes)
        if (width_of(view, zoomed, frame) > 0)
            deepest = MAX(deepest, frame->depth);
    int highest = MIN(selected->depth + MIN(LINES_ABOVE_SELECTION, area.height / 3), deepest);
    view->lowest = CLAMP(view->has_selection ? view->lowest : 0, highest + 1 - area.height,
                         MIN(selected->depth, MAX(deepest + 1 - area.height, 0)));
    view->lowest = MAX(view->lowest, 0);
    vector_each(frame, &view->flame.nodes) {
        struct rect cells = {area.x + edge(view, zoomed, frame->start),
                             area.y + area.height - 1 - (frame->depth - view->lowest),
                             width_of(view, zoomed, frame), 1};
        if (cells.width <= 0 || !rect_contains(area, cells.x, cells.y))
            continue;
        draw_frame(surface, view, frame, cells, style_of(view, frame, zoomed),
                   frame == selected && focused);
        add_hotspot(surface, (struct hotspot){cells, HOT_FRAME, list,
                                              .line = (size_t)(frame - view->flame.nodes.items)});
    }
}

/* The total size of the matching frames. A match inside another match is not counted again. */
static uint64_t matched_size(const struct flame_view *view)
{
    uint64_t size = 0, end = 0;
    vector_each(frame, &view->flame.nodes) {
        if (frame->start >= end && is_match(view, frame)) {
            size += frame->size;
            end = frame->start + frame->size;
        }
    }
    return size;
}

static void note_keys(struct pen *border, const struct keymap *keymap)
{
    char note[128];
    panel_note(
        border, STYLE_DIM,
        FORMAT(note, "%s, %s, %s, %s move  %s zooms", keymap_name(keymap, ACTION_MOVE_UP).text,
               keymap_name(keymap, ACTION_MOVE_DOWN).text,
               keymap_name(keymap, ACTION_MOVE_LEFT).text,
               keymap_name(keymap, ACTION_MOVE_RIGHT).text, keymap_name(keymap, ACTION_OPEN).text));
}

static void draw_notes(const struct flame_view *view, const struct list *list, struct panel *panel,
                       const struct keymap *keymap, bool focused)
{
    const struct flame_node *selected = selected_frame(view),
                            *zoomed = find_frame(view, view->zoomed);
    double whole = (double)view->flame.nodes.items->size;
    char amount[NUMBER_SIZE], share[NUMBER_SIZE], name[NAME_SIZE], note[2 * NAME_SIZE];
    pen_format(&panel->top, STYLE_DIM, "%s ", flame_amount(amount, &view->flame, (uint64_t)whole));
    if (*view->search)
        panel_note(&panel->top, STYLE_GOOD,
                   FORMAT(note, "%s: %s%%", view->search,
                          format_fixed(share, 100 * (double)matched_size(view) / whole, 1)));
    if (zoomed->depth)
        panel_note(&panel->top, STYLE_ACCENT, FORMAT(note, "zoom: %.30s", name_of(name, zoomed)));
    else if (focused)
        note_keys(&panel->top, keymap);
    if (list->filter.words)
        panel_note(&panel->top, STYLE_WARNING, FORMAT(note, "filter: %s", list->filter.words));
    if (view->lowest)
        panel_note(&panel->bottom, STYLE_DIM, FORMAT(note, "%d more below", view->lowest));
    pen_format(&panel->bottom, STYLE_TEXT, " %s%% %s  ",
               format_fixed(share, 100 * (double)selected->size / whole, 1),
               flame_amount(amount, &view->flame, selected->size));
    pen_format(&panel->bottom, STYLE_TITLE, "%s%s ", name_of(name, selected),
               selected->in_kernel ? " (kernel)" : "");
}

bool flame_view_update(struct flame_view *view, const struct list *list)
{
    if (view->list_build_count != list->build_count)
        flame_build(&view->flame, &list->view, list->relation);
    view->list_build_count = list->build_count;
    return view->flame.stacks.count > 0;
}

void flame_view_draw(const struct surface *surface, struct flame_view *view, struct list *list,
                     struct rect rect, bool focused)
{
    struct panel panel = draw_panel(surface->canvas, rect, list->title, focused);
    add_hotspot(surface, (struct hotspot){rect, HOT_LIST, list});
    if (rect_is_empty(panel.inside))
        return;
    view->width = panel.inside.width;
    draw_frames(surface, view, list, panel.inside, focused);
    draw_notes(view, list, &panel, surface->keymap, focused);
}

void flame_view_free(struct flame_view *view)
{
    flame_free(&view->flame);
    *view = (struct flame_view){0};
}
