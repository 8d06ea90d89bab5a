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

const char *view_missing_sentence(const struct view *view, const struct field *field)
{
    if (equals(field->relation->spec->name, CARD_TABLE))
        return card_missing_sentence(view, field);
    const char *sentence = field_missing_sentence(view->snapshot, field);
    bool names_row =
        field->column->kind == KIND_TEXT && field_fell_back(view->snapshot, field) &&
        sentence != table_reason_sentence(view->snapshot->now[field->slot], WHOLE_TABLE);
    return names_row && !has_subject(view, field, sentence) ? NULL : sentence;
}
