#include "sink/redact/texts.h"

/* The first colon that is not part of C++'s "::", or NULL. */
static char *lone_colon(char *text)
{
    for (char *colon = text; (colon = strchr(colon, ':')); colon += strspn(colon, ":"))
        if (colon[1] != ':')
            return colon;
    return NULL;
}

/*
 * Python's frames are "step (train.py:41)". Those of a perf map have a colon, as in
 * "JS:*step app.js:41" and "py::step:train.py". The name of a C++ function can have " (" too.
 */
static void cut_off_file(char *frame)
{
    char *parenthesis = strstr(frame, " ("), *scope = strstr(frame, "::");
    if (parenthesis && !(scope && scope < parenthesis))
        *parenthesis = '\0';
    if (!lone_colon(frame))
        return;
    frame[strcspn(frame, " ")] = '\0';
    char *colon = lone_colon(frame);
    if (colon && strpbrk(colon, "./"))
        *colon = '\0';
}

void redact_stack(const char *stack, struct buffer *out)
{
    char *copy = xstrdup(stack), *rest = copy;
    for (char *frame; (frame = strsep(&rest, ";"));) {
        cut_off_file(frame);
        buffer_printf(out, "%s%s", frame, rest ? ";" : "");
    }
    free(copy);
}

static bool is_private_path(const char *word)
{
    static const char *const kept[] = {"/proc", "/sys", "/dev", "I/O"};
    array_each(start, kept)
        if (starts_with(word + (*word == '('), *start) && !strstr(word, "/shm/"))
            return false;
    return strchr(word, '/') && word[1];
}

void redact_note(const char *note, struct buffer *out)
{
    char *copy = xstrdup(note), *rest = copy;
    for (char *word; (word = strsep(&rest, " "));) {
        bool is_private = is_private_path(word);
        const char *last = is_private ? word + strlen(word) - 1 : "";
        buffer_printf(out, "%s%s%s", is_private ? "PATH" : word, strchr(":;,", *last) ? last : "",
                      rest ? " " : "");
    }
    free(copy);
}
