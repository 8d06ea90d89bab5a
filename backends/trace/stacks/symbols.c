#include "backends/trace/stacks/symbols.h"

#include <fcntl.h>
#include <unistd.h>

#include "backends/trace/libraries.h"
#include "util/file.h"
#include "util/parse.h"

#define MAX_NAME_LENGTH 255
#define MAX_SYMBOL_LENGTH ((size_t)4 * MAX_NAME_LENGTH) /* before it is demangled */
#define MAX_SYMBOLS 2000000
#define MAX_NAME_BYTES ((size_t)256 << 20) /* symbols can share one long string of the file */
#define DEFERRED_FROM ((uint64_t)4 << 20)  /* bytes of names */
#define HIDDEN_VERSION 0x8000

static uint32_t store_name(struct symbols *symbols, const char *name, size_t length)
{
    uint32_t at = (uint32_t)symbols->names.length;
    buffer_add(&symbols->names, name, length);
    buffer_add_char(&symbols->names, '\0');
    return at;
}

static void add(struct symbols *symbols, struct symbol symbol, const char *name, size_t length)
{
    if (!length || symbols->all.count >= MAX_SYMBOLS || symbols->names.length >= MAX_NAME_BYTES)
        return;
    symbol.name = store_name(symbols, name, MIN(length, MAX_SYMBOL_LENGTH));
    vector_push(&symbols->all, symbol);
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return a->address != b->address         ? COMPARE(a->address, b->address)
           : a->preference != b->preference ? COMPARE(a->preference, b->preference)
                                            : COMPARE(a->name, b->name);
}

/*
 * Prefers global names, then those without an underscore in front, then short ones: "read", not
 * "__libc_read".
 */
static uint32_t name_preference(const char *name, size_t length, bool is_local)
{
    return (uint32_t)(!is_local << 20 | (name[0] != '_') << 16) + 0xffff -
           (uint32_t)MIN(length, 0xffff);
}

void symbols_read_kernel(struct symbols *symbols)
{
    struct buffer text = {0};
    file_read_all(AT_FDCWD, "/proc/kallsyms", &text, FILE_SIZE_LIMIT);
    for (const char *line = text.bytes; line; line = next_line(line)) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        if (rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
            continue;
        const char *name = rest + 3;
        size_t length = strcspn(name, " \t\n");
        /* These symbols mark the padding in front of a function. */
        if (!starts_with(name, "__pfx_") && !starts_with(name, "__cfi_"))
            add(symbols,
                (struct symbol){address, .preference = name_preference(name, length, false)}, name,
                length);
    }
    vector_sort(&symbols->all, compare_symbols);
    buffer_free(&text);
}

static Elf_Data *find_versions(Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = lib.elf_nextscn(elf, section));)
        if (lib.gelf_getshdr(section, &header) && header.sh_type == SHT_GNU_versym)
            return lib.elf_getdata(section, NULL);
    return NULL;
}

static void read_table(struct symbols *symbols, Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = lib.elf_getdata(section, NULL);
    Elf_Data *versions = header->sh_type == SHT_DYNSYM ? find_versions(elf) : NULL;
    GElf_Sym entry;
    for (int i = 0; data && lib.gelf_getsym(data, i, &entry); i++) {
        const char *name = lib.elf_strptr(elf, header->sh_link, entry.st_name);
        GElf_Versym version = 0;
        if (!name || GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF)
            continue;
        if (versions)
            lib.gelf_getversym(versions, i, &version);
        /*
         * In .symtab the version is part of the name. "@@" marks the current version, "@" an old
         * one.
         */
        size_t length = strnlen(name, MAX_SYMBOL_LENGTH);
        const char *at = memchr(name, '@', length);
        length = at ? (size_t)(at - name) : length;
        add(symbols,
            (struct symbol){entry.st_value, (uint32_t)CLAMP(entry.st_size, 1, UINT32_MAX),
                            .preference = name_preference(name, length,
                                                          GELF_ST_BIND(entry.st_info) == STB_LOCAL),
                            .is_old_version = version & HIDDEN_VERSION || (at && at[1] != '@')},
            name, length);
    }
}

bool symbols_read_elf(struct symbols *symbols, Elf *elf)
{
    bool is_full = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = lib.elf_nextscn(elf, section));) {
        if (!lib.gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        is_full |= header.sh_type == SHT_SYMTAB;
        read_table(symbols, elf, section, &header);
    }
    vector_sort(&symbols->all, compare_symbols);
    return is_full;
}

void symbols_set_file(struct symbols *symbols, int fd)
{
    if (!symbols->deferred.size)
        return;
    file_close(&symbols->deferred.fd);
    symbols->deferred.fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static void read_table_without_names(struct symbols *symbols, Elf_Data *data)
{
    GElf_Sym entry;
    for (int i = 0; symbols->all.count < MAX_SYMBOLS && lib.gelf_getsym(data, i, &entry); i++)
        if (GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_shndx != SHN_UNDEF)
            vector_push(&symbols->all,
                        (struct symbol){entry.st_value,
                                        (uint32_t)CLAMP(entry.st_size, 1, UINT32_MAX),
                                        entry.st_name, GELF_ST_BIND(entry.st_info) != STB_LOCAL,
                                        .is_deferred = true});
    vector_sort(&symbols->all, compare_symbols);
}

bool symbols_read_deferred(struct symbols *symbols, Elf *elf, int fd)
{
    GElf_Shdr header, strings;
    for (Elf_Scn *section = NULL; (section = lib.elf_nextscn(elf, section));) {
        if (!lib.gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB ||
            !lib.gelf_getshdr(lib.elf_getscn(elf, header.sh_link), &strings) ||
            strings.sh_size < DEFERRED_FROM)
            continue;
        symbols->deferred.fd = -1;
        symbols->deferred.offset = strings.sh_offset;
        symbols->deferred.size = strings.sh_size;
        symbols_set_file(symbols, fd);
        read_table_without_names(symbols, lib.elf_getdata(section, NULL));
        return true;
    }
    return false;
}

static bool read_deferred_name(struct symbols *symbols, struct symbol *symbol)
{
    char name[MAX_SYMBOL_LENGTH + 1] = "";
    if (symbol->name >= symbols->deferred.size ||
        pread(symbols->deferred.fd, name, MAX_SYMBOL_LENGTH,
              (off_t)(symbols->deferred.offset + symbol->name)) <= 0 ||
        !strcspn(name, "@"))
        return false;
    symbol->name = store_name(symbols, name, strcspn(name, "@"));
    symbol->is_deferred = false;
    return true;
}

/* If code was compiled again at the same address, the later line wins. */
void symbols_read_map(struct symbols *symbols, const char *text)
{
    for (const char *line = text; line; line = next_line(line)) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        uint64_t size = *rest == ' ' ? strtoull(rest, &rest, 16) : 0;
        if (size && *rest == ' ')
            add(symbols, (struct symbol){address, (uint32_t)MIN(size, UINT32_MAX)}, rest + 1,
                strcspn(rest + 1, "\n"));
    }
    vector_sort(&symbols->all, compare_symbols);
}

void symbols_free(struct symbols *symbols)
{
    vector_free(&symbols->all);
    buffer_free(&symbols->names);
    symbols_set_file(symbols, -1);
}

/* "ns::f(int) const" becomes "ns::f". */
static size_t without_parameters(const char *name)
{
    const char *at = strrchr(name, ')');
    for (int depth = 0; at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (!depth)
            return (size_t)(at - name);
    }
    return strlen(name);
}

const char *symbols_describe(struct symbols *symbols, uint64_t address)
{
    uint64_t next = address + 1;
    size_t after = vector_lower_bound(&symbols->all, &next, compare_u64s);
    struct symbol *symbol = after ? &symbols->all.items[after - 1] : NULL;
    /* With kptr_restrict, kallsyms shows every address as 0. */
    if (!symbol || !symbol->address || (symbol->size && address - symbol->address >= symbol->size))
        return NULL;
    if (symbol->is_deferred && !read_deferred_name(symbols, symbol))
        return NULL;
    char *plain = demangle(symbol_name(symbols, symbol));
    if (plain)
        symbol->name = store_name(symbols, plain, MIN(without_parameters(plain), MAX_NAME_LENGTH));
    free(plain);
    return symbol_name(symbols, symbol);
}

const struct symbol *symbols_named(const struct symbols *symbols, const char *name)
{
    vector_each(symbol, &symbols->all)
        if (!symbol->is_old_version && !symbol->is_deferred &&
            equals(symbol_name(symbols, symbol), name))
            return symbol;
    return NULL;
}
