#include "util/dynlib.h"

#include <dlfcn.h>

static bool report_loader_error(struct buffer *problem)
{
    const char *error = dlerror();
    if (problem)
        buffer_add_string(problem, error ? error : "a symbol of the library has no address");
    return false;
}

bool dynlib_load(const char *file, const struct dynlib_symbol *symbols, size_t count,
                 struct buffer *problem)
{
    if (count && symbols[0].linked) {
        for (size_t i = 0; i < count; i++)
            memcpy(symbols[i].pointer, &symbols[i].linked, sizeof symbols[i].linked);
        return true;
    }
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return report_loader_error(problem);
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, symbols[i].name);
        if (!address)
            return report_loader_error(problem);
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return true;
}

bool dynlib_load_partial(const char *file, const struct dynlib_symbol *symbols, size_t count,
                         struct buffer *problem)
{
    /* Lazy binding, because functions that hwtop never calls may use symbols that are missing. */
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return report_loader_error(problem);
    for (size_t i = 0; i < count; i++) {
        void *address;
        memcpy(&address, symbols[i].pointer, sizeof address);
        if (!address)
            address = dlsym(library, symbols[i].name);
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return true;
}
