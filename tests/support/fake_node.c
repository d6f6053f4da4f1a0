#include "support/fake_node.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

int fake_node_setup(void **state)
{
    void *dir;
    struct fake_node *fake = calloc(1, sizeof *fake);
    if (!fake || scratch_setup(&dir) < 0) {
        free(fake);
        return -1;
    }
    fake->dir = dir;
    fake->now = 1.7e9;
    jm_path(fake->proc, sizeof fake->proc, "%s/proc", fake->dir);
    jm_path(fake->sys, sizeof fake->sys, "%s/sys", fake->dir);
    *state = fake;
    return unsetenv("JOBMETER_EXCLUDE");
}

int fake_node_teardown(void **state)
{
    struct fake_node *fake = *state;
    void *dir = fake->dir;
    jm_node_destroy(fake->node);
    jm_series_set_free(&fake->set);
    free(fake);
    return scratch_teardown(&dir);
}

static char *replace(const char *text, char mark, const char *with)
{
    struct jm_buffer out = {0};
    for (; *text; text++)
        jm_buffer_append(&out, *text == mark ? with : text, *text == mark ? strlen(with) : 1);
    return jm_buffer_take(&out);
}

void fake_put(struct fake_node *fake, const char *name, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    assert_true(vasprintf(&text, format, args) >= 0);
    va_end(args);
    char *whole = replace(text, '@', fake->dir);
    put_file(fake->dir, name, whole);
    free(whole);
    free(text);
}

void fake_remove(struct fake_node *fake, const char *name)
{
    char *path;
    assert_true(asprintf(&path, "%s/%s", fake->dir, name) > 0);
    void *tree = path;
    assert_int_equal(scratch_teardown(&tree), 0);
}

void fake_create(struct fake_node *fake)
{
    jm_node_destroy(fake->node);
    struct jm_roots roots = {fake->proc, fake->sys};
    assert_int_equal(jm_node_create(roots, &fake->set, &fake->node), 0);
}

void fake_node_sample(struct fake_node *fake, double seconds)
{
    if (!fake->node)
        fake_create(fake);
    jm_node_sample(fake->node, fake->now += seconds, false);
}

double fake_value(const struct fake_node *fake, const char *key)
{
    char *quoted = replace(key, '\'', "\""), *whole = replace(quoted, '@', fake->dir);
    const struct jm_series *counter = jm_series_find(&fake->set, JM_COUNTER, whole);
    const struct jm_series *gauge = jm_series_find(&fake->set, JM_GAUGE, whole);
    free(quoted);
    free(whole);
    if (counter)
        return counter->total;
    return gauge ? gauge->gauge.last : NAN;
}

size_t fake_count(const struct fake_node *fake, const char *part)
{
    size_t count = 0;
    for (size_t i = 0; i < fake->set.count; i++)
        count += strstr(fake->set.items[i]->key, part) != NULL;
    return count;
}

struct jm_collector_status fake_status(const struct fake_node *fake, const char *collector)
{
    for (size_t i = 0; i < jm_node_collector_count(); i++)
        if (strcmp(jm_node_status(fake->node, i).name, collector) == 0)
            return jm_node_status(fake->node, i);
    fail_msg("no collector is named %s", collector);
    return (struct jm_collector_status){0};
}
