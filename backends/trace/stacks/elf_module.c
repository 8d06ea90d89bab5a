#include "backends/trace/stacks/elf_module.h"

#include <dwarf.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "backends/trace/stacks/elf_file.h"
#include "util/file.h"
#include "util/open_in_root.h"

#define MAX_BUILD_ID_SIZE 64

static bool find_debug_path(Elf *elf, struct buffer *path)
{
    GElf_Shdr header;
    GElf_Nhdr note;
    for (Elf_Scn *section = NULL; (section = lib.elf_nextscn(elf, section));) {
        Elf_Data *data = lib.gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE
                             ? lib.elf_getdata(section, NULL)
                             : NULL;
        for (size_t at = 0, name, id;
             data && (at = lib.gelf_getnote(data, at, &note, &name, &id));) {
            if (note.n_type != NT_GNU_BUILD_ID || note.n_descsz > MAX_BUILD_ID_SIZE)
                continue;
            buffer_add_string(path, "/usr/lib/debug/.build-id/");
            for (size_t i = 0; i < note.n_descsz; i++)
                buffer_printf(path, "%02x%s", ((const uint8_t *)data->d_buf)[id + i], i ? "" : "/");
            buffer_add_string(path, ".debug");
            return true;
        }
    }
    return false;
}

static void read_debug_file(struct elf_module *module, Elf *stripped, int root)
{
    struct buffer path = {0};
    int fd = root >= 0 && find_debug_path(stripped, &path) ? open_in_root(root, path.bytes) : -1;
    Elf *elf = fd >= 0 ? elf_file_open(fd) : NULL;
    if (elf)
        symbols_read_elf(&module->symbols, elf);
    lib.elf_end(elf);
    file_close(&fd);
    buffer_free(&path);
}

static void read_layout(struct elf_module *module, Elf *elf, bool has_frames)
{
    size_t count = 0;
    GElf_Phdr header;
    module->elf = elf;
    module->bytes = sizeof *module + module->symbols.names.length +
                    module->symbols.all.count * sizeof(struct symbol);
    if (!elf || lib.elf_getphdrnum(elf, &count) < 0)
        return;
    for (int i = 0; i < (int)MIN(count, 1024) && lib.gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_LOAD && header.p_flags & PF_X)
            vector_push(&module->segments,
                        (struct segment){header.p_offset, header.p_vaddr, header.p_filesz});
        /* This index is about a sixth of the size of .eh_frame. */
        if (header.p_type == PT_GNU_EH_FRAME)
            module->bytes += 7 * header.p_filesz;
    }
    module->frames = has_frames ? lib.dwarf_getcfi_elf(elf) : NULL;
}

static struct elf_module *read_module(int fd, int root, bool may_defer)
{
    struct elf_module *module = xcalloc(1, sizeof *module);
    fstat(fd, &module->file);
    /* A handle keeps everything that was read through it, so the symbols use a temporary handle. */
    Elf *elf = elf_file_open(fd);
    bool defers = elf && may_defer && symbols_read_deferred(&module->symbols, elf, fd);
    if (elf && !defers && !symbols_read_elf(&module->symbols, elf))
        read_debug_file(module, elf, root);
    if (elf)
        module->python = python_symbols_read(elf, defers);
    lib.elf_end(elf);
    bool has_frames;
    elf = elf_file_open_for_frames(fd, &has_frames);
    read_layout(module, elf, has_frames);
    if (module->elf)
        lib.elf_cntl(module->elf, ELF_C_FDDONE);
    return module;
}

struct elf_module *elf_module_read(int fd, int root)
{
    return read_module(fd, root, false);
}

struct elf_module *elf_module_read_lazily(int fd, int root)
{
    return read_module(fd, root, true);
}

struct elf_module *elf_module_read_vdso(void)
{
    struct elf_module *module = xcalloc(1, sizeof *module);
    Elf64_Ehdr *header = (void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(performance-no-int-to-ptr)
    size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
    if (!size)
        return module;
    /* A copy, because libelf may write to it. */
    module->image = memcpy(xcalloc(1, size), header, size);
    Elf *elf = lib.elf_memory(module->image, size);
    if (elf)
        symbols_read_elf(&module->symbols, elf);
    read_layout(module, elf, true);
    return module;
}

void elf_module_free(struct elf_module *module)
{
    if (!module)
        return;
    array_each(cached, module->frame_cache)
        free(cached->frame);
    lib.dwarf_cfi_end(module->frames);
    lib.elf_end(module->elf);
    symbols_free(&module->symbols);
    vector_free(&module->segments);
    free(module->image);
    free(module);
}

bool file_imports(int fd, const char *name)
{
    bool imports = false;
    GElf_Shdr header;
    GElf_Sym entry;
    Elf *elf = elf_file_open(fd);
    for (Elf_Scn *section = NULL; elf && (section = lib.elf_nextscn(elf, section));) {
        Elf_Data *data = lib.gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM
                             ? lib.elf_getdata(section, NULL)
                             : NULL;
        for (int i = 0; data && !imports && lib.gelf_getsym(data, i, &entry); i++) {
            bool is_needed = entry.st_shndx == SHN_UNDEF && GELF_ST_BIND(entry.st_info) != STB_WEAK;
            const char *text =
                is_needed ? lib.elf_strptr(elf, header.sh_link, entry.st_name) : NULL;
            imports = text && equals(text, name);
        }
    }
    lib.elf_end(elf);
    return imports;
}

bool elf_module_address(const struct elf_module *module, uint64_t offset, uint64_t *address)
{
    vector_each(segment, &module->segments) {
        *address = offset - segment->offset + segment->address;
        if (offset - segment->offset < segment->size)
            return true;
    }
    return false;
}

bool elf_module_offset(const struct elf_module *module, uint64_t address, uint64_t *offset)
{
    vector_each(segment, &module->segments) {
        *offset = address - segment->address + segment->offset;
        if (address - segment->address < segment->size)
            return true;
    }
    return false;
}

Dwarf_Frame *elf_module_frame(struct elf_module *module, uint64_t address)
{
    struct cached_frame *cached = &module->frame_cache[address % FRAME_CACHE_SIZE];
    if (cached->address == address)
        return cached->frame;
    free(cached->frame);
    cached->address = address;
    if (!module->frames || lib.dwarf_cfi_addrframe(module->frames, address, &cached->frame) < 0)
        cached->frame = NULL;
    return cached->frame;
}

static int compare_offset_to_entry(const void *offset, const void *entry)
{
    int32_t start;
    memcpy(&start, entry, sizeof start);
    return *(const int64_t *)offset < start ? -1 : 1;
}

/* All linkers write the same form: 12 bytes, and then sorted pairs of 32-bit offsets. */
bool elf_module_function(const struct elf_module *module, uint64_t address, uint64_t *start,
                         uint64_t *end)
{
    static const uint8_t form[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const size_t header_size = 12;
    uint64_t base = 0;
    int32_t entries[2][2];
    const Elf_Data *index = module->frames ? elf_file_frame_index(module->elf, &base) : NULL;
    if (!index || !index->d_buf || index->d_size < header_size ||
        memcmp(index->d_buf, form, sizeof form) != 0)
        return false;
    const char *table = (const char *)index->d_buf + header_size;
    size_t count = (index->d_size - header_size) / sizeof *entries;
    size_t next = lower_bound(&(int64_t){(int64_t)(address - base)}, table, count, sizeof *entries,
                              compare_offset_to_entry);
    if (!next)
        return false;
    memcpy(entries, table + (next - 1) * sizeof *entries, (next < count ? 2 : 1) * sizeof *entries);
    *start = base + (uint64_t)entries[0][0];
    *end = next < count ? base + (uint64_t)entries[1][0] : 0;
    vector_each(segment, &module->segments)
        if (next == count && address - segment->address < segment->size)
            *end = segment->address + segment->size;
    return address < *end;
}
