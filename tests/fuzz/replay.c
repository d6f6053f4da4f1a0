/* Gives each target its folder of tests/fuzz/inputs: seeds, and whatever once broke it. */
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "fuzz/targets.h"

static void replay(void **state)
{
    char pattern[PATH_MAX];
    glob_t found;
    jm_path(pattern, sizeof pattern, JM_SOURCE_DIR "/tests/fuzz/inputs/%s/*", (char *)*state);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct jm_buffer file = {0};
        print_message("%s\n", found.gl_pathv[i]);
        assert_int_equal(jm_read_file(found.gl_pathv[i], 1 << 20, &file, NULL), 0);
        char *exact = malloc(file.size);
        if (!exact)
            abort();
        fuzz_find (*state)(memcpy(exact, file.data, file.size), file.size);
        free(exact);
        jm_buffer_free(&file);
    }
    globfree(&found);
}

int main(void)
{
#define X(target) {#target, replay, NULL, NULL, #target},
    const struct CMUnitTest tests[] = {FUZZ_TARGETS(X)};
#undef X
    return cmocka_run_group_tests(tests, NULL, NULL);
}
