#include "util/shared_string.h"

struct text *text_new(const char *bytes, size_t length)
{
    struct text *text = xresize(NULL, 1, sizeof *text + length + 1);
    atomic_init(&text->references, 1);
    text->length = (uint32_t)length;
    if (length)
        memcpy(text->bytes, bytes, length);
    text->bytes[length] = '\0';
    return text;
}

struct text *text_from(const char *string)
{
    return text_new(string, strlen(string));
}

struct text *text_ref(struct text *text)
{
    if (text)
        atomic_fetch_add_explicit(&text->references, 1, memory_order_relaxed);
    return text;
}

void text_unref(struct text *text)
{
    if (text && atomic_fetch_sub_explicit(&text->references, 1, memory_order_acq_rel) == 1)
        free(text);
}

bool text_is(const struct text *text, const char *bytes, size_t length)
{
    return text && text->length == length && memcmp(text->bytes, bytes, length) == 0;
}

bool text_equal(const struct text *a, const struct text *b)
{
    return a == b || (b && text_is(a, b->bytes, b->length));
}

void text_assign(struct text **slot, const char *string)
{
    if (string && text_is(*slot, string, strlen(string)))
        return;
    struct text *earlier = *slot;
    *slot = string ? text_from(string) : NULL;
    text_unref(earlier);
}
