/* Stacks now: the page for a process or a container, and the blocked threads on the Trace tab. */
#include "ui/pages/pages.h"
#include "ui/pages/stack_panel.h"

#define MOST_BLOCKED_LINES 4

struct stacks_state {
    struct filter chosen; /* the processes; a process's own key is the page's `row_key` */
    bool with_descendants;
    struct stack_panel panel;
};

static void add_pids(const struct ui *ui, const struct filter *filter, int_vector *pids)
{
    struct view view = {0};
    view_build(&view, ui->shown, &(struct query){schema_relation(ui->schema, "processes"), filter});
    vector_each(pair, &view.rows)
        vector_push(pids, (int)pair->now->key.id);
    vector_sort(pids, compare_ints);
    view_free(&view);
}

/* Finds the page's processes in the sample shown. False if there is none. */
static bool refresh(struct ui *ui, struct page *page)
{
    struct stacks_state *stacks = page->state;
    struct list *list = page->lists[0];
    int_vector *pids = &page->scope.pids;
    if (page->drawn_in != ui->generation) {
        page->drawn_in = ui->generation;
        list_changed(list);
        pids->count = 0;
        if (!page->row_key.id || find_process(ui, page->row_key).now)
            add_pids(ui, &stacks->chosen, pids);
        if (pids->count && stacks->with_descendants)
            add_pids(ui, &(struct filter){.ancestor = (int)page->row_key.id}, pids);
        if (!pids->count)
            vector_push(pids, -1); /* an empty list would keep every row */
    }
    stack_panel_refresh(ui, &stacks->panel);
    return !ints_contain(pids, -1);
}

static void draw_stacks(struct ui *ui, struct page *page, struct rect rect)
{
    struct stacks_state *stacks = page->state;
    const char *absence = NULL;
    char note[96];
    if (refresh(ui, page))
        request_stacks(ui, &page->scope.pids);
    else
        absence = shows_history(ui)  ? "The processes are not in this sample."
                  : page->row_key.id ? "The process has ended."
                                     : "No process is running there.";
    struct pen border = stack_panel_draw(ui, &stacks->panel, rect, absence);
    if (page->row_key.id)
        panel_note(&border, STYLE_DIM,
                   FORMAT(note, "%s: %s its descendants", ui_key_name(ui, ACTION_VIEW_TREE).text,
                          stacks->with_descendants ? "without" : "with"));
}

static bool handle_action(struct ui *ui, struct page *page, enum action action)
{
    struct stacks_state *stacks = page->state;
    refresh(ui, page);
    if (action != ACTION_VIEW_TREE || !page->row_key.id)
        return stack_panel_handle(ui, &stacks->panel, action) || action == ACTION_STACKS;
    stacks->with_descendants = !stacks->with_descendants;
    ui_changed(ui);
    return true;
}

static void click_line(struct ui *ui, struct page *page, size_t line)
{
    refresh(ui, page);
    stack_panel_click(&((struct stacks_state *)page->state)->panel, line);
}

static void open_page(struct ui *ui, struct page *page)
{
    struct stacks_state *stacks = page->state = xcalloc(1, sizeof *stacks);
    vector_swap(&stacks->chosen, &page->scope);
    stacks->panel.list = page_add_list(ui, page, "Stacks", STACK_TABLE, NULL);
}

static void close_page(struct page *page)
{
    struct stacks_state *stacks = page->state;
    filter_free(&stacks->chosen);
    stack_view_free(&stacks->panel.view);
    free(stacks);
}

const struct page_ops stacks_page = {
    .name = "Stacks",
    .table = STACK_TABLE,
    .open = open_page,
    .draw = draw_stacks,
    .handle = handle_action,
    .click = click_line,
    .close = close_page,
    .has_own_order = true,
};

void open_stacks(struct ui *ui, const struct filter *chosen, struct key process, const char *name)
{
    char label[PAGE_LABEL_SIZE];
    struct page *page =
        ui_open_page(ui, &stacks_page, process, FORMAT(label, "Stacks of %s", name));
    filter_copy(&((struct stacks_state *)page->state)->chosen, chosen);
    refresh(ui, page);
}

static void draw_blocked_groups(struct ui *ui, const struct stack_groups *groups, struct rect *rect)
{
    char note[96];
    int lines = 0, most_lines = MIN(MOST_BLOCKED_LINES, (rect->height - 14) / 3);
    size_t left = groups->threads.count;
    vector_each(group, &groups->all)
        lines += group->class != GROUP_IDLE && lines < most_lines;
    if (!lines)
        return;
    struct panel panel = draw_panel(&ui->canvas, cut_top(rect, lines + 2), "Still blocked", false);
    for (int i = 0; i < lines; i++) {
        struct pen pen = pen_in(&ui->canvas, cut_top(&panel.inside, 1));
        draw_stack_heading(&pen, &groups->all.items[i]);
        left -= groups->all.items[i].count;
    }
    panel_note(&panel.top, STYLE_DIM, "a trace counts a wait only when it ends");
    panel_note(&panel.bottom, STYLE_DIM,
               FORMAT(note, "%s: stacks", ui_key_name(ui, ACTION_STACKS).text));
    if (left)
        panel_note(&panel.bottom, STYLE_DIM, FORMAT(note, "and %zu more", left));
}

void draw_still_blocked(struct ui *ui, const struct filter *traced, struct rect *rect)
{
    struct filter filter = {0};
    struct stack_groups groups = {0};
    struct view view = {0};
    int_vector pids = {0};
    filter_copy(&filter, traced);
    filter_set(&filter.within, drilldown_path(ui));
    if (filter_has_scope(&filter)) {
        add_pids(ui, &filter, &pids);
        request_stacks(ui, &pids);
        view_build(&view, ui->shown,
                   &(struct query){schema_relation(ui->schema, STACK_TABLE), &filter});
        stack_groups_build(&groups, &view, true);
        draw_blocked_groups(ui, &groups, rect);
    }
    stack_groups_free(&groups);
    view_free(&view);
    vector_free(&pids);
    filter_free(&filter);
}
