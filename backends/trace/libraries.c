#include "backends/trace/libraries.h"

#include <dlfcn.h>
#include <pthread.h>

#include "util/base.h"

#define RESOLVE(name) whole = whole && (*(void **)&lib.name = dlsym(library, #name));

struct tracing_libraries lib;

static bool has_libbpf, has_libdw;
static char *(*demangler)(const char *symbol, char *buffer, size_t *length, int *status);

static void open_libbpf(void)
{
    void *library = dlopen("libbpf.so.1", RTLD_NOW);
    bool whole = library != NULL;
    EACH_BPF_CALL(RESOLVE)
    has_libbpf = whole;
    if (whole) /* it would write over the screen */
        lib.libbpf_set_print(NULL);
}

/* libelf comes with it. */
static void open_libdw(void)
{
    void *library = dlopen("libdw.so.1", RTLD_NOW);
    bool whole = library != NULL;
    EACH_ELF_CALL(RESOLVE)
    has_libdw = whole && lib.elf_version(EV_CURRENT) != EV_NONE;
}

static void open_demangler(void)
{
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    *(void **)&demangler = library ? dlsym(library, "__cxa_demangle") : NULL;
}

bool load_libbpf(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_libbpf);
    return has_libbpf;
}

bool load_libdw(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_libdw);
    return has_libdw;
}

char *demangle(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int status;
    if (!starts_with(symbol, "_Z"))
        return NULL;
    pthread_once(&once, open_demangler);
    return demangler ? demangler(symbol, NULL, NULL, &status) : NULL;
}
