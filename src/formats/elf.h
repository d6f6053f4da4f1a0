/* What an ELF file says about how it is loaded. Trusts nothing in the file. */
#ifndef JM_FORMATS_ELF_H
#define JM_FORMATS_ELF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* Programs run to gigabytes, so the parser asks for the few ranges that it needs. */
struct jm_elf_source {
    /* True if all `size` bytes were there. */
    bool (*read)(void *context, uint64_t offset, void *bytes, size_t size);
    void *context;
};

enum jm_elf_linkage {
    JM_ELF_DYNAMIC,
    JM_ELF_STATIC,  /* No loader runs in it; static-pie too. */
    JM_ELF_FOREIGN, /* Another word size, byte order or processor. Nothing more is read. */
};

struct jm_elf {
    enum jm_elf_linkage linkage;
    struct jm_buffer needed; /* Library names, each ended by a NUL. */
    struct jm_buffer rpath;  /* Empty if there is a runpath, which overrules it. */
    struct jm_buffer runpath;
};

/* Fails with -ENOEXEC if it is no ELF program or library, -EBADMSG if it is damaged, or -ENOMEM.
 * `out` may be freed either way. */
int jm_elf_read(struct jm_elf_source source, struct jm_elf *out);
void jm_elf_free(struct jm_elf *elf);

enum jm_elf_symbols {
    JM_ELF_EXPORTED, /* Those that the loader sees. */
    JM_ELF_ALL,      /* Internal ones too, unless the file is stripped. */
};

/* Whether the file defines `name`. Reads whole symbol tables; false for one above 256 MB. */
bool jm_elf_defines(struct jm_elf_source source, enum jm_elf_symbols symbols, const char *name);

#endif
