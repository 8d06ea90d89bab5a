#include "script.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *open_file(const char *name, const char *mode)
{
    char path[4096];
    const char *folder = getenv("HWTOP_STANDIN");
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "/nonexistent", name);
    return access(path, F_OK) == 0 ? fopen(path, mode) : NULL;
}

static FILE *open_card(int card)
{
    char name[16];
    snprintf(name, sizeof name, "%d", card);
    return open_file(card == LIBRARY ? "library" : name, "r");
}

int script_cards(void)
{
    int count = 0;
    for (FILE *file; (file = open_card(count)); count++)
        fclose(file);
    return count;
}

static void note_call(int card, const char *key)
{
    FILE *calls = open_file("calls", "a");
    if (!calls)
        return;
    fprintf(calls, "%d %s\n", card, key);
    fclose(calls);
}

int script_line(int card, const char *key, struct line *line)
{
    bool found = false;
    size_t length = strlen(key);
    note_call(card, key);
    line->count = 0;
    FILE *file = open_card(card);
    while (file && !found && fgets(line->text, sizeof line->text, file))
        found = strncmp(line->text, key, length) == 0 && line->text[length] == ' ';
    if (file)
        fclose(file);
    if (!found)
        return unsupported;

    char *rest;
    for (char *each = strtok_r(line->text + length, " \n", &rest); each && line->count < MOST_WORDS;
         each = strtok_r(NULL, " \n", &rest))
        line->words[line->count++] = each;
    const char *first = line->count ? line->words[0] : "";
    while (strcmp(first, "hang") == 0)
        pause();
    if (strcmp(first, "crash") == 0)
        raise(SIGSEGV);
    return strcmp(first, "error") == 0 ? (int)word(line, 1) : 0;
}

unsigned long long word(const struct line *line, int at)
{
    return at < line->count ? strtoull(line->words[at], NULL, 10) : 0;
}

/* Text that fills the buffer gets no terminating NUL, as in a careless library. */
int script_text(int card, const char *key, char *out, size_t size)
{
    struct line line;
    char text[sizeof line.text] = "";
    int status = script_line(card, key, &line), length = 0;
    for (int i = 0; i < line.count; i++)
        length += snprintf(text + length, sizeof text - (size_t)length, "%s%s", i ? " " : "",
                           line.words[i]);
    if (!status)
        memcpy(out, text, (size_t)length < size ? (size_t)length + 1 : size);
    return status;
}

int script_unsigned(int card, const char *key, unsigned *out)
{
    struct line line;
    int status = script_line(card, key, &line);
    if (!status)
        *out = (unsigned)word(&line, 0);
    return status;
}

int script_int(int card, const char *key, int *out)
{
    return script_unsigned(card, key, (unsigned *)out);
}

/* Real libraries print to standard output and standard error, so the stand-ins do too. */
__attribute__((constructor)) static void greet(void)
{
    puts("a stand-in library");
    fflush(stdout);
}
