/* Small files that another user can write, and that would cost root gigabytes to read. */
#include "unit.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/cgroup/runtimes/name_cache.h"
#include "backends/trace/stacks/elf_file.h"
#include "backends/trace/stacks/elf_module.h"

static int file_with(const struct buffer *content)
{
    int fd = memfd_create("hostile", MFD_CLOEXEC);
    assert_int_equal(fd_write_all(fd, content->bytes, content->length), 0);
    return fd;
}

static struct buffer own_program(void)
{
    struct buffer program = {0};
    if (!load_libdw()) {
        print_message("# needs libdw\n");
        skip();
    }
    assert_int_equal(file_read_all(AT_FDCWD, "/proc/self/exe", &program, FILE_SIZE_LIMIT), 0);
    return program;
}

static Elf64_Shdr *section_named(const struct buffer *program, const char *name)
{
    const Elf64_Ehdr *header = (void *)program->bytes;
    Elf64_Shdr *sections = (void *)(program->bytes + header->e_shoff), *section = sections;
    const char *names = program->bytes + sections[header->e_shstrndx].sh_offset;
    while (!equals(names + section->sh_name, name))
        assert_true(++section < sections + header->e_shnum);
    return section;
}

/* Frees the program, and opens it as a sparse file of 1 TiB. */
static bool opens_when_sparse(struct buffer *program)
{
    int fd = file_with(program);
    assert_int_equal(ftruncate(fd, (off_t)1 << 40), 0);
    Elf *elf = elf_file_open(fd);
    bool opens = elf != NULL;
    lib.elf_end(elf);
    close(fd);
    buffer_free(program);
    return opens;
}

TEST(tables_that_claim_too_much_are_not_read)
{
    static const char *const tables[] = {".symtab", ".strtab", ".dynsym", ".eh_frame",
                                         ".eh_frame_hdr"};
    struct buffer program = own_program();
    assert_true(opens_when_sparse(&program));
    array_each(name, tables) {
        program = own_program();
        section_named(&program, *name)->sh_size = ELF_TABLES_LIMIT;
        assert_false(opens_when_sparse(&program));
        program = own_program();
        section_named(&program, *name)->sh_flags |= SHF_COMPRESSED;
        assert_false(opens_when_sparse(&program));
    }
    program = own_program();
    section_named(&program, "")->sh_size = 1000000; /* the count of sections, if e_shnum is 0 */
    ((Elf64_Ehdr *)program.bytes)->e_shnum = 0;
    assert_false(opens_when_sparse(&program));
}

/* The sanitized build checks that libelf leaks nothing here. */
TEST(without_a_frame_section_only_a_small_file_is_read_whole)
{
    struct buffer program = own_program();
    section_named(&program, ".eh_frame")->sh_name = 0;
    int fd = file_with(&program);
    struct elf_module *module = elf_module_read(fd, -1);
    assert_non_null(elf_module_frame(module, symbols_named(&module->symbols, "main")->address));
    elf_module_free(module);

    assert_int_equal(ftruncate(fd, (off_t)ELF_TABLES_LIMIT + 1), 0);
    module = elf_module_read(fd, -1);
    assert_null(elf_module_frame(module, symbols_named(&module->symbols, "main")->address));
    elf_module_free(module);
    close(fd);
    buffer_free(&program);
}

TEST(a_name_that_doubles_at_each_step_stays_mangled)
{
    struct buffer name = {0};
    buffer_add_string(&name, "_Z1f1a1bIS_S_E");
    char *plain = demangle(name.bytes);
    if (!plain) {
        buffer_free(&name);
        print_message("# needs libstdc++\n");
        skip();
    }
    assert_string_equal(plain, "f(a, b<a, a>)");
    free(plain);
    for (const char *digit = "123456789ABCDEFGHIJK"; *digit; digit++) /* 27 MB of C++ */
        buffer_printf(&name, "S0_IS%c_S%c_E", *digit, *digit);
    assert_null(demangle(name.bytes));
    buffer_free(&name);
}

static int read_store_of(const char *entry, int count)
{
    struct buffer text = {0}, answer = {0};
    char path[32];
    for (int i = 0; i < count; i++)
        buffer_printf(&text, "%c%s", i ? ',' : '[', entry);
    buffer_add_char(&text, ']');
    int fd = file_with(&text);
    int result = read_container_store(FORMAT(path, "/proc/self/fd/%d", fd), &answer);
    close(fd);
    buffer_free(&text);
    buffer_free(&answer);
    return result;
}

TEST(json_with_too_many_values_is_not_parsed)
{
    assert_int_equal(read_store_of("{\"id\":\"a\",\"names\":[\"b\"],\"flags\":{}}", 10000), 0);
    assert_int_equal(read_store_of("{}", 300000), -E2BIG);
}

RUN_TESTS(T(tables_that_claim_too_much_are_not_read),
          T(without_a_frame_section_only_a_small_file_is_read_whole),
          T(a_name_that_doubles_at_each_step_stays_mangled),
          T(json_with_too_many_values_is_not_parsed))
