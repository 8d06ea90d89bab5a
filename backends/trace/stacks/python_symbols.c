#include "backends/trace/stacks/python_symbols.h"

static void read_variables(struct python_symbols *found, Elf *elf, Elf_Scn *section,
                           const GElf_Shdr *header)
{
    Elf_Data *data = lib.elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 0; data && lib.gelf_getsym(data, i, &entry); i++) {
        bool is_variable = GELF_ST_TYPE(entry.st_info) == STT_OBJECT && entry.st_shndx != SHN_UNDEF;
        const char *name = is_variable ? lib.elf_strptr(elf, header->sh_link, entry.st_name) : NULL;
        bool is_old = name && equals(name, "_PyThreadState_Current");
        found->is_before_3_7 |= is_old;
        if (is_old || (name && equals(name, "_PyRuntime")))
            found->runtime = entry.st_value;
        else if (name && equals(name, "Py_Version"))
            found->version = entry.st_value;
    }
}

struct python_symbols python_symbols_read(Elf *elf, bool only_exported)
{
    struct python_symbols found = {0};
    GElf_Ehdr file;
    GElf_Shdr header;
    if (!lib.gelf_getehdr(elf, &file) || file.e_ident[EI_CLASS] != ELFCLASS64)
        return found;
    for (Elf_Scn *section = NULL;
         (section = lib.elf_nextscn(elf, section)) && lib.gelf_getshdr(section, &header);) {
        const char *name = lib.elf_strptr(elf, file.e_shstrndx, header.sh_name);
        if ((header.sh_type == SHT_SYMTAB && !only_exported) || header.sh_type == SHT_DYNSYM) {
            read_variables(&found, elf, section, &header);
        } else if (name && equals(name, ".PyRuntime")) { /* from 3.10, and stripping keeps it */
            found.runtime = header.sh_addr;
        } else if (name && equals(name, ".bss")) {
            found.bss = header.sh_addr;
            found.bss_size = header.sh_size;
        }
    }
    return found;
}
