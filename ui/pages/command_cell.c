/*
 * A command that does not fit loses, in this order: the program's folder, what stands between an
 * interpreter and its script, the script's folder, and the arguments that similar commands have
 * too.
 */
#include "ui/pages/command_cell.h"

#define ROOM_FOR_RUNNER 36 /* in a narrower column, the script comes first */
#define ROOM_FOR_DIFFERENCE 8
#define DIFFERENCE_SHOWN 4
#define LONGEST_WORD 255

/* A part of the command. */
struct span {
    const char *start, *end;
};

static int length_of(struct span span)
{
    return (int)MIN(span.end - span.start, LONGEST_WORD);
}

static struct span word_at(const char *start)
{
    start += strspn(start, " ");
    return (struct span){start, start + strcspn(start, " ")};
}

static struct span without_folder(struct span word)
{
    const char *slash = memrchr(word.start, '/', (size_t)(word.end - word.start));
    return (struct span){slash && slash + 1 < word.end ? slash + 1 : word.start, word.end};
}

static bool span_ends_with(struct span span, const char *end, size_t length)
{
    return (size_t)(span.end - span.start) >= length && memcmp(span.end - length, end, length) == 0;
}

static bool is_launcher(const char *title)
{
    return equals(title, "torchrun") || equals(title, "deepspeed") ||
           equals(title, "accelerate launch");
}

/* The script or module that an interpreter or a launcher runs. `start` is NULL if there is none. */
static struct span find_script(const struct command_cell *cell, struct span program)
{
    if (!cell->title)
        return (struct span){0};
    const char *wanted = is_launcher(cell->title) ? ".py" : cell->title;
    size_t length = strcspn(wanted, " ");
    bool is_interpreter = length && (!equals(cell->title, cell->name) ||
                                     starts_with(without_folder(program).start, "python"));
    if (!is_interpreter || span_ends_with(program, wanted, length))
        return (struct span){0};
    for (struct span word = word_at(program.end); *word.start; word = word_at(word.end))
        if (*word.start != '-' && span_ends_with(word, wanted, length))
            return word;
    return (struct span){0};
}

static void pen_span(struct pen *pen, enum style style, struct span span)
{
    pen_format(pen, style, "%.*s", (int)MIN(span.end - span.start, 1023), span.start);
}

/* The folder is dim, and the name is bold. */
static void pen_path(struct pen *pen, struct span path, const char *name)
{
    pen_span(pen, STYLE_DIM, (struct span){path.start, name});
    pen->bold = true;
    pen_span(pen, STYLE_TEXT, (struct span){name, path.end});
    pen->bold = false;
}

static void pen_omission(struct pen *pen)
{
    pen_text(pen, STYLE_DIM, pen->canvas->ascii ? " ~" : " …");
}

static bool fits(const struct pen *pen, const char *text, int other_width)
{
    int room = pen_room(pen) - other_width;
    return room >= 0 && (int)strnlen(text, 4 * (size_t)room + 1) <= 4 * room &&
           text_width(pen->canvas, text) <= room;
}

static const char *word_start(const char *first, const char *at)
{
    while (at > first && at[-1] != ' ')
        at--;
    return at;
}

/* The start of the difference's option, or else of its word or its file's name; or NULL. */
static const char *start_of_difference(const char *arguments, const char *difference,
                                       const char *earliest)
{
    const char *word = word_start(arguments, difference);
    const char *option = word > arguments ? word_start(arguments, word - 1) : word;
    const char *slash = memrchr(word, '/', (size_t)(difference - word));
    if (*option == '-' && *word != '-' && option >= earliest)
        return option;
    return word >= earliest ? word : slash && slash >= earliest ? slash : NULL;
}

/* If the difference would be out of sight, the arguments before it are left out. */
static void pen_arguments(struct pen *pen, const char *arguments, const char *difference)
{
    const char *end = difference + MIN(strcspn(difference, " "), DIFFERENCE_SHOWN) + 1;
    ptrdiff_t room = pen_room(pen);
    const char *start = NULL;
    if (!fits(pen, arguments, 0) && end - arguments > room && room >= ROOM_FOR_DIFFERENCE)
        start = start_of_difference(arguments, difference, end - (room - 3));
    if (start) {
        pen_omission(pen);
        pen->x += *start != '/' || start[-1] == ' ';
    }
    pen_text(pen, STYLE_TEXT, start ? start : arguments);
}

/* A process that has named itself may have a title that its command lacks. */
static void pen_absent_title(struct pen *pen, const struct command_cell *cell, struct span program)
{
    char word[128];
    const char *title = cell->title;
    if (!title || starts_with(title, "python") ||
        (equals(title, cell->name) && !starts_with(without_folder(program).start, "python")))
        return;
    if (!strstr(cell->command, FORMAT(word, "%.*s", (int)strcspn(title, " "), title)))
        pen_format(pen, STYLE_ACCENT, "%s ", title);
}

static void draw_script(struct pen *pen, const struct command_cell *cell, struct span program,
                        struct span script)
{
    struct span name = without_folder(script), runner = without_folder(program);
    if (pen->skip || fits(pen, runner.start, 0)) {
        const char *start = pen->skip || fits(pen, program.start, 0) ? program.start : runner.start;
        pen_span(pen, STYLE_DIM, (struct span){start, script.start});
        pen_path(pen, script, name.start);
        pen_text(pen, STYLE_TEXT, script.end);
        return;
    }
    if (is_launcher(cell->title))
        runner = word_at(cell->title);
    if (pen_room(pen) >= ROOM_FOR_RUNNER || fits(pen, name.start, length_of(runner) + 3)) {
        pen_span(pen, STYLE_DIM, runner);
        if (word_at(program.end).start != script.start)
            pen_omission(pen);
        pen->x++;
    }
    /* Scripts with the same name can differ only in their folders. */
    const char *difference = cell->command + cell->difference;
    bool folder_differs = difference >= script.start && difference < name.start &&
                          script.end - script.start <= pen_room(pen);
    pen_path(pen, folder_differs || fits(pen, script.start, 0) ? script : name, name.start);
    pen_arguments(pen, script.end, MAX(difference, script.end));
}

void draw_command(struct pen *pen, const struct command_cell *cell)
{
    struct span program = {cell->command, cell->command + strcspn(cell->command, " ")};
    struct span script = find_script(cell, program);
    if (script.start) {
        draw_script(pen, cell, program, script);
        return;
    }
    pen_absent_title(pen, cell, program);
    bool is_path = *program.start == '/' || *program.start == '.';
    struct span name = is_path ? without_folder(program) : program;
    pen_path(pen, pen->skip || fits(pen, cell->command, 0) ? program : name, name.start);
    pen_arguments(pen, program.end, MAX(cell->command + cell->difference, program.end));
}
