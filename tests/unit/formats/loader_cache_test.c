#include "support/testing.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/file.h"
#include "formats/loader_cache.h"

static bool lists_loaded_libc(const struct jm_buffer *cache)
{
    struct link_map *libc;
    struct stat loaded, listed;
    assert_int_equal(dlinfo(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), RTLD_DI_LINKMAP, &libc),
                     0);
    assert_int_equal(stat(libc->l_name, &loaded), 0);
    size_t cursor = 0;
    for (const char *path; (path = jm_loader_cache_next(cache, "libc.so.6", &cursor));)
        if (stat(path, &listed) == 0 && listed.st_ino == loaded.st_ino)
            return true;
    return false;
}

static void test_agrees_with_the_loader_and_survives_a_cut(void **state)
{
    (void)state;
    struct jm_buffer cache = {0};
    assert_false(lists_loaded_libc(&cache));
    if (jm_read_file("/etc/ld.so.cache", 1 << 24, &cache, NULL) < 0)
        skip_without("/etc/ld.so.cache");
    assert_true(lists_loaded_libc(&cache));
    for (size_t size = cache.size; size > 0; size = size * 9 / 10) {
        struct jm_buffer cut = {0};
        size_t cursor = 0;
        jm_buffer_append(&cut, cache.data, size);
        assert_null(jm_loader_cache_next(&cut, "libabsent.so.9", &cursor));
        jm_buffer_free(&cut);
    }
    jm_buffer_free(&cache);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_agrees_with_the_loader_and_survives_a_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
