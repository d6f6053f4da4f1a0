#include "intercept/objects.h"

#include <dlfcn.h>
#include <limits.h>

#include "base/text.h"

struct jm_object jm_object_from_info(const struct dl_phdr_info *info, size_t order)
{
    uintptr_t start = UINTPTR_MAX, end = 0;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        if (header->p_type != PT_LOAD)
            continue;
        if (header->p_vaddr < start)
            start = header->p_vaddr;
        if (header->p_vaddr + header->p_memsz > end)
            end = header->p_vaddr + header->p_memsz;
    }
    return (struct jm_object){.path = info->dlpi_name ? info->dlpi_name : "",
                              .order = order,
                              .start = info->dlpi_addr + start,
                              .size = end > start ? end - start : 0,
                              .bias = info->dlpi_addr,
                              .headers = info->dlpi_phdr,
                              .header_count = info->dlpi_phnum};
}

struct address_search {
    uintptr_t address;
    size_t seen;
    struct jm_object *found;
};

static int match_address(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct address_search *search = context;
    *search->found = jm_object_from_info(info, search->seen++);
    return jm_object_holds(search->found, search->address);
}

bool jm_object_at(const void *address, struct jm_object *out)
{
    struct address_search search = {.address = (uintptr_t)address, .found = out};
    return dl_iterate_phdr(match_address, &search) != 0;
}

/* A failed search must not leave a message for the job's next dlerror(). */
static void *forget_error(void *result)
{
    if (!result)
        dlerror();
    return result;
}

static void *open_loaded(const char *path)
{
    return *path ? forget_error(dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) : NULL;
}

static void *symbol_below_path(const char *path, const char *symbol)
{
    void *handle = open_loaded(path);
    if (!handle)
        return NULL;
    void *address = forget_error(dlsym(handle, symbol));
    dlclose(handle);
    return address;
}

void *jm_symbol_below(const struct jm_object *library, const char *symbol)
{
    return symbol_below_path(library->path, symbol);
}

void *jm_symbol_for(const struct jm_object *caller, const char *symbol)
{
    void *global = forget_error(dlsym(RTLD_NEXT, symbol));
    void *own = caller ? jm_symbol_below(caller, symbol) : NULL;
    if (!global || !own || global == own)
        return global ? global : own;
    /* The global scope wins, unless it gained the symbol only after the caller was bound. */
    struct jm_object global_home, own_home;
    bool late = jm_object_at(global, &global_home) && jm_object_at(own, &own_home) &&
                global_home.order > own_home.order;
    return late ? own : global;
}

struct order_search {
    size_t skip;
    char path[PATH_MAX]; /* A copy, since another thread may unload the object. */
};

static int match_order(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct order_search *search = context;
    if (search->skip--)
        return 0;
    jm_copy_text(search->path, sizeof search->path, info->dlpi_name ? info->dlpi_name : "");
    return 1;
}

void *jm_symbol_anywhere(const char *symbol)
{
    struct order_search search;
    void *address = NULL;
    /* One at a time, since opening a library from inside the walk could deadlock. */
    for (size_t order = 0; !address; order++) {
        search.skip = order;
        if (!dl_iterate_phdr(match_order, &search))
            break;
        address = symbol_below_path(search.path, symbol);
    }
    return address;
}

void jm_object_pin(const void *address)
{
    struct jm_object home;
    if (jm_object_at(address, &home))
        open_loaded(home.path);
}
