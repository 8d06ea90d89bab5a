#include "ui/term/keymap.h"

#include "util/unicode.h"

const struct binding *keymap_find(const struct keymap *keymap, enum key_context context, int key)
{
    for (size_t i = 0; i < keymap->count; i++)
        if (keymap->bindings[i].key == key && keymap->bindings[i].context == context)
            return &keymap->bindings[i];
    return NULL;
}

static const char *special_key_name(int key)
{
    static const struct {
        int key;
        const char *name;
    } names[] = {
        {0, "(no key)"},        {' ', "Space"},          {INPUT_TAB, "Tab"},
        {INPUT_ENTER, "Enter"}, {INPUT_ESCAPE, "Esc"},   {INPUT_BACKSPACE, "Backspace"},
        {INPUT_UP, "Up"},       {INPUT_DOWN, "Down"},    {INPUT_LEFT, "Left"},
        {INPUT_RIGHT, "Right"}, {INPUT_PAGE_UP, "PgUp"}, {INPUT_PAGE_DOWN, "PgDn"},
        {INPUT_HOME, "Home"},   {INPUT_END, "End"},      {INPUT_BACK_TAB, "Shift-Tab"},
    };
    array_each(entry, names)
        if (entry->key == key)
            return entry->name;
    return NULL;
}

struct key_name key_name(int key)
{
    if (key > ' ' && key < INPUT_BACKSPACE)
        return (struct key_name){{(char)key}};

    struct key_name name;
    const char *special = special_key_name(key);
    if (special) {
        FORMAT(name.text, "%s", special);
    } else if (key > INPUT_F0) {
        FORMAT(name.text, "F%d", key - INPUT_F0);
    } else if (key < ' ') {
        FORMAT(name.text, "Ctrl-%c", '@' + key);
    } else {
        struct buffer character = {0};
        utf8_add(&character, (uint32_t)key);
        FORMAT(name.text, "%s", character.bytes);
        buffer_free(&character);
    }
    return name;
}

/* Dialogs reuse some actions of the pages, such as move-up. Those bindings are not listed. */
static bool is_listed_for(const struct binding *binding, enum action action)
{
    return binding->action == action &&
           (binding->context < FIRST_DIALOG_CONTEXT || action >= FIRST_DIALOG_ACTION);
}

int keymap_key(const struct keymap *keymap, enum action action, int argument)
{
    const struct binding *end = keymap->bindings + keymap->count;
    for (const struct binding *binding = keymap->bindings; binding < end; binding++)
        if (binding->action == action && binding->argument == argument &&
            is_listed_for(binding, action))
            return binding->key;
    return 0;
}

struct key_name keymap_name(const struct keymap *keymap, enum action action)
{
    return key_name(keymap_key(keymap, action, 0));
}

struct key_name keymap_name_in(const struct keymap *keymap, enum key_context context,
                               enum action action)
{
    for (size_t i = 0; i < keymap->count; i++)
        if (keymap->bindings[i].action == action && keymap->bindings[i].context == context)
            return key_name(keymap->bindings[i].key);
    return key_name(0);
}

void keymap_list_keys(const struct keymap *keymap, enum action action, struct buffer *out)
{
    int_vector keys = {0};
    for (size_t i = 0; i < keymap->count; i++) {
        const struct binding *binding = &keymap->bindings[i];
        bool is_new = true;
        vector_each(key, &keys)
            is_new &= *key != binding->key;
        if (is_new && is_listed_for(binding, action))
            vector_push(&keys, binding->key);
    }
    if (!keys.count)
        buffer_add_string(out, key_name(0).text);
    for (size_t first = 0, last; first < keys.count; first = last + 1) {
        last = first;
        while (last + 1 < keys.count && keys.items[last] >= '0' && keys.items[last] < '9' &&
               keys.items[last + 1] == keys.items[last] + 1)
            last++;
        /* A comma cannot be the separator before the comma key. */
        const char *separator = first == 0 ? "" : keys.items[first] == ',' ? " or " : ", ";
        buffer_printf(out, "%s%s", separator, key_name(keys.items[first]).text);
        if (last > first)
            buffer_printf(out, "-%s", key_name(keys.items[last]).text);
    }
    vector_free(&keys);
}
