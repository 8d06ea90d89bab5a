#include "query/view_reasons.h"

#include "query/card_use.h"

/* A name that has fallen back to an id has a reason that starts with that id. */
static bool has_subject(const struct view *view, const struct field *field, const char *sentence)
{
    vector_each(row, &view->rows) {
        const struct text *name = field_value(view->snapshot, field, *row).text;
        if (name && starts_with(sentence, name->bytes))
            return true;
    }
    return false;
}

static bool has_word(const char *sentence, const struct text *word)
{
    if (!word || !word->length)
        return false;
    for (const char *at = sentence; (at = strstr(at, word->bytes)); at++)
        if ((at == sentence || at[-1] == ' ') && strchr(" :", at[word->length]))
            return true;
    return false;
}

/* In these tables, a column's reason names the first row that lacks the value. */
static bool names_only_hidden_row(const struct view *view, const char *sentence,
                                  const struct relation *relation)
{
    static const char *const names[][2] = {
        {"filesystems", "mount_point"}, {"rdma_ports", "name"}, {"pcie_errors", "bus_id"}};
    const struct field *name = NULL;
    array_each(entry, names)
        if (equals((*entry)[0], relation->spec->name))
            name = relation_find_field(relation, (*entry)[1]);
    const struct table *table = view->snapshot->now[relation->slot];
    if (!name || !table || !sentence)
        return false;
    vector_each(row, &view->rows)
        if (has_word(sentence, field_value(view->snapshot, name, *row).text))
            return false;
    vector_each(row, &table->rows)
        if (has_word(sentence, row_text(*row, name->index)))
            return true;
    return false;
}

const char *view_missing_sentence(const struct view *view, const struct field *field)
{
    if (equals(field->relation->spec->name, CARD_TABLE))
        return card_missing_sentence(view, field);
    const char *sentence = field_missing_sentence(view->snapshot, field);
    if (names_only_hidden_row(view, sentence, field->relation))
        return "hwtop cannot read it for every row";
    bool names_row =
        field->column->kind == KIND_TEXT && field_fell_back(view->snapshot, field) &&
        sentence != table_reason_sentence(view->snapshot->now[field->slot], WHOLE_TABLE);
    return names_row && !has_subject(view, field, sentence) ? NULL : sentence;
}
