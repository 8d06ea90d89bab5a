#include "ui/widgets/stack_view.h"

#include "query/stack_labels.h"

#define IDLE_ID 0
#define KEPT_FRAMES 4 /* of a run of native or kernel frames in a Python stack */
#define FRAME_INDENT 6
#define SHORTEST_FUNCTION 6
#define SIDEWAYS_STEP 12
#define MAX_SCROLL 600
#define MAX_CHOICES 256

static uint64_t id_of(const struct stack_group *group)
{
    return group ? group->id : IDLE_ID;
}

static bool is_open(const struct stack_view *view, const struct stack_group *group)
{
    vector_each(choice, &view->choices)
        if (choice->id == id_of(group))
            return choice->is_open;
    return group && group == view->groups.all.items;
}

static void set_open(struct stack_view *view, const struct stack_group *group, bool opens)
{
    for (size_t i = view->choices.count; i--;)
        if (view->choices.items[i].id == id_of(group) || (!i && view->choices.count > MAX_CHOICES))
            vector_remove(&view->choices, i);
    vector_push(&view->choices, (struct group_choice){id_of(group), opens});
}

static void add_frames(struct stack_view *view, struct stack_line line)
{
    frame_vector frames = {0};
    bool shortens = false;
    stack_split(line.group->threads->stack, line.group->shared_length, &frames);
    vector_each(frame, &frames)
        shortens |= frame->kind == FRAME_PYTHON && !view->shows_all_frames;
    for (size_t first = 0, end = 0; first < frames.count; first = end) {
        enum stack_frame_kind kind = frames.items[first].kind;
        while (end < frames.count && frames.items[end].kind == kind)
            end++;
        if (shortens && kind != FRAME_PYTHON && view->is_brief)
            continue;
        bool is_long = shortens && kind != FRAME_PYTHON && end - first > KEPT_FRAMES + 1;
        for (size_t i = first; i < (is_long ? first + KEPT_FRAMES : end); i++) {
            line.kind = LINE_FRAME;
            line.frame = frames.items[i];
            vector_push(&view->lines, line);
        }
        line.kind = LINE_MORE_FRAMES;
        line.frame.length = (int)(end - first) - KEPT_FRAMES;
        if (is_long)
            vector_push(&view->lines, line);
    }
    vector_free(&frames);
}

static void add_group(struct stack_view *view, const struct stack_group *group)
{
    struct stack_line line = {LINE_GROUP, group, .heading = view->lines.count};
    vector_push(&view->lines, line);
    if (!is_open(view, group))
        return;
    line.kind = LINE_NOTE;
    line.note = STACKS_DIFFER;
    if (group->differs_within)
        vector_push(&view->lines, line);
    add_frames(view, line);
    line.note = stack_group_note(group);
    if (line.note)
        vector_push(&view->lines, line);
}

static bool has_thread(const struct stack_line *line, int tid)
{
    for (size_t i = 0; line->kind == LINE_GROUP && i < line->group->count; i++)
        if (line->group->threads[i].tid == tid)
            return true;
    return line->kind == LINE_IDLE && !tid;
}

/* A running thread is in another group at each reading, so the selection follows the thread. */
static void restore_selection(struct stack_view *view)
{
    const struct stack_line *lines = view->lines.items;
    size_t at = view->is_pinned ? view->selected : 0;
    for (size_t i = 0; view->is_pinned && i < view->lines.count; i++) {
        if (!has_thread(&lines[i], view->selected_tid))
            continue;
        at = i;
        while (at - i < view->selected_offset && at + 1 < view->lines.count &&
               lines[at + 1].heading == i)
            at++;
    }
    view->selected = view->lines.count ? MIN(at, view->lines.count - 1) : 0;
}

static void build_lines(struct stack_view *view)
{
    bool has_idle_heading = false;
    view->lines.count = 0;
    vector_each(group, &view->groups.all) {
        bool is_folded = group->class == GROUP_IDLE && view->groups.all.items->class != GROUP_IDLE;
        if (is_folded && !has_idle_heading)
            vector_push(&view->lines, (struct stack_line){LINE_IDLE, .heading = view->lines.count});
        has_idle_heading |= is_folded;
        if (!is_folded || is_open(view, NULL))
            add_group(view, group);
    }
    restore_selection(view);
}

void stack_view_update(struct stack_view *view, const struct list *list)
{
    stack_groups_build(&view->groups, &list->view, false);
    build_lines(view);
}

void stack_view_free(struct stack_view *view)
{
    stack_groups_free(&view->groups);
    vector_free(&view->lines);
    vector_free(&view->choices);
}

void stack_view_select(struct stack_view *view, size_t line)
{
    if (!view->lines.count)
        return;
    view->selected = MIN(line, view->lines.count - 1);
    const struct stack_line *selected = &view->lines.items[view->selected];
    view->is_pinned = true;
    view->selected_tid = selected->group ? selected->group->threads->tid : 0;
    view->selected_offset = view->selected - selected->heading;
}

const struct grouped_thread *stack_view_thread(const struct stack_view *view)
{
    const struct stack_group *group =
        view->lines.count ? view->lines.items[view->selected].group : NULL;
    return group ? group->threads : NULL;
}

static void fold(struct stack_view *view, enum action action)
{
    struct stack_line line = view->lines.items[view->selected];
    bool opens = action == ACTION_OPEN ? !is_open(view, line.group) : action == ACTION_EXPAND;
    if (line.kind == LINE_MORE_FRAMES && action != ACTION_COLLAPSE) {
        view->shows_all_frames = true;
    } else {
        stack_view_select(view, opens ? view->selected : line.heading);
        set_open(view, line.group, opens);
    }
    build_lines(view);
}

bool stack_view_handle(struct stack_view *view, enum action action)
{
    size_t step = action == ACTION_MOVE_UP || action == ACTION_MOVE_DOWN
                      ? 1
                      : (size_t)MAX(view->rows_shown, 1);
    if (action == ACTION_MOVE_UP || action == ACTION_PAGE_UP) {
        stack_view_select(view, view->selected - MIN(step, view->selected));
    } else if (action == ACTION_MOVE_DOWN || action == ACTION_PAGE_DOWN) {
        stack_view_select(view, view->selected + step);
    } else if (action == ACTION_FIRST_ROW) {
        view->is_pinned = false;
        view->selected = 0;
    } else if (action == ACTION_LAST_ROW) {
        stack_view_select(view, SIZE_MAX);
    } else if (action == ACTION_MOVE_LEFT || action == ACTION_MOVE_RIGHT) {
        int scroll = view->scroll + (action == ACTION_MOVE_LEFT ? -SIDEWAYS_STEP : SIDEWAYS_STEP);
        view->scroll = CLAMP(scroll, 0, MAX_SCROLL);
    } else if (action == ACTION_VIEW_NEXT) {
        view->shows_all_frames = !view->shows_all_frames;
        build_lines(view);
    } else if (action == ACTION_OPEN || action == ACTION_EXPAND || action == ACTION_COLLAPSE) {
        if (view->lines.count)
            fold(view, action);
    } else {
        return false;
    }
    return true;
}

/* Writes the words and two spaces, and empties them. */
static void pen_words(struct pen *pen, enum style style, struct buffer *words)
{
    if (words->length) {
        buffer_add_string(words, "  ");
        pen_text(pen, style, words->bytes);
    }
    buffer_clear(words);
}

static void draw_heading(struct pen *pen, const struct stack_group *group, bool has_place,
                         bool is_brief)
{
    const char *separator = pen->canvas->ascii ? " < " : " ← ";
    struct buffer words = {0};
    const char *state = group->threads->state;
    stack_label_threads(&words, group);
    pen_words(pen,
              group->class == GROUP_ODD    ? STYLE_WARNING
              : group->class == GROUP_IDLE ? STYLE_TEXT
                                           : STYLE_TITLE,
              &words);
    if (has_place && is_brief)
        stack_label_place(&words, group, separator);
    pen_words(pen, STYLE_ACCENT, &words);
    stack_label_activity(&words, group, !is_brief);
    pen_words(pen,
              equals(state, "D")   ? STYLE_WARNING
              : equals(state, "R") ? STYLE_CPU
                                   : STYLE_TEXT,
              &words);
    if (has_place && !is_brief)
        stack_label_place(&words, group, separator);
    pen_words(pen, STYLE_ACCENT, &words);
    stack_label_processes(&words, group);
    if (text_width(pen->canvas, words.bytes) <= pen_room(pen))
        pen_text(pen, STYLE_DIM, words.bytes);
    buffer_free(&words);
}

void draw_stack_heading(struct pen *pen, const struct stack_group *group)
{
    draw_heading(pen, group, true, false);
}

void draw_python_frame(struct pen *pen, const char *frame)
{
    const char *file = strstr(frame, " ("), *slash;
    int name_length = (int)(file ? (size_t)(file - frame) : strlen(frame));
    char *name = xformat("%.*s", name_length, frame), *place = xstrdup(frame + name_length);
    int room = pen_room(pen) + MAX(pen->skip, 0) - text_width(pen->canvas, name);
    while (file && text_width(pen->canvas, place) > room && (slash = strchr(file + 1, '/'))) {
        free(place);
        place = xformat(" (%s%s", pen->canvas->ascii ? "..." : "…", file = slash);
    }
    int end = pen->end;
    pen->end = MIN(MAX(end - text_width(pen->canvas, place), pen->x + SHORTEST_FUNCTION), end);
    pen->bold = true;
    pen_text(pen, STYLE_ACCENT, name);
    pen->bold = false;
    pen->end = end;
    pen_text(pen, STYLE_TEXT, place);
    free(place);
    free(name);
}

static void draw_frame(struct pen *pen, const struct shown_frame *frame)
{
    char *name = xformat("%.*s", frame->length, frame->name);
    if (frame->kind == FRAME_PYTHON)
        draw_python_frame(pen, name);
    else
        pen_text(pen, frame->kind == FRAME_KERNEL ? STYLE_KERNEL : STYLE_TEXT, name);
    if (frame->kind == FRAME_KERNEL)
        pen_text(pen, STYLE_DIM, "  kernel");
    free(name);
}

static void draw_line(const struct stack_view *view, const struct stack_line *line, struct pen pen)
{
    struct buffer words = {0};
    bool is_heading = line->kind == LINE_GROUP || line->kind == LINE_IDLE;
    bool opened = is_open(view, line->group);
    if (line->group && line->group->class == GROUP_IDLE)
        pen.x += 2;
    if (is_heading)
        pen_symbol(&pen, STYLE_ACCENT, opened ? SYMBOL(U'▾', '-') : SYMBOL(U'▸', '+'));
    pen.x += is_heading ? 1 : FRAME_INDENT;
    pen.skip = view->scroll;
    if (!line->group) {
        stack_label_idle(&words, &view->groups);
        pen_words(&pen, STYLE_DIM, &words);
    } else if (line->kind == LINE_GROUP) {
        draw_heading(&pen, line->group, !opened, view->is_brief);
    } else if (line->kind == LINE_FRAME) {
        draw_frame(&pen, &line->frame);
    } else if (line->kind == LINE_MORE_FRAMES) {
        pen_format(&pen, STYLE_DIM, "%d more %s frames", line->frame.length,
                   line->frame.kind == FRAME_KERNEL ? "kernel" : "native");
    } else {
        pen_text(&pen, STYLE_WARNING, line->note);
    }
    buffer_free(&words);
}

void stack_view_draw(const struct surface *surface, struct stack_view *view, struct list *list,
                     struct rect rect, bool shows_selection)
{
    size_t rows = (size_t)MAX(rect.height, 1), count = view->lines.count;
    view->rows_shown = rect.height;
    view->top = MIN(view->top, MIN(view->selected, count - MIN(rows, count)));
    if (view->selected >= view->top + rows)
        view->top = view->selected + 1 - rows;
    for (size_t i = view->top; i < count && rect.height > 0; i++) {
        struct rect row = cut_top(&rect, 1);
        draw_line(view, &view->lines.items[i], pen_in(surface->canvas, row));
        if (shows_selection && i == view->selected)
            canvas_select(surface->canvas, row);
        add_hotspot(surface, (struct hotspot){row, HOT_FRAME, list, .line = i});
    }
}
