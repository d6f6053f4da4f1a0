#include "support/testing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "support/pages.h"

static void add_odd_text(struct jm_buffer *out, uint64_t *seed)
{
    static const char *const pieces[] = {"x", " ", "\\\\", "\\n", "\xc3\xa9", "}", ",", "# ", "\t"};
    for (uint64_t count = random_below(seed, 5); count > 0; count--)
        jm_buffer_add(out, pieces[random_below(seed, JM_COUNT(pieces))]);
}

static void add_metric(struct jm_buffer *out, const char *name, enum jm_metric_type type,
                       const char *labels, uint64_t *seed)
{
    unsigned count = (unsigned)random_below(seed, 1000);
    if (!jm_bound_label(type)) {
        jm_buffer_printf(out, "%s{%s} %u.25\n", name, labels, count);
        return;
    }
    bool is_summary = type == JM_METRIC_SUMMARY;
    for (int i = (int)random_below(seed, 9); i < 10; i++) {
        char digit[] = {'0', '.', (char)('1' + i), '\0'};
        count += (unsigned)random_below(seed, 200);
        jm_buffer_printf(out, "%s%s{%s,%s=\"%s\"} %u\n", name, is_summary ? "" : "_bucket", labels,
                         jm_bound_label(type),
                         i < 9        ? digit
                         : is_summary ? "1"
                                      : "+Inf",
                         count);
    }
    jm_buffer_printf(out, "%s_sum{%s} 0.125\n%s_count{%s} %u\n", name, labels, name, labels, count);
}

/* Text as the writer would spell it, which is valid in OpenMetrics too. */
static struct jm_buffer random_text(uint64_t *seed)
{
    struct jm_buffer out = {0}, labels = {0};
    for (char name[] = "a_total"; name[0] == 'a' || (name[0] < 'z' && random_below(seed, 4));
         name[0]++) {
        enum jm_metric_type type = (enum jm_metric_type)random_below(seed, JM_METRIC_HISTOGRAM + 1);
        jm_buffer_printf(&out, "# HELP %s \"", name);
        add_odd_text(&out, seed);
        jm_buffer_printf(&out, "\n# TYPE %s %s\n", name, jm_metric_type_name(type));
        for (int i = (int)random_below(seed, 4); i >= 0; i--) {
            jm_buffer_truncate(&labels, 0);
            jm_buffer_add(&labels, "a=\"");
            add_odd_text(&labels, seed);
            jm_buffer_printf(&labels, "\",z=\"\\\"%d\"", i);
            add_metric(&out, name, type, labels.data, seed);
        }
    }
    jm_buffer_free(&labels);
    return out;
}

static struct jm_buffer in_form(enum jm_wire_format format, struct jm_buffer text)
{
    struct jm_families families = page_parse(JM_WIRE_TEXT, text.data, text.size);
    struct jm_buffer body = page_write(format, &families);
    jm_families_free(&families);
    return body;
}

static void test_every_form_reads_back(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int i = 0; i < 900; i++) {
        enum jm_wire_format format = (enum jm_wire_format)(i % 3);
        struct jm_buffer text = random_text(&seed), body = in_form(format, text);
        assert_string_equal(page_as_text(format, body.data, body.size), text.data);
        jm_buffer_free(&text);
        jm_buffer_free(&body);
    }
}

/* In a block of its exact size, so that a sanitizer sees any read past it. */
static char *damage(struct jm_buffer body, uint64_t *seed, size_t *size)
{
    *size = random_below(seed, 4) ? body.size : 1 + random_below(seed, body.size);
    char *copy = malloc(*size);
    assert_non_null(copy);
    memcpy(copy, body.data, *size);
    for (uint64_t count = random_below(seed, 3); count > 0; count--) {
        size_t at = random_below(seed, *size), from = random_below(seed, *size);
        if (random_below(seed, 2))
            copy[at] = (char)random_next(seed);
        else
            memmove(copy + at, copy + from,
                    1 + random_below(seed, *size - (at > from ? at : from)) % 40);
    }
    return copy;
}

static void test_damage_is_refused_or_gives_a_sound_page(void **state)
{
    (void)state;
    uint64_t seed = 4;
    int accepted = 0, rounds = 15000;
    for (int i = 0; i < rounds; i++) {
        enum jm_wire_format format = (enum jm_wire_format)(i % 3);
        struct jm_buffer text = random_text(&seed), body = in_form(format, text);
        size_t size;
        char *damaged = damage(body, &seed, &size);
        struct jm_families families;
        struct jm_error err;
        int rc = jm_families_parse(format, damaged, size, &families, &err);
        free(damaged);
        if (rc == 0) {
            struct jm_buffer again = page_write(JM_WIRE_TEXT, &families);
            page_as_text(JM_WIRE_TEXT, again.data, again.size);
            jm_buffer_free(&again);
            accepted++;
        } else {
            assert_int_equal(rc, -EBADMSG);
            assert_contains(err.message, format == JM_WIRE_PROTOBUF ? "family " : "line ");
        }
        jm_families_free(&families);
        jm_buffer_free(&text);
        jm_buffer_free(&body);
    }
    assert_in_range(accepted, rounds / 10, rounds * 9 / 10);
}

/* At a quadratic cost, each of these would outlast the test's time limit. */
static void test_large_bodies_of_every_shape(void **state)
{
    (void)state;
    static const char *const shapes[][3] = {
        {"", "f", " 1\n"},
        {"", "a{b=\"", "\"} 1\n"},
        {"# TYPE a histogram\n", "a_bucket{le=\"", "\"} 1\n"},
    };
    size_t count = 200000;
    for (size_t i = 0; i < JM_COUNT(shapes); i++) {
        struct jm_buffer text = {0};
        jm_buffer_add(&text, shapes[i][0]);
        for (size_t j = count; j > 0; j--)
            jm_buffer_printf(&text, "%s%zu%s", shapes[i][1], j, shapes[i][2]);
        for (enum jm_wire_format format = JM_WIRE_OPENMETRICS; format <= JM_WIRE_PROTOBUF;
             format++) {
            struct jm_buffer body = in_form(format, text);
            struct jm_families read = page_parse(format, body.data, body.size);
            size_t sizes[] = {read.count, read.items->metric_count,
                              read.items->metrics->point_count};
            assert_in_range(sizes[i], count, count + 1);
            jm_families_free(&read);
            jm_buffer_free(&body);
        }
        jm_buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_form_reads_back),
        cmocka_unit_test(test_damage_is_refused_or_gives_a_sound_page),
        cmocka_unit_test(test_large_bodies_of_every_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
