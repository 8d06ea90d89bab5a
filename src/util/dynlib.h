/*
 * Loads a shared library at run time and binds its functions. hwtop does this for each library that
 * the default screen does not need, so that it starts quickly and runs where the library is absent.
 * A library is never unloaded. In each function, `problem` may be NULL.
 *
 * The portable build links such libraries in, apart from those of vendors. Loading then only sets
 * the pointers, and the library's pages stay on disk until it is used.
 */
#pragma once

#include "util/buffer.h"

struct dynlib_symbol {
    const char *name;
    void *pointer;        /* the address of the function pointer to set */
    void (*linked)(void); /* the function itself, if it is linked in */
};

/* Names a function that the portable build links in. It needs the function's declaration. */
// clang-format off
#ifdef HWTOP_PORTABLE
#define DYNLIB_SYMBOL(function, variable) {#function, &(variable), (void (*)(void))(function)}
#else
#define DYNLIB_SYMBOL(function, variable) {#function, &(variable)}
#endif
// clang-format on

/* Loads `file` and binds all the symbols. Fails if the library, or any one symbol, is missing. */
bool dynlib_load(const char *file, const struct dynlib_symbol *symbols, size_t count,
                 struct buffer *problem);

/*
 * The same for a library whose functions differ between releases: only a library that cannot be
 * loaded is a failure. The pointers must start as NULL, and that of a missing symbol stays NULL. If
 * several symbols share a pointer, the first one that the library has is used.
 */
bool dynlib_load_partial(const char *file, const struct dynlib_symbol *symbols, size_t count,
                         struct buffer *problem);
