#include "support/testing.h"

#include <ftw.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

void check_near(double value, double expected, double tolerance, const char *what, const char *file,
                int line)
{
    if (fabs(value - expected) <= tolerance)
        return;
    print_error("%s is %.17g, not %.17g +- %g\n", what, value, expected, tolerance);
    _fail(file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("no \"%s\" in:\n%s\n", part, text ? text : "(null)");
    _fail(file, line);
}

int scratch_setup(void **state)
{
    char path[48]; /* The callers' buffers are small. */
    const char *tmp = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/jobmeter-test-XXXXXX", tmp && strlen(tmp) < 16 ? tmp : "/tmp");
    *state = mkdtemp(path) ? strdup(path) : NULL;
    return *state ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int scratch_teardown(void **state)
{
    int rc = nftw(*state, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return rc;
}

void put_file(const char *dir, const char *name, const char *text)
{
    char path[PATH_MAX];
    assert_int_equal(jm_path(path, sizeof path, "%s/%s", dir, name), 0);
    char *slash = strrchr(path, '/');
    *slash = '\0';
    assert_int_equal(jm_make_dirs(path, 0755, NULL), 0);
    *slash = '/';
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

void skip_without(const char *what)
{
    const char *ci = getenv("CI");
    if (ci && strcmp(ci, "true") == 0)
        fail_msg("%s is missing", what);
    print_message("skipped: %s is missing\n", what);
    skip();
}

/* SplitMix64. */
uint64_t random_next(uint64_t *seed)
{
    uint64_t z = *seed += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

uint64_t random_below(uint64_t *seed, uint64_t limit)
{
    return random_next(seed) % limit;
}
