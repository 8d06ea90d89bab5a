#include "config/theme.h"

#include <strings.h>

#include "util/parse.h"
#include "util/suggest.h"

static const char *const style_names[STYLE_COUNT] = {
    [STYLE_TEXT] = "text",       [STYLE_DIM] = "dim",           [STYLE_BORDER] = "border",
    [STYLE_TITLE] = "title",     [STYLE_HEADER] = "header",     [STYLE_ACCENT] = "accent",
    [STYLE_BADGE] = "badge",     [STYLE_SELECTED] = "selected", [STYLE_GOOD] = "good",
    [STYLE_WARNING] = "warning", [STYLE_CRITICAL] = "critical", [STYLE_CPU] = "cpu",
    [STYLE_KERNEL] = "kernel",   [STYLE_MEMORY] = "memory",     [STYLE_CACHE] = "cache",
    [STYLE_IN] = "in",           [STYLE_OUT] = "out",
};

static int index_of(const char *word, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(word, names[i]) == 0)
            return (int)i;
    return -1;
}

static bool parse_color(const char *word, struct color *color)
{
    static const char *const names[] = {"black", "red",     "green", "yellow",
                                        "blue",  "magenta", "cyan",  "white"};
    bool bright = strncasecmp(word, "bright-", 7) == 0;
    int64_t index = index_of(word + (bright ? 7 : 0), names, COUNT_OF(names));
    if (index >= 0)
        *color = (struct color){COLOR_INDEXED, (int)index + (bright ? 8 : 0)};
    else if (parse_integer(word, 0, 255, &index))
        *color = (struct color){COLOR_INDEXED, (int)index};
    else if (word[0] == '#' && strlen(word) == 7 && strspn(word + 1, "0123456789abcdefABCDEF") == 6)
        *color = (struct color){COLOR_RGB, (int)strtol(word + 1, NULL, 16)};
    else if (strcasecmp(word, "default") == 0)
        *color = (struct color){0};
    else
        return false;
    return true;
}

static bool parse_look(const char *value, struct look *look, struct buffer *problem)
{
    static const char *const attributes[] = {"bold", "dim", "underline", "reverse"};
    struct color *target = &look->foreground;
    bool expects_color = true;
    char word[32];
    for (const char *start = value; scan_word(&value, word, sizeof word); start = value) {
        int attribute = index_of(word, attributes, COUNT_OF(attributes));
        expects_color = strcasecmp(word, "on") == 0;
        if (expects_color) {
            target = &look->background;
        } else if (attribute >= 0) {
            look->attributes |= 1U << attribute;
        } else if (!parse_color(word, target)) {
            bool is_cut = strlen(word) < (size_t)(value - start) - strspn(start, " \t");
            buffer_printf(problem,
                          "'%s%s' is not a colour (a name, 0 to 255, or #rrggbb) "
                          "or an attribute (bold, dim, underline or reverse)",
                          word, is_cut ? "..." : "");
            return false;
        }
    }
    if (expects_color)
        buffer_printf(problem, "a colour is missing; write it as in 'white' or 'white on blue'");
    return !expects_color;
}

bool theme_set(struct theme *theme, const char *style, const char *value, struct buffer *problem)
{
    int index = index_of(style, style_names, STYLE_COUNT);
    if (index < 0) {
        struct suggestion suggestion = {.typed = style};
        char hint[64];
        array_each(name, style_names)
            suggestion_offer(&suggestion, *name);
        buffer_printf(problem, "unknown style '%s'%s", style,
                      suggestion_hint(&suggestion, hint, sizeof hint));
        return false;
    }
    struct look look = {0};
    if (!parse_look(value, &look, problem))
        return false;
    theme->looks[index] = look;
    return true;
}

/* The usual palette: 16 named colours, a cube of 6 by 6 by 6, and 24 greys. */
static int rgb_of_index(int index)
{
    static const int levels[] = {0, 95, 135, 175, 215, 255};
    if (index >= 232)
        return (8 + (index - 232) * 10) * 0x010101;
    if (index >= 16)
        return levels[(index - 16) / 36] << 16 | levels[(index - 16) / 6 % 6] << 8 |
               levels[(index - 16) % 6];
    int level = index >= 8 ? 255 : 205;
    return index == 8 ? 0x7f7f7f
                      : (index & 1 ? level << 16 : 0) | (index & 2 ? level << 8 : 0) |
                            (index & 4 ? level : 0);
}

static int nearest_of_256(int rgb)
{
    int best = 16, least = INT32_MAX;
    for (int index = 16; index < 256; index++) {
        int distance = 0, other = rgb_of_index(index);
        for (int shift = 0; shift <= 16; shift += 8) {
            int difference = (rgb >> shift & 0xff) - (other >> shift & 0xff);
            distance += difference * difference;
        }
        if (distance < least) {
            least = distance;
            best = index;
        }
    }
    return best;
}

/*
 * Chooses by hue, because choosing by distance would turn every pale colour white. Middle greys
 * become the terminal's default colour.
 */
static int nearest_of_8(int rgb)
{
    int red = rgb >> 16, green = rgb >> 8 & 0xff, blue = rgb & 0xff;
    int high = MAX(red, MAX(green, blue)), low = MIN(red, MIN(green, blue));
    if (high - low < 40)
        return high < 64 ? 0 : low > 200 ? 7 : -1;
    int middle = (high + low) / 2;
    return (red > middle) | (green > middle) << 1 | (blue > middle) << 2;
}

int color_for_terminal(struct color color, int colors)
{
    if (color.kind == COLOR_OF_TERMINAL || colors < 8)
        return -1;
    bool direct = colors >= 1 << 24;
    if (color.kind == COLOR_INDEXED && color.value < (direct ? 8 : colors))
        return color.value;
    int rgb = color.kind == COLOR_RGB ? color.value : rgb_of_index(color.value);
    if (direct)
        return MAX(rgb, 8); /* with direct colour, 0 to 7 still mean the named colours */
    return colors >= 256 ? nearest_of_256(rgb) : nearest_of_8(rgb);
}
