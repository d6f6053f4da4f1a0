/* Looks at a program's file without running it. */
#ifndef JM_COLLECT_COVERAGE_PROGRAM_H
#define JM_COLLECT_COVERAGE_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

#include "formats/command_line.h"
#include "formats/elf.h"

enum jm_program_kind {
    JM_PROGRAM_UNREADABLE,
    JM_PROGRAM_SCRIPT, /* Anything that is no ELF file. */
    JM_PROGRAM_DYNAMIC,
    /* No wrapper can be preloaded into the rest. */
    JM_PROGRAM_STATIC,
    JM_PROGRAM_SETUID,
    JM_PROGRAM_FOREIGN,
};

static inline bool jm_program_is_sealed(enum jm_program_kind kind)
{
    return kind >= JM_PROGRAM_STATIC;
}

/* Finds `name` as execvp would with `env`. Fails with -ENOENT or -EACCES. */
int jm_program_locate(const char *name, char *const *env, char path[PATH_MAX]);

/* Likewise for a section's program; launchers look in the current folder too. -ENODATA if the
 * program is not to be found from here, as in a container. */
int jm_section_locate(const struct jm_command_line *line, const struct jm_section *section,
                      char *const *env, char path[PATH_MAX]);

enum jm_program_kind jm_program_kind(const char *path);

/* "statically linked", to follow "it is". */
const char *jm_program_kind_text(enum jm_program_kind kind);

/* jm_elf_read() and jm_elf_defines() for a file. */
int jm_program_read(const char *path, struct jm_elf *out);
bool jm_program_defines(const char *path, enum jm_elf_symbols symbols, const char *name);

#endif
