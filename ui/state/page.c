#include "ui/state/page.h"

#include <assert.h>

#include "ui/state/ui_state.h"

struct page *page_new(struct ui *ui, const struct page_ops *ops, const struct filter *scope,
                      struct key row_key, const char *label)
{
    struct page *page = xcalloc(1, sizeof *page);
    page->ops = ops;
    page->row_key = row_key;
    FORMAT(page->label, "%s", label);
    filter_copy(&page->scope, scope);
    ops->open(ui, page);
    return page;
}

void page_free(struct page *page)
{
    if (page->ops->close)
        page->ops->close(page);
    array_each(list, page->own_lists)
        list_free(list);
    filter_free(&page->scope);
    free(page);
}

struct list *page_add_list(struct ui *ui, struct page *page, const char *title, const char *table,
                           const char *columns)
{
    assert(page->list_count < PAGE_LISTS);
    struct list *list = page->lists[page->list_count] = &page->own_lists[page->list_count];
    page->list_count++;
    list_init(list, ui->schema, title, table, columns);
    return list;
}

void list_add_column(struct list *list, const struct named_column *choice)
{
    if (list->relation)
        vector_push(&list->columns,
                    (struct list_column){relation_field(list->relation, choice->name),
                                         choice->priority, .format = choice->format});
}

struct page *ui_page(const struct ui *ui)
{
    return ui->opened.count ? ui->opened.items[ui->opened.count - 1] : ui->tabs.items[ui->tab];
}

struct page *ui_open_page(struct ui *ui, const struct page_ops *ops, struct key row_key,
                          const char *label)
{
    struct page *page = page_new(ui, ops, &ui_page(ui)->scope, row_key, label);
    vector_push(&ui->opened, page);
    ui->hotspots.count = 0;
    return page;
}

bool page_takes(struct ui *ui, enum action action)
{
    const struct page_ops *ops = ui_page(ui)->ops;
    return !ops->takes || ops->takes(ui, action);
}

void ui_close_page(struct ui *ui)
{
    page_free(ui->opened.items[--ui->opened.count]);
    ui->hotspots.count = 0;
}

void ui_switch_tab(struct ui *ui, size_t tab)
{
    while (ui->opened.count)
        ui_close_page(ui);
    ui->tab = tab;
    ui->hotspots.count = 0;
}

size_t ui_tab_of(const struct ui *ui, const struct page_ops *ops)
{
    for (size_t i = 0; i < ui->tabs.count; i++)
        if (ui->tabs.items[i]->ops == ops)
            return i;
    return 0;
}

void list_refresh(struct ui *ui, struct list *list)
{
    if (list->built_in == ui->generation)
        return;
    const struct page *page = ui_page(ui);
    struct filter scope = {0};
    filter_copy(&scope, &page->scope);
    if (!page->ops->is_one_process)
        filter_set(&scope.within, drilldown_path(ui));
    scope.hide_kernel_threads = !ui->kernel_threads && !scope.same_field;
    list_build(list, ui->shown, &scope);
    list->built_in = ui->generation;
    filter_free(&scope);
}

struct list *ui_list(struct ui *ui)
{
    struct page *page = ui_page(ui);
    list_refresh(ui, page->lists[page->focus]);
    return page->lists[page->focus];
}

void ui_focus_next_list(struct ui *ui)
{
    struct page *page = ui_page(ui);
    page->focus_is_chosen = true;
    for (int tries = 0; tries < page->list_count; tries++) {
        page->focus = (page->focus + 1) % page->list_count;
        if (!ui_list(ui)->optional || ui_list(ui)->count)
            return;
    }
}
