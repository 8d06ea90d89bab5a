#include "config/ini_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <strings.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/parse.h"
#include "util/unicode.h"

#define NAME_SIZE 64
#define MOST_WARNINGS 20

static void decode_utf16(const struct buffer *raw, struct buffer *text)
{
    const uint8_t *bytes = (const uint8_t *)raw->bytes;
    size_t high = bytes[0] == 0xff;
    for (size_t at = 2; at + 1 < raw->length; at += 2) {
        uint32_t unit = (uint32_t)bytes[at + high] << 8 | bytes[at + !high];
        utf8_add(text, unit >= 0xd800 && unit <= 0xdfff ? REPLACEMENT_CHARACTER : unit);
    }
}

static void normalize_whitespace(struct buffer *text)
{
    size_t kept = 0;
    for (size_t at = starts_with(text->bytes, "\xef\xbb\xbf") ? 3 : 0; at < text->length; at++) {
        char c = text->bytes[at];
        if (c == '\r' && text->bytes[at + 1] != '\n')
            text->bytes[kept++] = '\n';
        else if (c == '\xa0' && kept && text->bytes[kept - 1] == '\xc2') /* a no-break space */
            text->bytes[kept - 1] = ' ';
        else if (c != '\r' && c != '\0')
            text->bytes[kept++] = c;
    }
    buffer_set_length(text, kept);
}

void normalize_text(struct buffer *text)
{
    if (starts_with(text->bytes, "\xff\xfe") || starts_with(text->bytes, "\xfe\xff")) {
        struct buffer raw = *text;
        *text = (struct buffer){0};
        buffer_clear(text);
        decode_utf16(&raw, text);
        buffer_free(&raw);
    }
    normalize_whitespace(text);
}

int ini_load(const char *path, struct buffer *text)
{
    struct stat status;
    buffer_clear(text);
    if (stat(path, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : S_ISCHR(status.st_mode) ? 0 : -EINVAL;

    int result = file_read_all(AT_FDCWD, path, text, INI_SIZE_LIMIT);
    normalize_text(text);
    return result;
}

void ini_explain_error(const char *what, const char *path, int result, struct buffer *problem)
{
    buffer_printf(problem, "%s %s: %s", what, path,
                  result == -EFBIG    ? "the file is larger than 256 KiB"
                  : result == -EINVAL ? "it is not a regular file"
                                      : strerror(-result));
}

static char *normalize_name(char out[NAME_SIZE], const char *name)
{
    format_into(out, NAME_SIZE, "%s", name);
    drop_partial_character(out); /* inih cuts a long section name at a byte count */
    char *start = trim(out);
    for (char *c = start; *c; c++)
        *c = (char)(*c == '-' || *c == ' ' ? '_' : tolower((unsigned char)*c));
    return start;
}

static char *strip_value(char *value)
{
    char *comment = strstr(value, " # ");
    if (comment)
        *comment = '\0';
    value = trim(value);
    size_t length = strlen(value);
    if (length < 2 || !strchr("\"'", value[0]) || value[length - 1] != value[0])
        return value;
    value[length - 1] = '\0';
    return trim(value + 1);
}

struct parse {
    const char *rest, *name;
    int line;
    bool expects_entry; /* the last line given to inih was not blank, a comment or a section */
    ini_entry_fn *entry;
    void *context;
    string_vector *warnings;
};

static void warn(const struct parse *parse, const char *problem)
{
    if (parse->warnings && parse->warnings->count < MOST_WARNINGS)
        vector_push(parse->warnings, xformat("%s:%d: %s", parse->name, parse->line, problem));
}

/*
 * Gives inih one line. inih reports only the first bad line, and treats an indented line as a
 * continuation. So this function removes indents, and warns about each line that gave no entry.
 */
static char *read_line(char *out, int size, void *context)
{
    struct parse *parse = context;
    if (parse->expects_entry)
        warn(parse, "expected 'key = value' or '[section]'");
    parse->expects_entry = false;
    if (!*parse->rest)
        return NULL;

    const char *line = parse->rest + strspn(parse->rest, " \t");
    size_t length = strcspn(line, "\n");
    parse->rest = line + length + (line[length] == '\n');
    parse->line++;
    if (*line == '#' || *line == ';') {
        length = 0;
    } else if (length + 3 > (size_t)size) {
        char problem[64];
        warn(parse, FORMAT(problem, "the line is longer than %d bytes", size - 3));
        length = 0;
    }
    parse->expects_entry = length && !(*line == '[' && memchr(line, ']', length));
    return format_into(out, (size_t)size, "%.*s\n", (int)length, line);
}

static int apply_entry(void *context, const char *section, const char *key, const char *value)
{
    struct parse *parse = context;
    struct buffer problem = {0};
    char section_name[NAME_SIZE], key_name[NAME_SIZE], *copy = xstrdup(value ? value : "");
    parse->expects_entry = false;
    if (!parse->entry(parse->context, normalize_name(section_name, section),
                      normalize_name(key_name, key), strip_value(copy), &problem))
        warn(parse, problem.bytes);
    buffer_free(&problem);
    free(copy);
    return 1;
}

void ini_visit(const char *text, const char *name, ini_entry_fn *entry, void *context,
               string_vector *warnings)
{
    struct parse parse = {text, name, .entry = entry, .context = context, .warnings = warnings};
    ini_parse_stream(read_line, &parse, apply_entry, &parse);
}

struct collection {
    struct parse parse;
    const char *section;
    ini_line_vector *lines;
};

static bool collect_entry(void *context, const char *section, const char *key, const char *value,
                          struct buffer *problem)
{
    struct collection *collection = context;
    if (equals(section, collection->section))
        vector_push(collection->lines,
                    (struct ini_line){xstrdup(collection->parse.name), collection->parse.line,
                                      xstrdup(key), xstrdup(value)});
    return true;
}

void ini_collect(const char *text, const char *path, const char *section, ini_line_vector *lines)
{
    struct collection collection = {
        {text, path, .entry = collect_entry, .context = &collection}, section, lines};
    ini_parse_stream(read_line, &collection.parse, apply_entry, &collection.parse);
}

void ini_line_free(struct ini_line *line)
{
    free(line->path);
    free(line->key);
    free(line->value);
    *line = (struct ini_line){0};
}

void ini_lines_free(ini_line_vector *lines)
{
    vector_each(line, lines)
        ini_line_free(line);
    vector_free(lines);
}

struct search {
    struct parse parse;
    const char *section, *key;
    /* Line numbers: the last line with the key, and the last with any key of its section. */
    int key_line, section_end;
};

static bool record_position(void *context, const char *section, const char *key, const char *value,
                            struct buffer *problem)
{
    struct search *search = context;
    if (equals(section, search->section)) {
        search->section_end = search->parse.line;
        if (equals(key, search->key))
            search->key_line = search->parse.line;
    }
    return true;
}

void ini_set(struct buffer *text, const char *section, const char *key, const char *value)
{
    if (text->length && text->bytes[text->length - 1] != '\n')
        buffer_add_char(text, '\n');
    struct search search = {
        {text->bytes, .entry = record_position, .context = &search}, section, key};
    ini_parse_stream(read_line, &search.parse, apply_entry, &search.parse);
    if (!search.section_end) {
        buffer_printf(text, "%s[%s]\n%s = %s\n", text->length ? "\n" : "", section, key, value);
        return;
    }
    struct buffer edited = {0};
    int number = 1, target = search.key_line ? search.key_line : search.section_end;
    for (const char *line = text->bytes; line; line = next_line(line), number++) {
        if (number != search.key_line)
            buffer_add(&edited, line, strcspn(line, "\n") + 1);
        if (number == target)
            buffer_printf(&edited, "%s = %s\n", key, value);
    }
    buffer_free(text);
    *text = edited;
}

bool parse_switch(const char *value, bool *on, struct buffer *problem)
{
    if (parse_yes_or_no(value, on))
        return true;
    buffer_printf(problem, "'%s' is not yes or no", value);
    return false;
}
