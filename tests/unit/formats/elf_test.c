#include "support/testing.h"

#include <errno.h>
#include <link.h>
#include <string.h>

#include "base/file.h"
#include "formats/elf.h"

static bool read_memory(void *context, uint64_t offset, void *bytes, size_t size)
{
    const struct jm_buffer *file = context;
    if (offset > file->size || size > file->size - offset)
        return false;
    memcpy(bytes, file->data + offset, size);
    return true;
}

static struct jm_elf_source own_file(struct jm_buffer *file)
{
    *file = (struct jm_buffer){0};
    assert_int_equal(jm_read_file("/proc/self/exe", 1 << 28, file, NULL), 0);
    return (struct jm_elf_source){read_memory, file};
}

static void test_reads_this_program(void **state)
{
    (void)state;
    struct jm_buffer file;
    struct jm_elf elf;
    struct jm_elf_source source = own_file(&file);
    assert_int_equal(jm_elf_read(source, &elf), 0);
    assert_int_equal(elf.linkage, JM_ELF_DYNAMIC);
    assert_non_null(memmem(elf.needed.data, elf.needed.size, "libc.so.6", sizeof "libc.so.6"));
    assert_true(jm_elf_defines(source, JM_ELF_ALL, "jm_elf_read"));
    assert_false(jm_elf_defines(source, JM_ELF_EXPORTED, "jm_elf_read"));
    assert_false(jm_elf_defines(source, JM_ELF_ALL, "elf_read"));
    assert_false(jm_elf_defines(source, JM_ELF_ALL, "_cmocka_run_group_tests")); /* Imported. */
    jm_elf_free(&elf);
    jm_buffer_free(&file);
}

static void test_tells_other_files_apart(void **state)
{
    (void)state;
    struct jm_buffer file;
    struct jm_elf elf;
    struct jm_elf_source source = own_file(&file);
    file.data[EI_CLASS] ^= ELFCLASS32 ^ ELFCLASS64;
    assert_int_equal(jm_elf_read(source, &elf), 0);
    assert_int_equal(elf.linkage, JM_ELF_FOREIGN);
    file.data[EI_CLASS] ^= ELFCLASS32 ^ ELFCLASS64;
    jm_buffer_truncate(&file, sizeof(ElfW(Ehdr)) + 1);
    assert_int_equal(jm_elf_read(source, &elf), -EBADMSG);
    file.data[0] = '#';
    assert_int_equal(jm_elf_read(source, &elf), -ENOEXEC);
    jm_buffer_free(&file);
}

/* Scribbles on the headers, the dynamic section and the table of sections. */
static void test_survives_damage(void **state)
{
    (void)state;
    struct jm_buffer file;
    struct jm_elf_source source = own_file(&file);
    const ElfW(Ehdr) *header = (const void *)file.data;
    const ElfW(Phdr) *segments = (const void *)(file.data + header->e_phoff);
    size_t regions[] = {0, 0, header->e_shoff};
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_DYNAMIC)
            regions[1] = segments[i].p_offset;
    uint64_t seed = 1;
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        size_t at = (regions[round % 3] + random_below(&seed, round % 3 == 2 ? 2400 : 600));
        at %= file.size;
        char kept = file.data[at];
        file.data[at] = (char)random_next(&seed);
        struct jm_elf elf;
        int rc = jm_elf_read(source, &elf);
        assert_true(rc == 0 || rc == -EBADMSG || rc == -ENOEXEC);
        assert_false(jm_elf_defines(source, JM_ELF_ALL, "no such symbol"));
        refused += rc < 0;
        jm_elf_free(&elf);
        file.data[at] = kept;
    }
    assert_true(refused > 0);
    jm_buffer_free(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reads_this_program),
        cmocka_unit_test(test_tells_other_files_apart),
        cmocka_unit_test(test_survives_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
