#include "backends/trace/python/code.h"

#include <errno.h>

#include "util/unicode.h"

#define MAX_TEXT_LENGTH 512 /* in characters; longer names are cut */
#define MAX_LINE_TABLE_SIZE ((size_t)4 << 20)
#define PRUNE_AT_BYTES ((size_t)8 << 20)
#define MAX_CACHE_BYTES ((size_t)32 << 20)

/* The state of a str. */
#define CHARACTER_SIZE(state) ((size_t)(state) >> 2 & 7)
#define STR_IS_COMPACT BIT(5)
#define STR_IS_ASCII BIT(6)

static void code_free(struct code_object *code)
{
    text_unref(code->function);
    text_unref(code->file);
    vector_free(&code->lines);
    free(code);
}

void code_cache_clear(struct code_cache *cache)
{
    vector_each(code, &cache->all)
        code_free(*code);
    vector_free(&cache->all);
    cache->bytes = 0;
}

void code_cache_prune(struct code_cache *cache)
{
    if (cache->bytes > PRUNE_AT_BYTES)
        code_cache_clear(cache);
}

static int compare_to_code(const void *wanted, const void *item)
{
    const struct code_object *a = wanted, *b = *(struct code_object *const *)item;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->stamp, b->stamp);
}

const struct code_object *code_cache_find(const struct code_cache *cache, uint64_t address,
                                          uint32_t stamp)
{
    const struct code_object wanted = {address, stamp};
    struct code_object **found = vector_search(&cache->all, &wanted, compare_to_code);
    return found ? *found : NULL;
}

static struct text *decode_text(const uint8_t *characters, size_t count, size_t size)
{
    struct buffer utf8 = {0};
    buffer_clear(&utf8);
    for (size_t i = 0; i < count; i++) {
        uint32_t code = 0;
        memcpy(&code, characters + i * size, size);
        bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
        utf8_add(&utf8, is_character && !is_unsafe(code) ? code : REPLACEMENT_CHARACTER);
    }
    struct text *text = text_new(utf8.bytes, utf8.length);
    buffer_free(&utf8);
    return text;
}

static int read_text(const struct process_memory *memory, const struct python_layout *layout,
                     uint64_t address, struct text **text)
{
    uint8_t header[STR_STATE + 1], characters[MAX_TEXT_LENGTH * sizeof(uint32_t)];
    int result = process_memory_read(memory, address, header, sizeof header);
    if (result < 0)
        return result;
    uint8_t state = header[STR_STATE];
    size_t size = CHARACTER_SIZE(state);
    size_t count = MIN(pointer_at(header, OBJECT_LENGTH), MAX_TEXT_LENGTH);
    if (size != 1 && size != 2 && size != 4)
        return -EAGAIN;
    /* Other text has two or three more members in front of it. */
    address += layout->ascii_text;
    if (!(state & STR_IS_COMPACT && state & STR_IS_ASCII))
        address += (layout->minor < 12 ? 3 : 2) * sizeof(uint64_t);
    /* An instance of a subclass of str points to its text. */
    if (!(state & STR_IS_COMPACT))
        result = process_memory_read(memory, address, &address, sizeof address);
    if (result == 0)
        result = process_memory_read(memory, address, characters, count * size);
    if (result == 0)
        *text = decode_text(characters, count, size);
    return result;
}

static int read_lines(const struct process_memory *memory, const struct python_layout *layout,
                      uint64_t address, struct code_object *code)
{
    uint64_t size;
    int result = process_memory_read(memory, address + OBJECT_LENGTH, &size, sizeof size);
    if (result < 0)
        return result;
    size = MIN(size, MAX_LINE_TABLE_SIZE);
    uint8_t *bytes = xcalloc(1, size + 1);
    result = process_memory_read(memory, address + BYTES_DATA, bytes, size);
    if (result == 0)
        line_table_decode(&code->lines, (int)layout->minor, code->first_line, bytes, size);
    free(bytes);
    return result;
}

/* The table of 3.8 and 3.9 does not say where the last line ends. */
static int end_last_line(const struct process_memory *memory, struct code_object *code)
{
    uint32_t size, start;
    int result = process_memory_read(memory, code->bytecode - BYTES_DATA + OBJECT_LENGTH, &size,
                                     sizeof size);
    line_table_find(&code->lines, UINT32_MAX - 1, &start);
    if (result == 0)
        code->lines.items[code->lines.count - 1].end = MAX(size, start);
    return result;
}

static bool is_code_type(struct code_cache *cache, const struct process_memory *memory,
                         uint64_t type)
{
    char name[sizeof "code"];
    uint64_t name_address;
    if (!cache->code_type &&
        process_memory_read(memory, type + TYPE_NAME, &name_address, sizeof name_address) == 0 &&
        process_memory_read(memory, name_address, name, sizeof name) == 0 &&
        memcmp(name, "code", sizeof name) == 0)
        cache->code_type = type;
    return type && type == cache->code_type;
}

/*
 * In a freed object, the allocator replaces the reference count with a pointer or with 0. The top
 * 16 bits are left out, because 3.14 keeps flags there.
 */
static bool is_alive(const uint8_t *object)
{
    uint64_t references = pointer_at(object, 0) & (BIT(48) - 1);
    return references && references < BIT(33);
}

static int add_code(struct code_cache *cache, const struct process_memory *memory,
                    const struct python_layout *layout, const uint8_t *object,
                    struct code_object *code)
{
    code->first_line = int_at(object, layout->code_first_line);
    code->bytecode = layout->minor < 11 ? pointer_at(object, layout->code_bytecode) + BYTES_DATA
                                        : code->address + layout->code_bytecode;
    int result = cache->bytes > MAX_CACHE_BYTES ? -E2BIG : 0;
    if (result == 0)
        result = read_text(memory, layout, pointer_at(object, layout->code_name), &code->function);
    if (result == 0)
        result = read_text(memory, layout, pointer_at(object, layout->code_file), &code->file);
    if (result == 0)
        result = read_lines(memory, layout, pointer_at(object, layout->code_line_table), code);
    if (result == 0 && layout->minor < 10)
        result = end_last_line(memory, code);
    if (result != 0) {
        code_free(code);
        return result;
    }
    size_t at = vector_lower_bound(&cache->all, code, compare_to_code);
    vector_insert(&cache->all, at, code);
    cache->bytes += sizeof *code + code->function->length + code->file->length +
                    code->lines.capacity * sizeof *code->lines.items;
    return 0;
}

int code_cache_read(struct code_cache *cache, const struct process_memory *memory,
                    const struct python_layout *layout, uint64_t address,
                    const struct code_object **code)
{
    uint8_t object[STRUCT_SIZE_LIMIT] = {0};
    int result =
        process_memory_read(memory, address, object, layout->code_line_table + sizeof(uint64_t));
    if (result < 0)
        return result;
    if (!is_alive(object) || !is_code_type(cache, memory, pointer_at(object, OBJECT_TYPE)))
        return -EAGAIN;
    uint32_t stamp = python_code_stamp(pointer_at(object, layout->code_name),
                                       pointer_at(object, layout->code_file),
                                       pointer_at(object, layout->code_line_table),
                                       (uint32_t)int_at(object, layout->code_first_line));
    *code = code_cache_find(cache, address, stamp);
    if (*code)
        return 0;
    struct code_object *added = xcalloc(1, sizeof *added);
    *added = (struct code_object){address, stamp};
    result = add_code(cache, memory, layout, object, added);
    *code = result == 0 ? added : NULL;
    return result;
}
