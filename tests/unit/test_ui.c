#include <fcntl.h>
#include <locale.h>

#include "backends/backend.h"
#include "tests/unit/unit.h"
#include "ui/input/handlers.h"
#include "ui/layout.h"
#include "ui/pages/pages.h"
#include "ui/pages/registry.h"
#include "util/file.h"

#define RELEASED_TABS 10
#define WIDTH 80
#define TAB_LINE 1

/* A screen with no terminal and no samples. */

static void open_extra(struct ui *ui, struct page *page)
{
    page_add_list(ui, page, page->ops->name, page->ops->table, NULL);
}

extern const struct page_ops processes_page, accelerators_page, counters_page;

static const struct page_ops limits_page = {
    .name = "Limits", .table = "limits", .open = open_extra, .draw = stack_lists};
static const struct page_ops threads_page = {
    .name = "Threads", .table = "threads", .open = open_extra, .draw = stack_lists};

/* The linker takes this list in place of the one in ui/pages/registry.c. */
const struct page_ops *const tab_registry[] = {
    &overview_page, &processes_page, &containers_page, &accelerators_page,
    &disks_page,    &network_page,   &counters_page,   &events_page,
    &cpus_page,     &trace_page,     &limits_page,     &threads_page,
    NULL,
};

static struct time_range no_samples(struct timeline *timeline)
{
    return (struct time_range){.empty = true};
}

static struct {
    struct schema *schema;
    struct settings settings;
    struct filter filter;
    struct timeline timeline;
    struct ui_setup setup;
} fixture;

static struct ui *start(const struct keymap *keymap, const char *first_table)
{
    fixture.schema = backends_schema();
    fixture.settings = (struct settings){.interval_ns = SECOND, .switches[SWITCH_ASCII] = true};
    fixture.timeline = (struct timeline){.range = no_samples};
    fixture.setup = (struct ui_setup){.schema = fixture.schema,
                                      .settings = &fixture.settings,
                                      .keymap = keymap,
                                      .timeline = &fixture.timeline,
                                      .first_table = first_table,
                                      .filter = &fixture.filter};
    return ui_new(&fixture.setup);
}

static void stop(struct ui *ui)
{
    ui_free(ui);
    schema_free(fixture.schema);
}

/* Draws the screen and returns one line of it. The next call reuses the memory. */
static const char *draw_line(struct ui *ui, int width, int y)
{
    static char text[256];
    draw_screen(ui, width, 24);
    for (int x = 0; x < width; x++)
        text[x] = (char)ui->canvas.cells.items[y * width + x].code;
    while (width && text[width - 1] == ' ')
        width--;
    text[width] = '\0';
    return text;
}

static const char *draw_footer_line(struct ui *ui)
{
    return draw_line(ui, 160, 23);
}

static void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}

static void press(struct ui *ui, int key)
{
    ui_input(ui, (struct input){key});
}

static void click_on(struct ui *ui, int width, int y, const char *label)
{
    const char *line = draw_line(ui, width, y);
    assert_contains(line, label);
    ui_input(ui, (struct input){INPUT_CLICK, (int)(strstr(line, label) - line), y});
}

/* The keys that the open help lists for an action. */
static const char *keys_in_help(const struct ui *ui, enum action action)
{
    vector_each(item, &ui->dialog.items)
        if (equals(item->detail, action_specs[action].help))
            return item->label;
    return "";
}

/* Actions and keys. */

TEST(no_key_is_bound_twice_in_one_context)
{
    for (size_t i = 0; i < default_keymap.count; i++) {
        const struct binding *binding = &default_keymap.bindings[i];
        assert_ptr_equal(keymap_find(&default_keymap, binding->context, binding->key), binding);
    }
}

TEST(every_action_has_a_name_of_its_own_a_hint_and_help)
{
    for (enum action action = FIRST_ACTION; action < ACTION_COUNT; action++) {
        const struct action_spec *spec = &action_specs[action];
        assert_true(spec->name && *spec->name && spec->hint && *spec->hint && spec->help &&
                    *spec->help);
        assert_int_equal(strspn(spec->name, "abcdefghijklmnopqrstuvwxyz-"), strlen(spec->name));
        for (enum action earlier = FIRST_ACTION; earlier < action; earlier++)
            assert_string_not_equal(action_specs[earlier].name, spec->name);
    }
}

/* CONTEXT_LIST applies on every page, so a key there hides the same key in CONTEXT_GLOBAL. */
static bool can_be_reached(enum action action)
{
    for (size_t i = 0; i < default_keymap.count; i++) {
        const struct binding *binding = &default_keymap.bindings[i];
        bool is_hidden = binding->context == CONTEXT_GLOBAL &&
                         keymap_find(&default_keymap, CONTEXT_LIST, binding->key);
        bool is_in_dialog = binding->context >= FIRST_DIALOG_CONTEXT;
        if (binding->action == action && !is_hidden &&
            is_in_dialog == (action >= FIRST_DIALOG_ACTION))
            return true;
    }
    return false;
}

TEST(every_action_has_a_key_and_a_handler)
{
    for (enum action action = FIRST_ACTION; action < ACTION_COUNT; action++) {
        if (!can_be_reached(action))
            fail_msg("%s has no key", action_specs[action].name);
        if (action < FIRST_DIALOG_ACTION && !handler_of(action))
            fail_msg("%s has no handler", action_specs[action].name);
    }
}

TEST(text_cannot_reach_the_actions_that_have_no_confirmation)
{
    for (size_t i = 0; i < default_keymap.count; i++)
        if (handler_of(default_keymap.bindings[i].action) == act_renice)
            assert_false(key_is_text(default_keymap.bindings[i].key));
}

/* The default keys, with one of them replaced. The next call reuses the memory. */
static struct keymap rebound(enum key_context context, int old_key, int new_key)
{
    static struct binding bindings[512];
    assert_true(default_keymap.count <= COUNT_OF(bindings));
    memcpy(bindings, default_keymap.bindings, default_keymap.count * sizeof *bindings);
    bindings[keymap_find(&default_keymap, context, old_key) - default_keymap.bindings].key =
        new_key;
    return (struct keymap){bindings, default_keymap.count};
}

TEST(a_new_key_changes_the_hint_the_help_and_the_messages)
{
    struct keymap keymap = rebound(CONTEXT_LIST, '/', INPUT_CONTROL('F'));
    struct ui *ui = start(&keymap, NULL);
    assert_contains(draw_footer_line(ui), " Ctrl-F search  \\ filter ");

    press(ui, '?');
    assert_string_equal(keys_in_help(ui, ACTION_SEARCH), "Ctrl-F");
    press(ui, INPUT_ESCAPE);

    ui_input(ui, (struct input){'x', .pasted = true});
    assert_contains(ui->message, "press Ctrl-F and paste again");

    press(ui, '/');
    assert_int_equal(ui->dialog.kind, DIALOG_NONE);
    press(ui, INPUT_CONTROL('F'));
    assert_contains(draw_footer_line(ui), " Search: ");
    press(ui, INPUT_ESCAPE);
    click_on(ui, 160, 23, "Ctrl-F");
    assert_contains(draw_footer_line(ui), " Search: ");
    stop(ui);
}

TEST(a_new_key_changes_the_hint_of_a_prompt)
{
    struct keymap keymap = rebound(CONTEXT_PROMPT, INPUT_ESCAPE, INPUT_CONTROL('G'));
    struct ui *ui = start(&keymap, NULL);
    press(ui, '/');
    assert_contains(draw_footer_line(ui), "F3 next  Enter done  Ctrl-G cancel");
    press(ui, INPUT_CONTROL('G'));
    assert_int_equal(ui->dialog.kind, DIALOG_NONE);
    stop(ui);
}

static void count_yes(void *count, struct menu_item *yes)
{
    ++*(int *)count;
}

TEST(a_letter_that_is_bound_to_move_down_still_cannot_select_yes)
{
    struct keymap keymap = rebound(CONTEXT_MENU, INPUT_DOWN, 'j');
    struct ui *ui = start(&keymap, NULL);
    int yes_count = 0;
    ui->dialog.owner = &yes_count;
    const int keys[] = {'j', INPUT_END};
    array_each(key, keys) {
        confirmation_open(&ui->dialog, "Sure?");
        confirmation_add_answers(&ui->dialog, count_yes);
        press(ui, *key);
        press(ui, INPUT_ENTER);
        assert_int_equal(yes_count, *key == INPUT_END);
    }
    stop(ui);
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
    struct buffer manual = {0}, expected = {0}, keys = {0};
    assert_int_equal(file_read_all(AT_FDCWD, "man/hwtop.1", &manual, FILE_SIZE_LIMIT), 0);
    buffer_add_string(&expected, ".SH KEYS\n");
    for (enum action action = FIRST_ACTION; action < ACTION_COUNT; action++) {
        if (action_specs[action].heading)
            buffer_printf(&expected, ".SS %s\n", action_specs[action].heading);
        buffer_clear(&keys);
        keymap_list_keys(&default_keymap, action, &keys);
        buffer_add_string(&expected, ".TP\n.B ");
        add_roff(&expected, keys.bytes);
        add_roff(&expected, action_specs[action].help);
    }
    buffer_add_string(&expected, ".SS Mouse\n");
    if (!strstr(manual.bytes, expected.bytes)) {
        fd_write_all(2, expected.bytes, expected.length);
        fail_msg("man/hwtop.1 must have the lines above");
    }
    buffer_free(&manual);
    buffer_free(&expected);
    buffer_free(&keys);
}

/* More than ten tabs. */

TEST(twelve_tabs_fit_in_80_columns)
{
    struct ui *ui = start(NULL, NULL);
    assert_string_equal(
        draw_line(ui, WIDTH, TAB_LINE),
        " 1 Overview  2 Pro 3 Ctr 4 GPU 5 Dis 6 Net 7 PMU 8 Eve 9 CPU 0 Tra i Lim R Thr");
    assert_contains(draw_line(ui, 160, TAB_LINE), " 9 CPUs  0 Trace  i Limits  R Threads");
    stop(ui);
}

TEST(the_tab_key_reaches_every_tab_and_each_is_named_at_any_width)
{
    struct ui *ui = start(NULL, NULL);
    for (const struct page_ops *const *ops = tab_registry; *ops; ops++) {
        assert_ptr_equal(ui_page(ui)->ops, *ops);
        for (int width = 16; width <= 160; width++) {
            const char *line = draw_line(ui, width, TAB_LINE), *short_name = (*ops)->short_name;
            assert_contains(line,
                            short_name && !strstr(line, (*ops)->name) ? short_name : (*ops)->name);
        }
        press(ui, INPUT_TAB);
    }
    assert_ptr_equal(ui_page(ui)->ops, &overview_page);
    press(ui, INPUT_BACK_TAB);
    assert_contains(draw_line(ui, WIDTH, TAB_LINE + 1), " Threads 0 ");
    stop(ui);
}

TEST(a_click_reaches_the_eleventh_and_twelfth_tabs)
{
    struct ui *ui = start(NULL, NULL);
    click_on(ui, WIDTH, TAB_LINE, "Lim");
    assert_contains(draw_line(ui, WIDTH, TAB_LINE + 1), " Limits 0 ");
    click_on(ui, WIDTH, TAB_LINE, "Thr");
    assert_contains(draw_line(ui, WIDTH, TAB_LINE + 1), " Threads 0 ");
    press(ui, '1');
    assert_ptr_equal(ui_page(ui)->ops, &overview_page);
    stop(ui);
}

TEST(the_screen_can_start_on_the_twelfth_tab)
{
    struct ui *ui = start(NULL, "threads");
    assert_ptr_equal(ui_page(ui)->ops, &threads_page);
    stop(ui);
}

TEST(the_eleventh_tab_can_have_a_key)
{
    const struct binding bindings[] = {
        {CONTEXT_GLOBAL, '1', ACTION_GO_TO_TAB, 1},
        {CONTEXT_GLOBAL, INPUT_F(11), ACTION_GO_TO_TAB, RELEASED_TABS + 1},
        {CONTEXT_GLOBAL, '?', ACTION_HELP},
    };
    struct keymap keymap = {bindings, COUNT_OF(bindings)};
    struct ui *ui = start(&keymap, NULL);
    assert_contains(draw_line(ui, 160, TAB_LINE), " Trace  F11 Limits  Threads");
    assert_string_equal(draw_footer_line(ui), " ? help");
    press(ui, INPUT_F(11));
    assert_ptr_equal(ui_page(ui)->ops, &limits_page);
    press(ui, '?');
    assert_string_equal(keys_in_help(ui, ACTION_GO_TO_TAB), "1, F11");
    assert_string_equal(keys_in_help(ui, ACTION_QUIT), "(no key)");
    stop(ui);
}

/* The canvas. */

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

RUN_TESTS(T(no_key_is_bound_twice_in_one_context),
          T(every_action_has_a_name_of_its_own_a_hint_and_help),
          T(every_action_has_a_key_and_a_handler),
          T(text_cannot_reach_the_actions_that_have_no_confirmation),
          T(a_new_key_changes_the_hint_the_help_and_the_messages),
          T(a_new_key_changes_the_hint_of_a_prompt),
          T(a_letter_that_is_bound_to_move_down_still_cannot_select_yes),
          T(the_manual_lists_exactly_the_keys), T(twelve_tabs_fit_in_80_columns),
          T(the_tab_key_reaches_every_tab_and_each_is_named_at_any_width),
          T(a_click_reaches_the_eleventh_and_twelfth_tabs),
          T(the_screen_can_start_on_the_twelfth_tab), T(the_eleventh_tab_can_have_a_key),
          T(overlapping_text_never_leaves_half_a_character),
          T(colours_fall_back_to_what_the_terminal_has))
