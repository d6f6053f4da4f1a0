/* A node whose /proc and /sys are folders of the test's own. */
#ifndef TESTS_SUPPORT_FAKE_NODE_H
#define TESTS_SUPPORT_FAKE_NODE_H

#include "support/testing.h"

#include "collect/node.h"

struct fake_node {
    char *dir;
    char proc[64];
    char sys[64];
    double now;
    struct jm_series_set set;
    struct jm_node *node; /* Made by the first sample, unless the test has made it. */
};

/* A test whose state is a fake node with no files. */
#define node_test(test) cmocka_unit_test_setup_teardown(test, fake_node_setup, fake_node_teardown)
int fake_node_setup(void **state);
int fake_node_teardown(void **state);

/* Writes a file such as "proc/stat". In the text, '@' stands for the node's folder. */
void fake_put(struct fake_node *fake, const char *name, const char *format, ...) JM_PRINTF(3);
void fake_remove(struct fake_node *fake, const char *name);

void fake_create(struct fake_node *fake);

/* Lets `seconds` pass, and samples. */
void fake_node_sample(struct fake_node *fake, double seconds);

/* A counter's total or a gauge's last value; NAN if absent. In the key, ' stands for ". */
double fake_value(const struct fake_node *fake, const char *key);

/* How many series have `part` in their key. */
size_t fake_count(const struct fake_node *fake, const char *part);

struct jm_collector_status fake_status(const struct fake_node *fake, const char *collector);

#define assert_value(fake, key, expected) assert_near(fake_value(fake, key), expected, 1e-9)
#define assert_no_series(fake, part) assert_int_equal(fake_count(fake, part), 0)
#define assert_status(fake, collector, expected) \
    assert_int_equal(fake_status(fake, collector).code, expected)

#endif
