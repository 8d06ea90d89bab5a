#include "backends/trace/libraries.h"

#include <pthread.h>

#include "util/dynlib.h"

#define MAX_REFERENCES 40
#define REFERENCES_IN_A_PACK 10

#define SYMBOL(name) DYNLIB_SYMBOL(name, lib.name),

// NOLINTNEXTLINE(bugprone-reserved-identifier): libstdc++ declares it only for C++
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

struct tracing_libraries lib;

static bool has_libdw;
static __typeof__(__cxa_demangle) *demangler;

/* libdw depends on libelf, so this loads both. */
static void open_libdw(void)
{
    static const struct dynlib_symbol symbols[] = {EACH_ELF_CALL(SYMBOL)};
    has_libdw = dynlib_load("libdw.so.1", symbols, COUNT_OF(symbols), NULL) &&
                lib.elf_version(EV_CURRENT) != EV_NONE;
}

static void open_demangler(void)
{
    static const struct dynlib_symbol symbol = DYNLIB_SYMBOL(__cxa_demangle, demangler);
    dynlib_load("libstdc++.so.6", &symbol, 1, NULL);
}

bool load_libdw(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_libdw);
    return has_libdw;
}

/*
 * A mangled name can refer back to its own parts ("S0_", "T_") and expand packs of them ("Dp",
 * "sp"). Every two references can double the output, so 300 bytes can demangle to gigabytes. All
 * functions that LLVM 14 and Clang 14 export are within the limit.
 */
static bool could_expand_too_far(const char *symbol)
{
    size_t references = 0;
    for (const char *at = symbol; *at; at++) {
        if (*at == 'S' || *at == 'T')
            references += at[1 + strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '_';
        else if (starts_with(at, "Dp") || starts_with(at, "sp"))
            references += REFERENCES_IN_A_PACK;
    }
    return references > MAX_REFERENCES;
}

char *demangle(const char *symbol)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int status;
    if (!starts_with(symbol, "_Z") || could_expand_too_far(symbol))
        return NULL;
    pthread_once(&once, open_demangler);
    return demangler ? demangler(symbol, NULL, NULL, &status) : NULL;
}
