/* The names of keys: as the screen shows them, and as people write them in a file. */
#include <ctype.h>
#include <strings.h>

#include "ui/term/keymap.h"
#include "util/parse.h"
#include "util/unicode.h"

/* A key's first name is the one that is shown. */
static const struct {
    int key;
    const char *name;
} names[] = {
    {' ', "Space"},
    {INPUT_TAB, "Tab"},
    {INPUT_ENTER, "Enter"},
    {INPUT_ENTER, "Return"},
    {INPUT_ENTER, "CR"},
    {INPUT_ESCAPE, "Esc"},
    {INPUT_ESCAPE, "Escape"},
    {INPUT_BACKSPACE, "Backspace"},
    {INPUT_BACKSPACE, "BS"},
    {INPUT_UP, "Up"},
    {INPUT_DOWN, "Down"},
    {INPUT_LEFT, "Left"},
    {INPUT_RIGHT, "Right"},
    {INPUT_PAGE_UP, "PgUp"},
    {INPUT_PAGE_UP, "PageUp"},
    {INPUT_PAGE_UP, "Page-Up"},
    {INPUT_PAGE_DOWN, "PgDn"},
    {INPUT_PAGE_DOWN, "PageDown"},
    {INPUT_PAGE_DOWN, "Page-Down"},
    {INPUT_HOME, "Home"},
    {INPUT_END, "End"},
    {INPUT_INSERT, "Ins"},
    {INPUT_INSERT, "Insert"},
    {INPUT_DELETE, "Del"},
    {INPUT_DELETE, "Delete"},
    {INPUT_BACK_TAB, "Shift-Tab"},
    {INPUT_BACK_TAB, "S-Tab"},
    /* The screen shows these as themselves. In a file, the character has another meaning. */
    {',', "Comma"},
    {';', "Semicolon"},
    {'#', "Hash"},
    {'"', "Quote"},
    {'\'', "Apostrophe"},
};

struct key_name key_name_for_file(int key)
{
    struct key_name name;
    array_each(entry, names) {
        if (entry->key == key) {
            FORMAT(name.text, "%s", entry->name);
            return name;
        }
    }
    if (key > INPUT_F0) {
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

struct key_name key_name(int key)
{
    if (key > ' ' && key < INPUT_BACKSPACE)
        return (struct key_name){{(char)key}};
    return key ? key_name_for_file(key) : (struct key_name){"(no key)"};
}

/* What follows a modifier such as "Ctrl-", "ctrl+" or "C-". NULL if the text has none of them. */
static const char *after_modifier(const char *text, const char *modifier)
{
    size_t length = strncasecmp(text, modifier, strlen(modifier)) == 0 ? strlen(modifier) : 1;
    bool has_it = toupper((unsigned char)text[0]) == modifier[0] &&
                  (text[length] == '-' || text[length] == '+') && text[length + 1];
    return has_it ? text + length + 1 : NULL;
}

static int parse_control_key(const char *text, const char *letter, struct buffer *problem)
{
    int upper = toupper((unsigned char)letter[0]), key = INPUT_CONTROL(upper);
    if (letter[1] || upper < 'A' || upper > '_')
        buffer_printf(problem, "'%s' cannot be used: Ctrl goes only with a letter", text);
    else if (upper == 'C' || upper == 'Z' || upper == '\\')
        buffer_printf(problem, "'%s' cannot be used: the terminal turns it into a signal", text);
    else /* a terminal sends the same byte for each of these pairs */
        return key == '\r' ? INPUT_ENTER : key == '\b' ? INPUT_BACKSPACE : key;
    return 0;
}

int parse_key(const char *text, struct buffer *problem)
{
    const char *end = text, *rest;
    uint32_t character = utf8_next(&end);
    int64_t number;
    if (!*end && character != NOT_UTF8 && !is_unsafe(character))
        return (int)character;
    array_each(entry, names)
        if (strcasecmp(entry->name, text) == 0)
            return entry->key;
    if (toupper((unsigned char)text[0]) == 'F' && parse_integer(text + 1, 1, 12, &number))
        return INPUT_F((int)number);
    if ((rest = text[0] == '^' ? text + 1 : after_modifier(text, "Ctrl")) ||
        (rest = after_modifier(text, "Control")))
        return parse_control_key(text, rest, problem);
    if ((rest = after_modifier(text, "Shift")) && isalpha((unsigned char)rest[0]) && !rest[1])
        return toupper((unsigned char)rest[0]);
    if (rest && strcasecmp(rest, "Tab") == 0)
        return INPUT_BACK_TAB;

    if (after_modifier(text, "Alt") || after_modifier(text, "Meta"))
        buffer_printf(problem, "'%s' cannot be used: hwtop has no keys with Alt", text);
    else
        buffer_printf(problem,
                      "'%s' is not a key; write one character, or a name such as Space, PgUp, F5 "
                      "or Ctrl-X",
                      text);
    return 0;
}
