/* Grouping equal stacks, and the decoder that finds the size of a frame. */
#include "backends/trace/stacks/x86_instruction.h"
#include "backends/trace/threads/columns.h"
#include "output/stacks_text.h"
#include "query/stack_labels.h"
#include "unit.h"

struct made_thread {
    int pid, tid;
    const char *state, *kind, *stack;
};

struct scene {
    struct schema *schema;
    struct snapshot *snapshot;
    struct view view;
    struct stack_groups groups;
};

/* A process's rank is its pid minus 100. */
static void scene_build(struct scene *scene, const struct made_thread *threads, size_t count)
{
    static const struct filter everything;
    struct table *table = table_new(&thread_stack_spec, 0, 0);
    *scene = (struct scene){backends_schema()};
    for (const struct made_thread *thread = threads; thread < threads + count; thread++) {
        struct row *row = table_add(table, (struct key){(uint64_t)thread->tid});
        row_set(row, THREAD_STACK_PID, thread->pid);
        row_set(row, THREAD_STACK_TID, thread->tid);
        row_set(row, THREAD_STACK_RANK, thread->pid - 100);
        row_set_string(row, THREAD_STACK_STATE, thread->state);
        row_set_string(row, THREAD_STACK_WAIT_KIND, thread->kind);
        row_set_string(row, THREAD_STACK_FRAMES, thread->stack);
    }
    table_seal(table);
    scene->snapshot = snapshot_new(scene->schema);
    snapshot_put(scene->snapshot, schema_slot(scene->schema, "thread_stacks"), table);
    view_build(&scene->view, scene->snapshot,
               &(struct query){schema_relation(scene->schema, "thread_stacks"), &everything});
    stack_groups_build(&scene->groups, &scene->view, false);
}

static void scene_free(struct scene *scene)
{
    stack_groups_free(&scene->groups);
    view_free(&scene->view);
    snapshot_unref(scene->snapshot);
    schema_free(scene->schema);
}

static void assert_group(const struct scene *scene, size_t index, enum group_class class,
                         const char *label)
{
    struct buffer words = {0};
    stack_label_threads(&words, &scene->groups.all.items[index]);
    assert_string_equal(words.bytes, label);
    assert_int_equal(scene->groups.all.items[index].class, class);
    buffer_free(&words);
}

TEST(ranks_that_spin_in_one_python_line_are_one_group)
{
    static const struct made_thread threads[] = {
        {100, 100, "R", NULL, "step (a.py:3);synchronize;sched_yield;schedule_[k]"},
        {101, 101, "R", NULL, "step (a.py:3);synchronize;sched"},
        {102, 102, "S", "file", "load (a.py:9);read"},
        {103, 103, "R", NULL, "step (a.py:3);synchronize"},
    };
    struct scene scene;
    scene_build(&scene, threads, COUNT_OF(threads));
    assert_int_equal(scene.groups.all.count, 2);
    assert_group(&scene, 0, GROUP_ODD, "rank 2, main thread");
    assert_group(&scene, 1, GROUP_RANKS, "ranks 0-1,3, main thread");
    assert_int_equal(scene.groups.all.items[1].shared_length, strlen("step (a.py:3);synchronize"));
    scene_free(&scene);
}

TEST(only_threads_that_wait_for_work_are_idle)
{
    static const struct made_thread threads[] = {
        {100, 100, "S", "sleep", "main;sleep"},
        {100, 201, "S", "condition", "clone3;start_thread;loop;pthread_cond_wait"},
        {100, 202, "S", "condition", "start_thread;loop;run;reduce;ring;receive;pthread_cond_wait"},
        {100, 203, "S", "lock", "start_thread;loop;pthread_mutex_lock"},
        {100, 204, "S", "lock", "save (a.py:1);Event.wait (threading.py:600)"},
        {100, 205, "D", "file", "start_thread;loop;fsync"},
    };
    struct scene scene;
    scene_build(&scene, threads, COUNT_OF(threads));
    assert_int_equal(scene.groups.idle_threads, 1);
    assert_group(&scene, 0, GROUP_STUCK, "rank 0, thread 205");
    assert_group(&scene, 5, GROUP_IDLE, "rank 0, thread 201");
    scene_free(&scene);
}

/* A recording can hold any bytes. */
TEST(any_stack_is_grouped_and_printed_safely)
{
    static const char *const pieces[] = {";",    ";",    "f",       " (", ":1)",
                                         ".py)", "_[k]", "\033[2J", "\n"};
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        struct buffer stacks[12] = {{0}}, text = {0};
        struct made_thread threads[COUNT_OF(stacks)];
        struct scene scene;
        size_t grouped = 0;
        for (int i = 0; i < (int)COUNT_OF(stacks); i++) {
            for (uint32_t left = random_below(&seed, 7); left; left--)
                buffer_add_string(&stacks[i], pieces[random_below(&seed, COUNT_OF(pieces))]);
            threads[i] = (struct made_thread){100 + i % 6, 100 + i, i % 2 ? "R" : "S", "futex",
                                              stacks[i].bytes};
        }
        scene_build(&scene, threads, COUNT_OF(threads));
        vector_each(group, &scene.groups.all) {
            grouped += group->count;
            for (size_t i = 0; i < group->count; i++)
                assert_int_equal(
                    strncmp(group->threads[i].stack, group->threads->stack, group->shared_length),
                    0);
        }
        assert_int_equal(grouped, COUNT_OF(threads));
        print_stacks_text(scene.snapshot, &(struct filter){0}, (struct stacks_style){0}, &text);
        assert_null(strchr(text.bytes, '\033'));
        scene_free(&scene);
        buffer_free(&text);
        array_each(stack, stacks)
            buffer_free(stack);
    }
}

/* The lengths are objdump's. */
TEST(instructions_have_their_lengths)
{
    static const struct {
        size_t length;
        uint8_t code[X86_LOOKAHEAD];
    } cases[] = {
        {4, {0xf3, 0x0f, 0x1e, 0xfa}},                         /* endbr64 */
        {2, {0x41, 0x54}},                                     /* push %r12 */
        {7, {0x48, 0x81, 0xec, 0x00, 0x10}},                   /* sub $4096, %rsp */
        {10, {0x48, 0xb8}},                                    /* movabs $0, %rax */
        {9, {0x64, 0x48, 0x8b, 0x04, 0x25, 0x28}},             /* mov %fs:40, %rax */
        {6, {0x66, 0xc7, 0x45, 0xfe, 0x01}},                   /* movw $1, -2(%rbp) */
        {3, {0xf6, 0xc1, 0x01}},                               /* test $1, %cl */
        {2, {0xf7, 0xd8}},                                     /* neg %eax */
        {6, {0x0f, 0x84}},                                     /* je */
        {3, {0xc5, 0xf8, 0x77}},                               /* vzeroupper */
        {6, {0xc4, 0xe3, 0x7d, 0x19, 0xc1, 0x01}},             /* vextractf128 $1, %ymm0, %xmm1 */
        {8, {0x62, 0xf1, 0x7c, 0x48, 0x11, 0x44, 0x24, 0x01}}, /* vmovups %zmm0, 64(%rsp) */
    };
    struct x86_instruction instruction;
    array_each(each, cases) {
        assert_true(x86_decode(each->code, &instruction));
        assert_int_equal(instruction.length, each->length);
    }
}

TEST(the_decoder_stays_within_its_lookahead)
{
    uint64_t seed = 1;
    for (int round = 0; round < 100000; round++) {
        uint8_t code[X86_LOOKAHEAD];
        struct x86_instruction instruction;
        array_each(byte, code)
            *byte = (uint8_t)random_below(&seed, 256);
        memset(code, 0x66, random_below(&seed, 16));
        if (x86_decode(code, &instruction))
            assert_in_range(instruction.length, 1, sizeof code);
    }
}

RUN_TESTS(T(ranks_that_spin_in_one_python_line_are_one_group),
          T(only_threads_that_wait_for_work_are_idle), T(any_stack_is_grouped_and_printed_safely),
          T(instructions_have_their_lengths), T(the_decoder_stays_within_its_lookahead))
