#include "backends/trace/libbpf.h"

#include <pthread.h>

#include "backends/trace/bpf_object.h"
#include "backends/trace/prerequisites.h"
#include "util/dynlib.h"

#define SYMBOL(name) DYNLIB_SYMBOL(name, libbpf.name),

struct libbpf_calls libbpf;

static bool has_libbpf;

static void open_libbpf(void)
{
    static const struct dynlib_symbol symbols[] = {EACH_BPF_CALL(SYMBOL)};
    has_libbpf = dynlib_load("libbpf.so.1", symbols, COUNT_OF(symbols), NULL);
    if (has_libbpf) /* libbpf's messages would overwrite the screen */
        libbpf.libbpf_set_print(NULL);
}

bool load_libbpf(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_libbpf);
    return has_libbpf;
}

/*
 * Visits the functions in the kernel's BTF. A module's functions are not listed, but can be traced
 * by name.
 */
void visit_kernel_functions(subject_visitor *visit, void *context)
{
    struct btf *types = load_libbpf() ? libbpf.btf__parse(KERNEL_BTF, NULL) : NULL;
    for (uint32_t id = 1; types && id < libbpf.btf__type_cnt(types); id++) {
        const struct btf_type *type = libbpf.btf__type_by_id(types, id);
        if (BTF_INFO_KIND(type->info) == BTF_KIND_FUNC)
            visit(context, libbpf.btf__name_by_offset(types, type->name_off));
    }
    if (types)
        libbpf.btf__free(types);
}
