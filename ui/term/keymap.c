#include "ui/term/keymap.h"

const struct binding *keymap_find(const struct keymap *keymap, enum key_context context, int key)
{
    for (size_t i = 0; i < keymap->count; i++)
        if (keymap->bindings[i].key == key && keymap->bindings[i].context == context)
            return &keymap->bindings[i];
    return NULL;
}

bool binding_is_own(const struct binding *binding, enum action action)
{
    return binding->action == action && binding->context != CONTEXT_PAGER &&
           (binding->context < FIRST_DIALOG_CONTEXT || action >= FIRST_DIALOG_ACTION);
}

int keymap_key(const struct keymap *keymap, enum action action, int argument)
{
    const struct binding *end = keymap->bindings + keymap->count;
    for (const struct binding *binding = keymap->bindings; binding < end; binding++)
        if (binding->action == action && binding->argument == argument &&
            binding_is_own(binding, action))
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
        if (is_new && binding_is_own(binding, action))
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
