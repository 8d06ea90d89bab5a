/* How commands and names are shortened, and how graphs share their span. */
#include <locale.h>
#include <math.h>

#include "tests/unit/unit.h"
#include "ui/pages/command_cell.h"
#include "ui/widgets/abbreviation.h"
#include "ui/widgets/series.h"

#define WIDEST 200
#define PYTHON "/opt/conda/envs/torch/bin/python"
#define SWEEP \
    PYTHON " -u -m torch.distributed.run --nnodes 1 /work/tune.py --data /data/mix --lr 1e-5"

static struct canvas canvas;

static struct pen new_line(int width)
{
    canvas_reset(&canvas, WIDEST, 1, true);
    return pen_in(&canvas, (struct rect){0, 0, width, 1});
}

/* The next call reuses the memory. */
static const char *drawn_text(void)
{
    static char text[WIDEST + 1];
    int end = 0;
    for (int x = 0; x < WIDEST; x++) {
        text[x] = (char)canvas.cells.items[x].code;
        end = text[x] == ' ' ? end : x + 1;
    }
    text[end] = '\0';
    canvas_free(&canvas);
    return text;
}

/* `differs_at` is the part of the command that tells it from the others; it may be NULL. */
static const char *command_in(int width, const char *command, const char *title,
                              const char *differs_at)
{
    struct pen pen = new_line(width);
    const char *name = strstr(command, "python") ? "python" : title;
    size_t difference = differs_at ? (size_t)(strstr(command, differs_at) - command) : 0;
    draw_command(&pen, &(struct command_cell){command, name, title, difference});
    return drawn_text();
}

TEST(a_command_loses_its_least_telling_parts_first)
{
    static const struct {
        int width;
        const char *text;
    } steps[] = {
        {120, SWEEP},
        {90,
         "python -u -m torch.distributed.run --nnodes 1 /work/tune.py --data /data/mix --lr 1e-5"},
        {60, "torchrun ~ /work/tune.py --data /data/mix --lr 1e-5"},
        {46, "torchrun ~ tune.py --data /data/mix --lr 1e-5"},
        {38, "torchrun ~ tune.py ~ --lr 1e-5"},
        {20, "tune.py ~ --lr 1e-5"},
        {16, "tune.py ~ 1e-5"},
    };
    array_each(step, steps)
        assert_string_equal(command_in(step->width, SWEEP, "torchrun", "1e-5"), step->text);
}

TEST(only_an_interpreter_gives_way_to_its_script)
{
    assert_string_equal(command_in(24, PYTHON " -m pytest tests/test_a.py -x", "pytest", NULL),
                        "pytest tests/test_a.py ~");
    assert_string_equal(command_in(24, "/usr/bin/vim /work/deep/down/train.py", "vim", NULL),
                        "vim /work/deep/down/tra~");
    assert_string_equal(command_in(24, PYTHON " -u /work/a/run.py --epochs 100", "run.py", "a/run"),
                        "/work/a/run.py --epochs~");
}

TEST(no_command_is_drawn_outside_its_cell)
{
    static const char *const parts[] = {"python", "/", " ", "-m", "a.py", "漢字", "--x", "\xff"};
    static const char *const titles[] = {"a.py", "torchrun", "python", "", "漢字"};
    uint64_t seed = 3;
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (int round = 0; round < 5000; round++) {
        struct buffer command = {0};
        for (uint64_t count = 1 + random_below(&seed, 30); count--;)
            buffer_add_string(&command, parts[random_below(&seed, COUNT_OF(parts))]);
        char *exact = xstrdup(command.bytes); /* so that the sanitizer sees a read beyond it */
        int width = (int)random_below(&seed, 50);
        size_t difference = random_below(&seed, (uint32_t)command.length + 1);
        struct pen pen = new_line(width), other = pen;
        draw_command(&pen, &(struct command_cell){exact, "python",
                                                  titles[random_below(&seed, COUNT_OF(titles))],
                                                  difference});
        if (command.length > (size_t)width)
            pen_abbreviated(&other, STYLE_TEXT, exact, difference);
        assert_true((int)strlen(drawn_text()) <= width);
        free(exact);
        buffer_free(&command);
    }
}

TEST(names_that_differ_still_differ_when_they_are_shortened)
{
    static const char *const pairs[][2] = {
        {"research-group-41@corp.example", "research-group-42@corp.example"},
        {"sweep-qwen2.5-14b-worker-0", "sweep-qwen2.5-14b-worker-1"},
        {"sweep-qwen2.5-14b-worker", "sweep-qwen2.5-14b-worker-1"},
    };
    array_each(pair, pairs) {
        size_t difference = 0;
        while ((*pair)[0][difference] == (*pair)[1][difference])
            difference++;
        for (int width = 7; width < 24; width++) {
            char first[WIDEST + 1];
            struct pen pen = new_line(width);
            pen_abbreviated(&pen, STYLE_TEXT, (*pair)[0], difference);
            FORMAT(first, "%s", drawn_text());
            pen = new_line(width);
            pen_abbreviated(&pen, STYLE_TEXT, (*pair)[1], difference);
            assert_string_not_equal(first, drawn_text());
        }
    }
}

TEST(a_graph_of_any_width_shows_the_same_samples)
{
    static struct series series;
    static struct series_store store = {.count = 300, .shown = 300, .length = 120};
    for (int sample = 0; sample < 300; sample++)
        series.values[sample] = (float)sample;
    for (int parts = 10; parts <= 400; parts++) {
        double step = MAX(120.0 / parts, 1);
        assert_true(fabs(series_part(&store, &series, 0, parts) - 299) <= step);
        assert_true(fabs(series_part(&store, &series, parts - 1, parts) - 180) <= 2 * step);
    }
}

RUN_TESTS(T(a_command_loses_its_least_telling_parts_first),
          T(only_an_interpreter_gives_way_to_its_script), T(no_command_is_drawn_outside_its_cell),
          T(names_that_differ_still_differ_when_they_are_shortened),
          T(a_graph_of_any_width_shows_the_same_samples))
