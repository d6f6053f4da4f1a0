/* The objects that the loader has loaded, and the symbols that they would bind to were this library
 * not in the way. Call with no lock held: the loader takes its own, and runs constructors in it. */
#ifndef JM_INTERCEPT_OBJECTS_H
#define JM_INTERCEPT_OBJECTS_H

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Valid while the object stays loaded. */
struct jm_object {
    const char *path; /* Empty for the program. */
    size_t order;     /* Of loading. */
    uintptr_t start;
    uintptr_t size;
    uintptr_t bias; /* Added to the addresses in its headers. */
    const ElfW(Phdr) * headers;
    size_t header_count;
};

struct jm_object jm_object_from_info(const struct dl_phdr_info *info, size_t order);

/* False for an address in none, such as generated code. */
bool jm_object_at(const void *address, struct jm_object *out);

static inline bool jm_object_holds(const struct jm_object *object, uintptr_t address)
{
    return address - object->start < object->size;
}

/* Looks in a library and those that it depends on, however they were opened. */
void *jm_symbol_below(const struct jm_object *library, const char *symbol);

/* What `caller` would have bound to. With a NULL caller, looks in the global scope only. */
void *jm_symbol_for(const struct jm_object *caller, const char *symbol);

/* Looks in every library, even those that were opened with RTLD_LOCAL. */
void *jm_symbol_anywhere(const char *symbol);

/* Keeps the library that holds `address` loaded for good. */
void jm_object_pin(const void *address);

#endif
