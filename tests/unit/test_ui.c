#include <fcntl.h>
#include <locale.h>

#include "backends/backend.h"
#include "tests/unit/unit.h"
#include "ui/input/handlers.h"
#include "ui/layout.h"
#include "ui/pages/pages.h"
#include "ui/pages/registry.h"
#include "ui/term/rebinding.h"
#include "ui/widgets/stack_view.h"
#include "util/file.h"

#define RELEASED_TABS 10
#define WIDTH 80
#define TAB_LINE 1

/* A screen with no terminal and no samples. */

static void open_extra(struct ui *ui, struct page *page)
{
    page_add_list(ui, page, page->ops->name, page->ops->table, NULL);
}

extern const struct page_ops processes_page, counters_page;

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

static const char *const keymap_names[] = {"default", "htop", "vi"};

/* Builds a map from a file's text. `warnings` gets a line for each. */
static struct keymap build(const char *base, const char *text, struct buffer *warnings)
{
    ini_line_vector lines = {0};
    string_vector all = {0};
    ini_collect(text, "f", strstr(text, "[keys]") ? "keys" : "", &lines);
    struct keymap keymap = keymap_build(named_keymap(base), &lines, &all);
    buffer_clear(warnings);
    vector_each(warning, &all)
        buffer_printf(warnings, "%s\n", *warning);
    strings_free(&all);
    ini_lines_free(&lines);
    return keymap;
}

static enum action action_of(const struct keymap *keymap, enum key_context context, int key)
{
    const struct binding *binding = keymap_find(keymap, context, key);
    return binding ? binding->action : ACTION_NONE;
}

TEST(every_action_has_a_handler_and_a_key_in_each_map)
{
    static const char *const unbound[] = {" search-previous search-pid ",
                                          " search-previous go-to-tab sort-previous sort-next ",
                                          " search-pid "};
    struct buffer warnings = {0};
    for (size_t map = 0; map < COUNT_OF(keymap_names); map++) {
        struct keymap keymap = build(keymap_names[map], "", &warnings);
        assert_string_equal(warnings.bytes, "");
        for (enum action action = FIRST_ACTION; action < ACTION_COUNT; action++) {
            char name[64];
            bool has_key = keymap_key(&keymap, action, action == ACTION_GO_TO_TAB);
            if (has_key == !!strstr(unbound[map], FORMAT(name, " %s ", action_specs[action].name)))
                fail_msg("%s has %s key in %s", name, has_key ? "a" : "no", keymap_names[map]);
            if (action < FIRST_DIALOG_ACTION && !handler_of(action))
                fail_msg("%s has no handler", name);
        }
        keymap_free(&keymap);
    }
    buffer_free(&warnings);
}

TEST(the_default_map_has_no_conflict)
{
    struct buffer warnings = {0};
    struct keymap keymap = build("default", "", &warnings);
    for (size_t i = 0; i < default_keymap.count; i++) {
        const struct binding *binding = &default_keymap.bindings[i];
        assert_int_equal(action_of(&keymap, binding->context, binding->key), binding->action);
    }
    keymap_free(&keymap);
    buffer_free(&warnings);
}

TEST(a_written_map_reads_back_the_same_on_any_base)
{
    struct buffer warnings = {0}, first = {0}, second = {0};
    array_each(name, keymap_names) {
        struct keymap keymap =
            build(*name, "redraw = Semicolon Quote Apostrophe \xc3\xa4\n", &warnings);
        buffer_clear(&first);
        keymap_write(&keymap, &first);
        assert_contains(first.bytes, "\nredraw = Semicolon, Quote, Apostrophe, \xc3\xa4\n");
        array_each(base, keymap_names) {
            struct keymap again = build(*base, first.bytes, &warnings);
            buffer_clear(&second);
            keymap_write(&again, &second);
            assert_string_equal(warnings.bytes, "");
            assert_string_equal(second.bytes, first.bytes);
            keymap_free(&again);
        }
        keymap_free(&keymap);
    }
    buffer_free(&warnings);
    buffer_free(&first);
    buffer_free(&second);
}

TEST(keys_are_read_as_people_write_them)
{
    static const struct {
        const char *text, *keys;
    } cases[] = {
        {"ctrl+x", "Ctrl-X"},
        {"C-x ^Y <c-w>", "Ctrl-X, Ctrl-Y, Ctrl-W"},
        {"shift-b,f11", "B, F11"},
        {"\"B\", 'f12'", "B, F12"},
        {"B , Q ; why", "B, Q"},
        {"B, ,", "B or ,"},
        {"\",\" B", ",, B"},
        {"#", "#"},
        {"pageup SPACE", "PgUp, Space"},
        {"Ctrl-M", "Enter"},
        {"None", "(no key)"},
        {"=", "="},
    };
    struct buffer warnings = {0}, keys = {0};
    array_each(test, cases) {
        char line[64];
        struct keymap keymap =
            build("default", FORMAT(line, "Next_Panel = %s\n", test->text), &warnings);
        buffer_clear(&keys);
        keymap_list_keys(&keymap, ACTION_NEXT_PANEL, &keys);
        assert_string_equal(keys.bytes, test->keys);
        keymap_free(&keymap);
    }
    buffer_free(&warnings);
    buffer_free(&keys);
}

TEST(a_mistake_gets_its_line_and_its_cause)
{
    static const char *const cases[][2] = {
        {"\nqiut = Q", "f:2: unknown action 'qiut'; did you mean 'quit'?"},
        {"quit = Hyper-Q", "f:1: 'Hyper-Q' is not a key"},
        {"quit = Alt-q", "no keys with Alt"},
        {"quit = Ctrl-C", "the terminal turns it into a signal"},
        {"quit = Ctrl-F5", "Ctrl goes only with a letter"},
        {"quit = F13", "is not a key"},
        {"quit = ;", "a key is missing"},
        {"quit = Q, ;", "a key is missing"},
        {"accept = x", "x cannot be the key of accept, because it is typed as text"},
        {"go-to-tab = 1 2 1", "1 is given twice"},
        {"choose = Down", "f:1: conflict: in a dialog, Down is always the key of move-down"},
        {"quit = k",
         "f:1: conflict: k is also the key of signal, and goes to quit; to settle this, "
         "write 'signal = F9'"},
        {"quit = B\n\nhelp = B",
         "f:3: conflict: B is also the key of quit (f:1), and goes to help"},
        {"redraw = 2", "write 'go-to-tab = 1, none, 3, 4"},
    };
    struct buffer warnings = {0};
    array_each(test, cases) {
        struct keymap keymap = build("default", (*test)[0], &warnings);
        assert_contains(warnings.bytes, (*test)[1]);
        assert_ptr_equal(strchr(warnings.bytes, '\n'), warnings.bytes + warnings.length - 1);
        assert_int_equal(action_of(&keymap, CONTEXT_MENU, INPUT_DOWN), ACTION_MOVE_DOWN);
        keymap_free(&keymap);
    }
    buffer_free(&warnings);
}

TEST(two_lines_can_exchange_keys_and_dialogs_follow)
{
    struct buffer warnings = {0};
    struct keymap keymap =
        build("default", "move-down = j Ctrl-N\njob = Down\npause = y\ntag = Space\n", &warnings);
    assert_string_equal(warnings.bytes, "");
    assert_int_equal(action_of(&keymap, CONTEXT_GLOBAL, INPUT_DOWN), ACTION_JOB);
    assert_int_equal(action_of(&keymap, CONTEXT_MENU, 'j'), ACTION_MOVE_DOWN);
    assert_int_equal(action_of(&keymap, CONTEXT_MENU, INPUT_DOWN), ACTION_MOVE_DOWN);
    assert_int_equal(action_of(&keymap, CONTEXT_PROMPT, 'j'), ACTION_NONE);
    assert_int_equal(action_of(&keymap, CONTEXT_PROMPT, INPUT_CONTROL('N')), ACTION_MOVE_DOWN);
    keymap_free(&keymap);
    buffer_free(&warnings);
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
            buffer_printf(&expected, ".PD\n.SS %s\n.PD 0\n.TP 16\n", action_specs[action].heading);
        else
            buffer_add_string(&expected, ".TP\n");
        buffer_clear(&keys);
        keymap_list_keys(&default_keymap, action, &keys);
        buffer_add_string(&expected, ".B ");
        add_roff(&expected, keys.bytes);
        add_roff(&expected, action_specs[action].help);
    }
    buffer_add_string(&expected, ".PD\n.SS Mouse\n");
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
        " 1All 2Proc 3Ctrs 4GPUs 5Disk 6Net 7PMU 8Evts 9CPUs 0Trace iLimits VThreads");
    assert_contains(draw_line(ui, 160, TAB_LINE), " 9 CPUs  0 Trace  i Limits  V Threads");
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
    assert_contains(draw_line(ui, WIDTH, TAB_LINE + 1), "+ Threads -");
    stop(ui);
}

TEST(tabs_keep_their_names_and_places_as_one_moves)
{
    struct ui *ui = start(NULL, NULL);
    for (int width = WIDTH; width <= 160; width++) {
        char *first = xstrdup(draw_line(ui, width, TAB_LINE));
        for (size_t step = 0; step < ui->tabs.count; step++) {
            press(ui, INPUT_TAB);
            assert_string_equal(draw_line(ui, width, TAB_LINE), first);
        }
        free(first);
    }
    stop(ui);
}

TEST(a_click_reaches_the_eleventh_and_twelfth_tabs)
{
    struct ui *ui = start(NULL, NULL);
    click_on(ui, WIDTH, TAB_LINE, "Lim");
    assert_contains(draw_line(ui, WIDTH, TAB_LINE + 1), "+ Limits -");
    click_on(ui, WIDTH, TAB_LINE, "Thr");
    assert_contains(draw_line(ui, WIDTH, TAB_LINE + 1), "+ Threads -");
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

/* Pages. */

static bool shows_column(struct ui *ui, const char *name)
{
    vector_each(column, &ui_list(ui)->columns)
        if (column->shown && equals(column->field->column->name, name))
            return true;
    return false;
}

TEST(reads_and_writes_leave_together)
{
    const int tabs[] = {'2', '3', '5'};
    struct ui *ui = start(NULL, NULL);
    array_each(tab, tabs) {
        int widths_with_both = 0;
        press(ui, *tab);
        for (int width = 10; width < 190; width++) {
            draw_screen(ui, width, 24);
            assert_int_equal(shows_column(ui, "read_bytes_per_second"),
                             shows_column(ui, "write_bytes_per_second"));
            widths_with_both += shows_column(ui, "read_bytes_per_second");
        }
        assert_in_range(widths_with_both, 1, 179);
    }
    stop(ui);
}

TEST(a_key_that_does_nothing_on_a_page_says_so)
{
    const int keys[] = {INPUT_ENTER, INPUT_DOWN, INPUT_RIGHT, 'f', '-', 'T', '!', '~'};
    struct ui *ui = start(NULL, NULL);
    press(ui, '9');
    array_each(key, keys) {
        draw_screen(ui, WIDTH, 24);
        press(ui, *key);
        if (!*ui->message)
            fail_msg("%s is silent", key_name(*key).text);
    }
    stop(ui);
}

/* The canvas. */

TEST(a_python_frame_keeps_its_line_number)
{
    static const char *const forms[] = {
        "read_shard (/home/ada/llama/train.py:118)", "read_shard (.../ada/llama/train.py:118)",
        "read_shard (.../train.py:118)", "read_s~ (.../train.py:118)"};
    struct canvas canvas = {0};
    array_each(form, forms) {
        char text[64] = "";
        int width = (int)strlen(*form);
        canvas_reset(&canvas, width, 1, true);
        struct pen pen = pen_in(&canvas, (struct rect){0, 0, width, 1});
        draw_python_frame(&pen, forms[0]);
        for (int x = 0; x < width; x++)
            text[x] = (char)canvas.cells.items[x].code;
        assert_string_equal(text, *form);
    }
    canvas_free(&canvas);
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

RUN_TESTS(T(no_key_is_bound_twice_in_one_context),
          T(every_action_has_a_name_of_its_own_a_hint_and_help),
          T(every_action_has_a_handler_and_a_key_in_each_map), T(the_default_map_has_no_conflict),
          T(a_written_map_reads_back_the_same_on_any_base), T(keys_are_read_as_people_write_them),
          T(a_mistake_gets_its_line_and_its_cause),
          T(two_lines_can_exchange_keys_and_dialogs_follow),
          T(a_new_key_changes_the_hint_the_help_and_the_messages),
          T(a_new_key_changes_the_hint_of_a_prompt),
          T(a_letter_that_is_bound_to_move_down_still_cannot_select_yes),
          T(the_manual_lists_exactly_the_keys), T(twelve_tabs_fit_in_80_columns),
          T(the_tab_key_reaches_every_tab_and_each_is_named_at_any_width),
          T(tabs_keep_their_names_and_places_as_one_moves),
          T(a_click_reaches_the_eleventh_and_twelfth_tabs),
          T(the_screen_can_start_on_the_twelfth_tab), T(the_eleventh_tab_can_have_a_key),
          T(reads_and_writes_leave_together), T(a_key_that_does_nothing_on_a_page_says_so),
          T(a_python_frame_keeps_its_line_number),
          T(overlapping_text_never_leaves_half_a_character),
          T(colours_fall_back_to_what_the_terminal_has))
