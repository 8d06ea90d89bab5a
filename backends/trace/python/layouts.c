/* tests/e2e/test_python_versions.py checks these against each version's headers. */
#include "backends/trace/python/layouts.h"

#define FIRST_WITH_TABLE 13
#define INTERPRETER_SIZE_LIMIT BIT(20)

// clang-format off
#define FRAME_OBJECTS \
    .runtime_interpreters = 32, .interpreter_threads = 8, \
    .thread_pthread = 176, .thread_frame = 24, .frame_previous = 24, .frame_code = 32, \
    .code_first_line = 40, .code_bytecode = 48, .code_file = 104, .code_name = 112, \
    .code_line_table = 120, .ascii_text = 48

static const struct python_layout fixed_layouts[] = {
    {8, FRAME_OBJECTS, .gil = 1152, .frame_position = 104},
    {9, FRAME_OBJECTS, .gil = 352, .frame_position = 104},
    {10, FRAME_OBJECTS, .gil = 352, .frame_position = 96},
    {11, .runtime_interpreters = 40, .interpreter_threads = 16, .gil = 360,
     .thread_pthread = 152, .thread_tid = 160, .thread_frame = 56,
     .cframe_frame = 8, .cframe_previous = 16,
     .frame_previous = 48, .frame_code = 32, .frame_position = 56, .frame_entry = 68,
     .code_first_line = 72, .code_file = 112, .code_name = 128, .code_line_table = 136,
     .code_bytecode = 184, .ascii_text = 48},
    {12, .runtime_interpreters = 40, .interpreter_threads = 72, .gil = 384,
     .thread_pthread = 136, .thread_tid = 144, .thread_frame = 56,
     .cframe_frame = 0, .cframe_previous = 8,
     .frame_previous = 8, .frame_code = 0, .frame_position = 56, .frame_entry = 70,
     .code_first_line = 68, .code_file = 112, .code_name = 128, .code_line_table = 136,
     .code_bytecode = 192, .ascii_text = 40},
};
// clang-format on

/* Where the groups of the table start, in bytes. The table's own layout changes with the version.
 */
static const struct table_groups {
    unsigned interpreter_gc, thread, frame, code, ascii_text;
} table_groups[] = {
    {80, 152, 224, 272, 560}, /* 3.13 */
    {88, 176, 248, 312, 640}, /* 3.14 */
};

struct table_reader {
    const struct debug_offsets *table;
    bool is_valid;
};

static uint32_t entry_at(struct table_reader *reader, unsigned start, unsigned index,
                         uint64_t struct_size)
{
    uint64_t offset = pointer_at((const uint8_t *)reader->table, start + index * sizeof offset);
    reader->is_valid &= offset <= struct_size - sizeof offset;
    return (uint32_t)offset;
}

static bool read_table(int minor, const struct debug_offsets *table, struct python_layout *layout)
{
    const struct table_groups *at = &table_groups[minor - FIRST_WITH_TABLE];
    const unsigned runtime = 24, interpreter = 48;
    const uint64_t large = INTERPRETER_SIZE_LIMIT, small = STRUCT_SIZE_LIMIT;
    struct table_reader reader = {table, true};
    *layout = (struct python_layout){(uint32_t)minor};
    layout->runtime_interpreters = entry_at(&reader, runtime, 2, large);
    layout->interpreter_next = entry_at(&reader, interpreter, 2, large);
    layout->interpreter_threads = entry_at(&reader, interpreter, 3, large);
    layout->gil = entry_at(&reader, at->interpreter_gc, 4, large);
    layout->thread_frame = entry_at(&reader, at->thread, 4, small);
    layout->thread_pthread = entry_at(&reader, at->thread, 5, small);
    layout->thread_tid = entry_at(&reader, at->thread, 6, small);
    layout->frame_previous = entry_at(&reader, at->frame, 1, small);
    layout->frame_code = entry_at(&reader, at->frame, 2, small);
    layout->frame_position = entry_at(&reader, at->frame, 3, small);
    layout->frame_entry = entry_at(&reader, at->frame, 5, small);
    layout->code_file = entry_at(&reader, at->code, 1, small);
    layout->code_name = entry_at(&reader, at->code, 3, small);
    layout->code_line_table = entry_at(&reader, at->code, 4, small);
    layout->code_first_line = entry_at(&reader, at->code, 5, small);
    layout->code_bytecode = entry_at(&reader, at->code, 9, small);
    layout->ascii_text = entry_at(&reader, at->ascii_text, 0, small);
    return reader.is_valid && entry_at(&reader, at->thread, 2, small) == PYTHON_THREAD_NEXT;
}

bool python_layout_of(int minor, const struct debug_offsets *table, struct python_layout *layout)
{
    if (minor < OLDEST_PYTHON || minor > NEWEST_PYTHON)
        return false;
    if (minor >= FIRST_WITH_TABLE)
        return read_table(minor, table, layout);
    *layout = fixed_layouts[minor - OLDEST_PYTHON];
    return true;
}
