#include "store/database.h"

#include <errno.h>
#include <limits.h>
#include <math.h>

#include "base/file.h"
#include "support/testing.h"

static const char *const steps[] = {
    "CREATE TABLE t (name TEXT PRIMARY KEY)",
    "ALTER TABLE t ADD COLUMN value REAL",
    "CREATE TABLE u (a); not SQL",
};

static struct jm_database *open_in(const char *dir)
{
    char path[PATH_MAX];
    struct jm_database *database = NULL;
    assert_int_equal(jm_path(path, sizeof path, "%s/test.db", dir), 0);
    assert_int_equal(jm_database_create(path, &database), 0);
    return database;
}

#define TRICKY "'); DROP TABLE t; --"

static int check_row(void *context, const struct jm_row *row)
{
    ++*(int *)context;
    assert_string_equal(jm_row_text(row, 0), TRICKY);
    assert_true(isnan(jm_row_number(row, 1)));
    return 0;
}

static void test_rows_outlast_a_migration(void **state)
{
    struct jm_database *database = open_in(*state);
    assert_false(jm_database_exists(database));
    assert_int_equal(jm_database_migrate(database, "test", steps, 1, NULL), 0);
    struct jm_query insert = {.sql = "INSERT INTO t VALUES (?)", .types = "t"};
    assert_int_equal(jm_database_run(database, NULL, insert, TRICKY), 1);
    assert_int_equal(jm_database_run(database, NULL, insert, TRICKY), -EEXIST);
    jm_database_destroy(database);

    database = open_in(*state);
    assert_true(jm_database_exists(database));
    assert_int_equal(jm_database_migrate(database, "test", steps, 3, NULL), -EIO);
    assert_int_equal(jm_database_migrate(database, "test", steps, 2, NULL), 0);
    int rows = 0;
    struct jm_query select = {"SELECT name, value FROM t", NULL, check_row, &rows};
    assert_int_equal(jm_database_run(database, NULL, select), 0);
    assert_int_equal(rows, 1);

    struct jm_error err;
    assert_int_equal(jm_database_migrate(database, "test", steps, 1, &err), -ENOTSUP);
    assert_contains(err.message, "a newer jobmeter");
    jm_database_destroy(database);
}

static void test_a_damaged_file_is_named(void **state)
{
    put_file(*state, "test.db", "This is no database, though it has the name of one.");
    struct jm_database *database = open_in(*state);
    struct jm_error err;
    assert_int_equal(jm_database_migrate(database, "test", steps, 1, &err), -EBADMSG);
    assert_contains(err.message, "test.db");
    jm_database_delete(database);
    assert_int_equal(jm_database_migrate(database, "test", steps, 1, NULL), 0);
    jm_database_destroy(database);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_rows_outlast_a_migration),
        scratch_test(test_a_damaged_file_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
