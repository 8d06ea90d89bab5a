/* Shortens a text of a list so that it still differs from the texts around it. */
#pragma once

#include "ui/term/canvas.h"
#include "ui/widgets/list.h"

/* The texts of one column, in the visible rows and a little beyond. */
struct nearby_texts {
    const struct field *field; /* NULL until they have been gathered */
    VECTOR(const struct text *) texts;
};

/*
 * The offset of the first byte that tells `text` from the nearby text that is most like it. Gathers
 * the texts if `nearby` does not have this field's yet.
 */
size_t first_difference(struct nearby_texts *nearby, const struct list *list,
                        const struct field *field, const struct text *text);

/* Writes a text that is too long. If a cut would hide `difference`, it leaves out the middle. */
void pen_abbreviated(struct pen *pen, enum style style, const char *text, size_t difference);
