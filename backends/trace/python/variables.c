/*
 * A loop that makes progress changes a variable: a counter, an iterator, or the batch in hand.
 * Python reuses addresses, so the start of the object behind each variable is hashed too.
 */
#include "backends/trace/python/reading.h"

#define MAX_FRAMES 32 /* the outermost, which have the loops */
#define MAX_SLOTS 128 /* of one frame */
#define MAX_BAD_POINTERS 16
#define LOWEST_ADDRESS 65536
#define POINTER_TAGS 3ULL /* Python 3.14 keeps flags in these bits */

struct object_start {
    uint64_t references, type;
    uint64_t value[2]; /* a number, the position of an iterator, or the length of a container */
};

/* Where f_localsplus starts. From 3.11 it follows the frame's owner. */
static uint64_t slots_offset(const struct python_process *python)
{
    if (python->minor < 11)
        return python->minor == 10 ? 352 : 360;
    return (python->layout.frame_entry + sizeof(uint64_t)) & ~(sizeof(uint64_t) - 1);
}

/* From 3.11, a frame that has called another Python function has stored the top of its stack. */
static uint64_t count_used_slots(const struct python_process *python, uint64_t frame,
                                 const uint8_t *bytes)
{
    size_t top = python->layout.frame_position + sizeof(uint64_t);
    if (python->minor < 14)
        return (uint32_t)int_at(bytes, top);
    return (pointer_at(bytes, top) - frame - slots_offset(python)) / sizeof(uint64_t);
}

/* To 3.10 a frame is an object with a length. Later, its code object has the counts. */
static size_t count_slots(const struct python_process *python, uint64_t frame)
{
    const struct python_layout *layout = &python->layout;
    uint8_t bytes[STRUCT_SIZE_LIMIT + sizeof(uint64_t)] = {0};
    struct {
        uint32_t stack_size, first_line, variables;
    } code;
    if (process_memory_read(&python->memory, frame, bytes,
                            MIN(slots_offset(python), STRUCT_SIZE_LIMIT)) < 0)
        return 0;
    if (python->minor < 11)
        return MIN(pointer_at(bytes, OBJECT_LENGTH), MAX_SLOTS);
    uint64_t used = count_used_slots(python, frame, bytes);
    if (used && used <= MAX_SLOTS)
        return used;
    uint64_t counts = (pointer_at(bytes, layout->frame_code) & ~PYTHON_CODE_TAG) +
                      layout->code_first_line - sizeof code.stack_size;
    if (process_memory_read(&python->memory, counts, &code, sizeof code) < 0)
        return 0;
    return MIN((size_t)code.stack_size + code.variables, MAX_SLOTS);
}

static uint64_t mix(uint64_t hash, const void *bytes, size_t size)
{
    return hash * 31 + hash_bytes(bytes, size);
}

/*
 * A slot above the top of a frame's stack can point to a freed object, whose memory other threads
 * use. Such an object has 0 or a pointer in place of its count. An immortal one never changes.
 */
static bool is_mortal_and_alive(const struct object_start *object)
{
    return object->references && object->references < INT32_MAX;
}

static uint64_t hash_values(const struct python_process *python, uint64_t hash,
                            const uint64_t *addresses, size_t count)
{
    struct object_start objects[MEMORY_PIECE_LIMIT];
    for (size_t at = 0, bad = 0; at < count && bad < MAX_BAD_POINTERS; at++, bad++) {
        size_t read = process_memory_read_pieces(&python->memory, addresses + at, count - at,
                                                 sizeof *objects, objects);
        for (size_t i = 0; i < read; i++)
            if (is_mortal_and_alive(&objects[i]))
                hash = mix(hash, objects[i].value, sizeof objects[i].value);
        at += read;
    }
    return hash;
}

uint64_t python_hash_variables(struct python_process *python, const struct python_stack *stack,
                               size_t outermost)
{
    uint64_t addresses[MEMORY_PIECE_LIMIT], slots[MAX_SLOTS], hash = 0;
    size_t count = 0;
    begin_reading(python);
    for (size_t depth = 0; depth < MIN(outermost, MAX_FRAMES); depth++) {
        const struct python_frame *frame = &stack->frames.items[stack->frames.count - 1 - depth];
        size_t wanted = count_slots(python, frame->address);
        ssize_t size = process_memory_read_some(
            &python->memory, frame->address + slots_offset(python), slots, wanted * sizeof *slots);
        size_t read = (size_t)MAX(size, 0) / sizeof *slots;
        hash = mix(mix(hash, &frame->instruction, sizeof frame->instruction), slots,
                   read * sizeof *slots);
        for (size_t i = 0; i < read && count < COUNT_OF(addresses); i++)
            if (slots[i] >= LOWEST_ADDRESS && slots[i] >> 56 == 0 && !(slots[i] & 4))
                addresses[count++] = slots[i] & ~POINTER_TAGS;
    }
    return hash_values(python, hash, addresses, count) | 1;
}
