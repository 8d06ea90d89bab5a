#include "ui/widgets/abbreviation.h"

/* Rows beyond the screen count too, so that a text keeps its form while the rows change places. */
#define ROWS_BEYOND 32
#define NARROWEST_ABBREVIATION 6

static void gather(struct nearby_texts *nearby, const struct list *list, const struct field *field)
{
    size_t end = MIN(list->count, list->top + (size_t)list->rows_shown + ROWS_BEYOND);
    nearby->field = field;
    nearby->texts.count = 0;
    for (size_t line = rise(ROWS_BEYOND, list->top); line < end; line++) {
        const struct text *text = view_value(&list->view, line, field).text;
        if (text && !(nearby->texts.count && nearby->texts.items[nearby->texts.count - 1] == text))
            vector_push(&nearby->texts, text);
    }
}

size_t first_difference(struct nearby_texts *nearby, const struct list *list,
                        const struct field *field, const struct text *text)
{
    size_t latest = 0;
    if (nearby->field != field)
        gather(nearby, list, field);
    vector_each(each, &nearby->texts) {
        const char *own = text->bytes, *other = (*each)->bytes;
        if (*own != *other || strncmp(own, other, latest + 1) != 0 || text_equal(text, *each))
            continue;
        while (own[latest] && own[latest] == other[latest])
            latest++;
    }
    return latest;
}

static size_t character_start(const char *text, size_t offset)
{
    while (offset && ((unsigned char)text[offset] & 0xc0) == 0x80)
        offset--;
    return offset;
}

void pen_abbreviated(struct pen *pen, enum style style, const char *text, size_t difference)
{
    size_t room = (size_t)MAX(pen_room(pen), 0), length = strlen(text);
    if (difference + 2 <= room || room < NARROWEST_ABBREVIATION) {
        pen_text(pen, style, text);
        return;
    }
    size_t head = character_start(text, (room - 1) * 2 / 5), tail = room - 1 - head;
    pen_format(pen, style, "%.*s", (int)head, text);
    pen_symbol(pen, style, SYMBOL(U'…', '~'));
    size_t start = length - difference <= tail ? length - tail : difference - tail / 2;
    pen_text(pen, style, text + character_start(text, start));
}
