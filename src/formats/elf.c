#include "formats/elf.h"

#include <errno.h>
#include <link.h>
#include <string.h>

#include "base/array.h"

#define MAX_SEGMENTS 64
#define MAX_DYNAMIC_ENTRIES 1024
#define MAX_STRING_BYTES 65536
#define MAX_TABLE_BYTES (UINT64_C(256) << 20)
#define MAX_NAME_MATCHES 16
#define CHUNK_BYTES 16384

/* The linker's name for this program's own header, which says what is native. */
extern const ElfW(Ehdr) __ehdr_start;

struct layout {
    struct jm_elf_source source;
    ElfW(Phdr) segments[MAX_SEGMENTS];
    size_t segment_count;
};

static bool fetch(struct jm_elf_source source, uint64_t offset, void *bytes, size_t size)
{
    return offset < INT64_MAX / 2 && source.read(source.context, offset, bytes, size);
}

static size_t at_most(uint64_t size, size_t limit)
{
    return size < limit ? (size_t)size : limit;
}

static bool is_native(const ElfW(Ehdr) * header)
{
    return header->e_ident[EI_CLASS] == __ehdr_start.e_ident[EI_CLASS] &&
           header->e_ident[EI_DATA] == __ehdr_start.e_ident[EI_DATA] &&
           header->e_machine == __ehdr_start.e_machine;
}

static bool read_header(struct jm_elf_source source, ElfW(Ehdr) * header)
{
    return fetch(source, 0, header, sizeof *header) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

static const ElfW(Phdr) * find_segment(const struct layout *layout, uint32_t type)
{
    for (size_t i = 0; i < layout->segment_count; i++)
        if (layout->segments[i].p_type == type)
            return &layout->segments[i];
    return NULL;
}

/* Appends the string at a virtual address, without its NUL. */
static bool add_string(const struct layout *layout, uint64_t address, struct jm_buffer *out)
{
    for (size_t i = 0; i < layout->segment_count; i++) {
        const ElfW(Phdr) *segment = &layout->segments[i];
        if (segment->p_type != PT_LOAD || address < segment->p_vaddr)
            continue;
        char piece[256];
        for (uint64_t start = address - segment->p_vaddr, at = start;
             at < segment->p_filesz && at - start < MAX_STRING_BYTES; at += sizeof piece) {
            size_t size = at_most(segment->p_filesz - at, sizeof piece);
            if (!fetch(layout->source, segment->p_offset + at, piece, size))
                return false;
            size_t length = strnlen(piece, size);
            jm_buffer_append(out, piece, length);
            if (length < size)
                return true;
        }
    }
    return false;
}

static int read_dynamic(const struct layout *layout, const ElfW(Phdr) * segment, struct jm_elf *elf)
{
    ElfW(Dyn) entries[MAX_DYNAMIC_ENTRIES];
    size_t count = at_most(segment->p_filesz / sizeof *entries, JM_COUNT(entries));
    if (!fetch(layout->source, segment->p_offset, entries, count * sizeof *entries))
        return -EBADMSG;
    uint64_t strings = 0;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++)
        if (entries[i].d_tag == DT_STRTAB)
            strings = entries[i].d_un.d_ptr;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        struct jm_buffer *into = entries[i].d_tag == DT_NEEDED    ? &elf->needed
                                 : entries[i].d_tag == DT_RPATH   ? &elf->rpath
                                 : entries[i].d_tag == DT_RUNPATH ? &elf->runpath
                                                                  : NULL;
        if (into && !add_string(layout, strings + entries[i].d_un.d_val, into))
            return -EBADMSG;
        if (into == &elf->needed)
            jm_buffer_add_char(into, '\0');
        /* The loader itself has no interpreter either, but is a library with a name. */
        if (into == &elf->needed || entries[i].d_tag == DT_SONAME)
            elf->linkage = JM_ELF_DYNAMIC;
    }
    if (elf->runpath.size)
        jm_buffer_truncate(&elf->rpath, 0);
    return elf->needed.failed || elf->rpath.failed || elf->runpath.failed ? -ENOMEM : 0;
}

int jm_elf_read(struct jm_elf_source source, struct jm_elf *out)
{
    *out = (struct jm_elf){.linkage = JM_ELF_FOREIGN};
    ElfW(Ehdr) header;
    if (!read_header(source, &header))
        return -ENOEXEC;
    if (!is_native(&header))
        return 0;
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return -ENOEXEC;
    struct layout layout = {.source = source, .segment_count = header.e_phnum};
    if (header.e_phentsize != sizeof *layout.segments || header.e_phnum > MAX_SEGMENTS ||
        !fetch(source, header.e_phoff, layout.segments, header.e_phnum * sizeof *layout.segments))
        return -EBADMSG;
    out->linkage = find_segment(&layout, PT_INTERP) ? JM_ELF_DYNAMIC : JM_ELF_STATIC;
    const ElfW(Phdr) *dynamic = find_segment(&layout, PT_DYNAMIC);
    return dynamic ? read_dynamic(&layout, dynamic, out) : 0;
}

void jm_elf_free(struct jm_elf *elf)
{
    jm_buffer_free(&elf->needed);
    jm_buffer_free(&elf->rpath);
    jm_buffer_free(&elf->runpath);
}

/* Linkers let one name be the tail of another, so a symbol may point at any of these offsets. */
static size_t find_name(struct jm_elf_source source, const ElfW(Shdr) * strings, const char *name,
                        uint64_t offsets[MAX_NAME_MATCHES])
{
    char chunk[CHUNK_BYTES];
    size_t count = 0, length = strlen(name) + 1;
    if (length > sizeof chunk / 2)
        return 0;
    for (uint64_t start = 0; start < strings->sh_size; start += sizeof chunk - length + 1) {
        size_t size = at_most(strings->sh_size - start, sizeof chunk);
        if (!fetch(source, strings->sh_offset + start, chunk, size))
            break;
        for (const char *at = chunk; count < MAX_NAME_MATCHES &&
                                     (at = memmem(at, size - (size_t)(at - chunk), name, length));
             at++)
            offsets[count++] = start + (uint64_t)(at - chunk);
    }
    return count;
}

static bool table_defines(struct jm_elf_source source, const ElfW(Shdr) * table,
                          const ElfW(Shdr) * strings, const char *name)
{
    if (table->sh_size > MAX_TABLE_BYTES || strings->sh_size > MAX_TABLE_BYTES)
        return false;
    uint64_t offsets[MAX_NAME_MATCHES];
    size_t matches = find_name(source, strings, name, offsets);
    ElfW(Sym) symbols[CHUNK_BYTES / sizeof(ElfW(Sym))];
    for (uint64_t start = 0; matches && start < table->sh_size; start += sizeof symbols) {
        size_t size = at_most(table->sh_size - start, sizeof symbols);
        if (!fetch(source, table->sh_offset + start, symbols, size))
            break;
        for (size_t i = 0; i < size / sizeof *symbols; i++)
            for (size_t m = 0; m < matches; m++)
                if (symbols[i].st_name == offsets[m] && symbols[i].st_shndx != SHN_UNDEF)
                    return true;
    }
    return false;
}

bool jm_elf_defines(struct jm_elf_source source, enum jm_elf_symbols symbols, const char *name)
{
    ElfW(Ehdr) header;
    ElfW(Shdr) table, strings;
    if (!read_header(source, &header) || !is_native(&header) || header.e_shentsize != sizeof table)
        return false;
    /* A file has at most one table of each type, which bounds the work on a damaged one. */
    int tables_left = 2;
    for (size_t i = 0; i < header.e_shnum && tables_left; i++) {
        if (!fetch(source, header.e_shoff + i * sizeof table, &table, sizeof table))
            break;
        if (table.sh_type != SHT_DYNSYM && (table.sh_type != SHT_SYMTAB || symbols != JM_ELF_ALL))
            continue;
        tables_left--;
        if (fetch(source, header.e_shoff + table.sh_link * sizeof table, &strings,
                  sizeof strings) &&
            table_defines(source, &table, &strings, name))
            return true;
    }
    return false;
}
