#include "backends/trace/stacks/elf_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include "util/base.h"

static bool is_table(const GElf_Shdr *header)
{
    return header->sh_type == SHT_SYMTAB || header->sh_type == SHT_DYNSYM ||
           header->sh_type == SHT_STRTAB || header->sh_type == SHT_GNU_versym ||
           header->sh_type == SHT_NOTE;
}

static bool is_named(Elf *elf, const GElf_Shdr *header, const char *wanted)
{
    GElf_Ehdr file;
    const char *name =
        lib.gelf_getehdr(elf, &file) ? lib.elf_strptr(elf, file.e_shstrndx, header->sh_name) : NULL;
    return name && equals(name, wanted);
}

/* A compressed table is refused because its real size is not in the header. Linkers make none. */
static bool count_section(const GElf_Shdr *header, uint64_t *total)
{
    *total += MIN(header->sh_size, ELF_TABLES_LIMIT + 1);
    return *total <= ELF_TABLES_LIMIT && !(header->sh_flags & SHF_COMPRESSED);
}

/*
 * The names of the sections are in a string table, so they are read only after the tables' sizes
 * are checked.
 */
static bool is_within_limit(Elf *elf, bool *has_frame_section)
{
    GElf_Shdr header;
    uint64_t total = 0;
    for (Elf_Scn *section = NULL; (section = lib.elf_nextscn(elf, section));)
        if (!lib.gelf_getshdr(section, &header) ||
            (is_table(&header) && !count_section(&header, &total)))
            return false;
    for (Elf_Scn *section = NULL; (section = lib.elf_nextscn(elf, section));) {
        if (!lib.gelf_getshdr(section, &header))
            return false;
        bool is_frames = is_named(elf, &header, ".eh_frame");
        *has_frame_section |= is_frames;
        if ((is_frames || is_named(elf, &header, ".eh_frame_hdr")) &&
            !count_section(&header, &total))
            return false;
    }
    return true;
}

/*
 * Rejects a file that keeps its header counts in section 0, where they can be billions. Only object
 * files and core dumps need to do that.
 */
static bool has_plain_counts(int fd)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } file;
    if (pread(fd, &file, sizeof file, 0) != sizeof file ||
        file.wide.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
#define ARE_PLAIN(header)                                                            \
    (((header).e_shnum || !(header).e_shoff) && (header).e_shstrndx != SHN_XINDEX && \
     (header).e_phnum != PN_XNUM)
    return file.wide.e_ident[EI_CLASS] == ELFCLASS32 ? ARE_PLAIN(file.narrow)
                                                     : ARE_PLAIN(file.wide);
}

static Elf *open_checked(int fd, bool *has_frame_section)
{
    Elf *elf = has_plain_counts(fd) ? lib.elf_begin(fd, ELF_C_READ, NULL) : NULL;
    *has_frame_section = false;
    if (elf && is_within_limit(elf, has_frame_section))
        return elf;
    lib.elf_end(elf);
    return NULL;
}

Elf *elf_file_open(int fd)
{
    return open_checked(fd, &(bool){false});
}

static bool has_frame_segment(Elf *elf)
{
    GElf_Phdr header;
    for (int i = 0; lib.gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_GNU_EH_FRAME)
            return true;
    return false;
}

/*
 * Without an .eh_frame section, libdw reads the whole file to find the unwind tables. libelf then
 * leaks the sections that it had already read, so the whole file is read through a new handle.
 */
Elf *elf_file_open_for_frames(int fd, bool *has_frames)
{
    struct stat status;
    Elf *elf = open_checked(fd, has_frames);
    if (!elf || *has_frames || !has_frame_segment(elf) || fstat(fd, &status) < 0 ||
        (uint64_t)status.st_size > ELF_TABLES_LIMIT)
        return elf;
    lib.elf_end(elf);
    elf = lib.elf_begin(fd, ELF_C_READ, NULL);
    *has_frames = elf && lib.elf_cntl(elf, ELF_C_FDREAD) == 0;
    return elf;
}

Elf_Data *elf_file_frame_index(Elf *elf, uint64_t *address)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = lib.elf_nextscn(elf, section));) {
        if (lib.gelf_getshdr(section, &header) && is_named(elf, &header, ".eh_frame_hdr")) {
            *address = header.sh_addr;
            return lib.elf_getdata(section, NULL);
        }
    }
    return NULL;
}
