#include "intercept/weak.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

struct relocations {
    const ElfW(Rela) * items;
    size_t count;
    size_t relative_count; /* Those at the start, which name no symbol. */
    const ElfW(Sym) * symbols;
    const char *names;
};

static const ElfW(Phdr) * find_header(const struct jm_object *object, uint32_t type)
{
    for (size_t i = 0; i < object->header_count; i++)
        if (object->headers[i].p_type == type)
            return &object->headers[i];
    return NULL;
}

/* The loader has already moved these addresses, except where it cannot write to them. */
static const void *dynamic_address(const struct jm_object *object, uintptr_t value)
{
    return (const void *)(jm_object_holds(object, value) ? value : object->bias + value);
}

/* Leaves out the calls through the PLT, which cannot be tested for null. */
static struct relocations find_relocations(const struct jm_object *object)
{
    struct relocations found = {0};
    const ElfW(Phdr) *dynamic = find_header(object, PT_DYNAMIC);
    if (!dynamic)
        return found;
    for (const ElfW(Dyn) *at = (const void *)(object->bias + dynamic->p_vaddr); at->d_tag; at++) {
        if (at->d_tag == DT_RELA)
            found.items = dynamic_address(object, at->d_un.d_ptr);
        else if (at->d_tag == DT_RELASZ)
            found.count = at->d_un.d_val / sizeof *found.items;
        else if (at->d_tag == DT_RELACOUNT)
            found.relative_count = at->d_un.d_val;
        else if (at->d_tag == DT_SYMTAB)
            found.symbols = dynamic_address(object, at->d_un.d_ptr);
        else if (at->d_tag == DT_STRTAB)
            found.names = dynamic_address(object, at->d_un.d_ptr);
    }
    return found.items && found.symbols && found.names ? found : (struct relocations){0};
}

static bool is_in_data(const struct jm_object *object, uintptr_t address)
{
    for (size_t i = 0; i < object->header_count; i++) {
        const ElfW(Phdr) *header = &object->headers[i];
        if (header->p_type == PT_LOAD && (header->p_flags & PF_W) &&
            address - (object->bias + header->p_vaddr) < header->p_memsz)
            return true;
    }
    return false;
}

static void clear_slot(const struct jm_object *object, uintptr_t *slot)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE), mask = ~(page_size - 1);
    uintptr_t page = (uintptr_t)slot & mask;
    const ElfW(Phdr) *relro = find_header(object, PT_GNU_RELRO);
    /* The loader rounds both ends of the read-only range down. */
    bool sealed = relro && page >= ((object->bias + relro->p_vaddr) & mask) &&
                  page < ((object->bias + relro->p_vaddr + relro->p_memsz) & mask);

    pthread_mutex_lock(&lock);
    if (!sealed) {
        *slot = 0;
    } else if (mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) == 0) {
        *slot = 0;
        mprotect((void *)page, page_size, PROT_READ);
    }
    pthread_mutex_unlock(&lock);
}

static void clear_references(const struct jm_object *object, const struct jm_object *self)
{
    struct relocations all = find_relocations(object);
    for (size_t i = all.relative_count; i < all.count; i++) {
        const ElfW(Sym) *symbol = &all.symbols[ELF64_R_SYM(all.items[i].r_info)];
        uintptr_t address = object->bias + all.items[i].r_offset;
        if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK || symbol->st_shndx != SHN_UNDEF ||
            address % sizeof(uintptr_t) || !is_in_data(object, address))
            continue;
        uintptr_t *slot = (uintptr_t *)address;
        if (jm_object_holds(self, *slot) && !jm_symbol_for(object, all.names + symbol->st_name))
            clear_slot(object, slot);
    }
}

static bool find_self(struct jm_object *self)
{
    static const char inside = 0;
    return jm_object_at(&inside, self);
}

void jm_clear_weak_references(const struct jm_object *object)
{
    struct jm_object self;
    if (find_self(&self))
        clear_references(object, &self);
}

static int clear_at_start(struct dl_phdr_info *info, size_t size, void *self)
{
    (void)size;
    struct jm_object object = jm_object_from_info(info, 0);
    clear_references(&object, self);
    return 0;
}

__attribute__((constructor)) static void on_load(void)
{
    int saved_errno = errno;
    struct jm_object self;
    if (find_self(&self))
        dl_iterate_phdr(clear_at_start, &self);
    errno = saved_errno;
}
