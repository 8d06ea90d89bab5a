#include <fcntl.h>
#include <locale.h>

#include "tests/unit/unit.h"
#include "ui/input/keymap.h"
#include "util/file.h"

TEST(no_key_is_bound_twice)
{
    int_vector keys = {0};
    for (const struct binding *binding = bindings; binding->label; binding++) {
        for (size_t i = 0; i < COUNT_OF(binding->keys) && binding->keys[i]; i++) {
            int key = binding->when_away ? -binding->keys[i] : binding->keys[i];
            assert_false(ints_contain(&keys, key));
            vector_push(&keys, key);
        }
    }
    vector_free(&keys);
}

static void add_roff(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_add_string(out, *text == '\\'  ? "\\e"
                               : *text == '-' ? "\\-"
                                              : (char[]){*text, '\0'});
    buffer_add_char(out, '\n');
}

TEST(the_manual_lists_exactly_the_keys)
{
    struct buffer manual = {0}, expected = {0};
    assert_int_equal(file_read_all(AT_FDCWD, "man/hwtop.1", &manual, FILE_SIZE_LIMIT), 0);
    buffer_add_string(&expected, ".SH KEYS\n");
    for (const struct binding *binding = bindings; binding->label; binding++) {
        if (binding->heading)
            buffer_printf(&expected, ".SS %s\n", binding->heading);
        buffer_add_string(&expected, ".TP\n.B ");
        add_roff(&expected, binding->label);
        add_roff(&expected, binding->help);
    }
    buffer_add_string(&expected, ".SS Mouse\n");
    if (!strstr(manual.bytes, expected.bytes)) {
        fd_write_all(2, expected.bytes, expected.length);
        fail_msg("man/hwtop.1 must have the lines above");
    }
    buffer_free(&manual);
    buffer_free(&expected);
}

TEST(overlapping_text_never_leaves_half_a_character)
{
    static const char *const texts[] = {"plain", "漢字漢字", "a漢e\u0301🚀", "\x1b\xff"};
    struct canvas canvas = {0};
    uint64_t seed = 7;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    canvas_reset(&canvas, 9, 1, false);
    for (int round = 0; round < 20000; round++) {
        struct pen pen = pen_in(&canvas, (struct rect){(int)random_below(&seed, 10), 0,
                                                       (int)random_below(&seed, 12), 1});
        pen.skip = (int)random_below(&seed, 3);
        pen_text(&pen, STYLE_TEXT, texts[random_below(&seed, COUNT_OF(texts))]);
        for (int x = 0; x < canvas.width; x++) {
            bool is_wide =
                canvas.cells.items[x].code >= 0x4e00 && canvas.cells.items[x].code != 0xfffd;
            assert_int_equal(is_wide,
                             x + 1 < canvas.width && canvas.cells.items[x + 1].code == RIGHT_HALF);
        }
    }
    canvas_free(&canvas);
}

TEST(colours_fall_back_to_what_the_terminal_has)
{
    struct color orange = {COLOR_RGB, 0xd78700}, grey = {COLOR_INDEXED, 244};
    assert_int_equal(color_for_terminal(orange, 1 << 24), 0xd78700);
    assert_int_equal(color_for_terminal(orange, 256), 172);
    assert_int_equal(color_for_terminal(orange, 8), 3);
    assert_int_equal(color_for_terminal(grey, 256), 244);
    assert_int_equal(color_for_terminal(grey, 8), -1);
    assert_int_equal(color_for_terminal(orange, 0), -1);
}

RUN_TESTS(T(no_key_is_bound_twice), T(the_manual_lists_exactly_the_keys),
          T(overlapping_text_never_leaves_half_a_character),
          T(colours_fall_back_to_what_the_terminal_has))
