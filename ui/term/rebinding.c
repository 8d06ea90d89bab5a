#include "ui/term/rebinding.h"

#include <strings.h>

#include "util/suggest.h"

#define BLANKS " \t"
#define MOST_KEYS 32 /* of one action */

struct entry {
    struct binding binding;
    const struct ini_line *line; /* NULL for a built-in key */
};

typedef VECTOR(struct entry) entry_vector;

/* The context of the keys that a line sets. */
static enum key_context context_of(enum action action)
{
    for (size_t i = 0; i < default_keymap.count; i++)
        if (binding_is_own(&default_keymap.bindings[i], action))
            return default_keymap.bindings[i].context;
    return CONTEXT_LIST;
}

/* Whether one key cannot serve both contexts. The history and a tab may take a key over. */
static bool contexts_clash(enum key_context a, enum key_context b)
{
    enum key_context first = MIN(a, b), second = MAX(a, b);
    return a == b || (first == CONTEXT_GLOBAL && second == CONTEXT_LIST) ||
           (first == CONTEXT_MENU && second == CONTEXT_CONFIRMATION);
}

static bool is_typed(enum key_context context, int key)
{
    return (context == CONTEXT_PROMPT || context == CONTEXT_SEARCH) && key_is_printable(key);
}

static enum action find_action(const char *typed, struct buffer *problem)
{
    char name[64], hint[96];
    FORMAT(name, "%s", typed);
    for (char *underscore; (underscore = strchr(name, '_'));)
        *underscore = '-';
    struct suggestion suggestion = {.typed = name};
    for (enum action action = FIRST_ACTION; action < ACTION_COUNT; action++) {
        if (equals(action_specs[action].name, name))
            return action;
        suggestion_offer(&suggestion, action_specs[action].name);
    }
    buffer_printf(problem, "unknown action '%s'%s (--list-keys shows the actions)", name,
                  suggestion_hint(&suggestion, hint, sizeof hint));
    return ACTION_NONE;
}

/* Takes away the quotes, or vi's angle brackets, around a key's name. */
static char *unwrap(char *word)
{
    size_t length = strlen(word);
    if (length > 2 && word[0] == '<' && word[length - 1] == '>') {
        word[length - 1] = '\0';
        return word + 1;
    }
    if (length > 1 && strchr("\"'", word[length - 1]))
        word[--length] = '\0';
    return word + (length > 1 && strchr("\"'", word[0]));
}

/* Commas or spaces separate the keys. A comma where a key must be is the comma key. "none" is 0. */
static bool parse_keys(const char *text, int_vector *keys, struct buffer *problem)
{
    bool needs_key = true;
    while (*(text += strspn(text, BLANKS))) {
        char word[64];
        bool is_comma = starts_with(text, "\",\"") || starts_with(text, "','");
        size_t length = is_comma ? 3 : *text == ',' ? 1 : strcspn(text, BLANKS ",");
        const char *name = unwrap(FORMAT(word, "%.*s", (int)MIN(length, sizeof word), text));
        int key = strcasecmp(name, "none") == 0 ? 0 : parse_key(name, problem);
        if (problem->length)
            return false;
        vector_push(keys, key);
        text += length + strspn(text + length, BLANKS);
        needs_key = *text == ',';
        text += needs_key;
    }
    if (needs_key)
        buffer_add_string(problem, "a key is missing; write none for no key, or a name such as "
                                   "Space, Comma, Semicolon or Hash");
    else if (keys->count > MOST_KEYS)
        buffer_printf(problem, "an action can have at most %d keys", MOST_KEYS);
    return !problem->length;
}

static bool check_keys(enum action action, const int_vector *keys, struct buffer *problem)
{
    const struct action_spec *spec = &action_specs[action];
    if (spec->numbers == NUMBERS_DIGITS && keys->count > 10)
        buffer_printf(problem, "%s takes one key for each digit from 0 to 9", spec->name);
    vector_each(key, keys) {
        if (!problem->length && is_typed(context_of(action), *key))
            buffer_printf(problem, "%s cannot be the key of %s, because it is typed as text there",
                          key_name(*key).text, spec->name);
        for (const int *earlier = keys->items; spec->numbers && earlier < key; earlier++)
            if (!problem->length && *key && *earlier == *key)
                buffer_printf(problem, "%s is given twice", key_name(*key).text);
    }
    return !problem->length;
}

static void rebind(entry_vector *entries, const char *name, const char *text,
                   const struct ini_line *line, struct buffer *problem)
{
    enum action action = find_action(name, problem);
    int_vector keys = {0};
    if (action && parse_keys(text, &keys, problem) && check_keys(action, &keys, problem)) {
        enum action_numbers numbers = action_specs[action].numbers;
        for (size_t i = entries->count; i--;)
            if (binding_is_own(&entries->items[i].binding, action))
                vector_remove(entries, i);
        vector_each(key, &keys) {
            int argument = numbers ? (int)(key - keys.items) + (numbers == NUMBERS_TABS) : 0;
            if (*key)
                vector_push(entries,
                            (struct entry){{context_of(action), *key, action, argument}, line});
        }
    }
    vector_free(&keys);
}

/* Adds the keys of an action as a line's value, leaving out `without`. */
static void write_keys(const struct keymap *keymap, enum action action, int without,
                       struct buffer *out)
{
    enum action_numbers numbers = action_specs[action].numbers;
    int place = numbers == NUMBERS_TABS, first_place = place;
    for (size_t i = 0; i < keymap->count; i++) {
        const struct binding *binding = &keymap->bindings[i];
        if (!binding_is_own(binding, action) || binding->key == without)
            continue;
        for (; numbers && place < binding->argument; place++)
            buffer_printf(out, "%snone", place > first_place ? ", " : "");
        buffer_printf(out, "%s%s", place++ > first_place ? ", " : "",
                      key_name_for_file(binding->key).text);
    }
    if (place == first_place)
        buffer_add_string(out, "none");
}

static struct keymap to_keymap(const entry_vector *entries)
{
    struct binding *bindings = xcalloc(entries->count + 1, sizeof *bindings);
    for (size_t i = 0; i < entries->count; i++)
        bindings[i] = entries->items[i].binding;
    return (struct keymap){bindings, entries->count};
}

static void warn_of_conflict(const entry_vector *entries, const struct entry *winner,
                             const struct entry *loser, string_vector *warnings)
{
    struct buffer text = {0};
    const char *lost = action_specs[loser->binding.action].name;
    buffer_printf(&text, "%s:%d: conflict: %s is also the key of %s", winner->line->path,
                  winner->line->number, key_name(winner->binding.key).text, lost);
    if (loser->line)
        buffer_printf(&text, " (%s:%d)", loser->line->path, loser->line->number);
    buffer_printf(&text, ", and goes to %s", action_specs[winner->binding.action].name);
    if (binding_is_own(&loser->binding, loser->binding.action)) {
        struct keymap keymap = to_keymap(entries);
        buffer_printf(&text, "; to settle this, write '%s = ", lost);
        write_keys(&keymap, loser->binding.action, loser->binding.key, &text);
        buffer_add_char(&text, '\'');
        keymap_free(&keymap);
    }
    vector_push(warnings, text.bytes);
}

static bool entries_clash(const struct entry *a, const struct entry *b)
{
    return a->binding.key == b->binding.key &&
           contexts_clash(a->binding.context, b->binding.context);
}

/* This follows the last line, so that two lines can exchange their keys. */
static void settle_conflicts(entry_vector *entries, string_vector *warnings)
{
    for (size_t i = 0; i < entries->count; i++) {
        struct entry *earlier = &entries->items[i], *later = entries->items + entries->count - 1;
        while (later > earlier && !entries_clash(earlier, later))
            later--;
        if (later == earlier)
            continue;
        /* A menu's own keys for moving must stay, or a confirmation could not be answered. */
        bool keeps_earlier = !binding_is_own(&earlier->binding, earlier->binding.action);
        if (keeps_earlier && later->line)
            vector_push(warnings,
                        xformat("%s:%d: conflict: in a dialog, %s is always the key of %s",
                                later->line->path, later->line->number,
                                key_name(later->binding.key).text,
                                action_specs[earlier->binding.action].name));
        else if (later->line && later->binding.action != earlier->binding.action)
            warn_of_conflict(entries, later, earlier, warnings);
        size_t lost = keeps_earlier ? (size_t)(later - entries->items) : i;
        vector_remove(entries, lost);
        i--;
    }
}

/* A new key of an action such as move-down also works in the dialogs, where that key is free. */
static void copy_to_dialogs(entry_vector *entries)
{
    for (size_t i = 0, count = entries->count; i < count; i++) {
        struct entry copy = entries->items[i];
        if (!binding_is_own(&copy.binding, copy.binding.action))
            continue;
        for (size_t d = 0; d < default_keymap.count; d++) {
            const struct binding *shared = &default_keymap.bindings[d];
            if (shared->action != copy.binding.action || binding_is_own(shared, shared->action))
                continue;
            copy.binding.context = shared->context;
            bool is_free = !is_typed(shared->context, copy.binding.key);
            vector_each(entry, entries)
                is_free &=
                    !entries_clash(entry, &copy) && !(shared->context == CONTEXT_SEARCH &&
                                                      entry->binding.context == CONTEXT_PROMPT &&
                                                      entry->binding.key == copy.binding.key);
            if (is_free)
                vector_push(entries, copy);
        }
    }
}

struct keymap keymap_build(const struct rebinding *base, const ini_line_vector *lines,
                           string_vector *warnings)
{
    entry_vector entries = {0};
    struct buffer problem = {0};
    for (size_t i = 0; i < default_keymap.count; i++)
        vector_push(&entries, (struct entry){default_keymap.bindings[i]});
    for (; base->action; base++)
        rebind(&entries, base->action, base->keys, NULL, &problem);
    if (problem.length)
        vector_push(warnings, xformat("a built-in key map: %s", problem.bytes));
    vector_each(line, lines) {
        buffer_clear(&problem);
        rebind(&entries, line->key, line->value, line, &problem);
        if (problem.length)
            vector_push(warnings, xformat("%s:%d: %s", line->path, line->number, problem.bytes));
    }
    settle_conflicts(&entries, warnings);
    copy_to_dialogs(&entries);
    struct keymap keymap = to_keymap(&entries);
    vector_free(&entries);
    buffer_free(&problem);
    return keymap;
}

void keymap_free(struct keymap *keymap)
{
    free((void *)keymap->bindings);
    *keymap = (struct keymap){0};
}

void keymap_write(const struct keymap *keymap, struct buffer *out)
{
    buffer_add_string(out, "[keys]\n");
    for (enum action action = FIRST_ACTION; action < ACTION_COUNT; action++) {
        const struct action_spec *spec = &action_specs[action];
        if (spec->heading)
            buffer_printf(out, "\n## %s\n", spec->heading);
        buffer_printf(out, "# %s\n%s = ", spec->help, spec->name);
        write_keys(keymap, action, 0, out);
        buffer_add_char(out, '\n');
    }
}
