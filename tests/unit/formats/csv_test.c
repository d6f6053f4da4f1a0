#include "support/testing.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "formats/csv.h"
#include "formats/plain_text.h"
#include "formats/typed_number.h"

/* The table's names and numbers on one line, or the error. */
static const char *read_bytes(const char *bytes, size_t size)
{
    static struct jm_error err;
    struct jm_buffer text = {0}, out = {0};
    struct jm_csv *table = NULL;
    int rc = jm_plain_text(bytes, size, 1 << 20, &text, &err);
    if (rc == 0)
        rc = jm_csv_open(jm_buffer_text(&text), &table, &err);
    for (size_t i = 0; rc == 0 && i < jm_csv_columns(table) && jm_csv_name(table, i); i++)
        jm_buffer_printf(&out, "%s ", jm_csv_name(table, i));
    while (rc >= 0 && (rc = jm_csv_next(table, &err)) > 0) {
        double value = 0;
        for (size_t i = 0; rc >= 0 && i < jm_csv_columns(table); i++) {
            rc = jm_csv_number(table, i, &value, &err);
            jm_buffer_printf(&out, "%g ", value);
        }
    }
    if (rc == 0)
        jm_error_set(&err, "%s", jm_buffer_text(&out));
    jm_csv_close(table);
    jm_buffer_free(&text);
    jm_buffer_free(&out);
    return err.message;
}

static const char *read_text(const char *text)
{
    return read_bytes(text, strlen(text));
}

static void test_saved_forms_read_like_the_clean_one(void **state)
{
    (void)state;
    static const char *const forms[] = {
        "p,time\n2,1.5\n1024,0.25\n",
        "\xef\xbb\xbfp,time\r\n2,1.5\r\n1024,0.25",
        "p,time\n-,[s]\n2,1.5\n1024,0.25\n",
        "p,time\r2,1.5\r1024,0.25\r",
        "p;time\n2;1,5\n1.024;0,25\n",
        "sep=;\np;time;;\n2;1,5;;\n;;;\n1 024;2,5E-01;;\n",
        "Run 3 of 4, in March\n\np\ttime\n2\t1,5\n1024\t,25\n",
        "Scaling,\nYear 2024\n,\n\"p\",\"time\"\n\"2\",\"1.5\"\n\"1,024\", 0.25 \n\n",
        "# made by hand\np   time\n 2  1.5\n1024\t0.25\n",
        "p,time\n2,\"1,5\"\np,time\n1024,\"0,25\"\n",
    };
    for (size_t i = 0; i < JM_COUNT(forms); i++)
        assert_string_equal(read_text(forms[i]), "p time 2 1.5 1024 0.25 ");
    static const char wide[] = "\xff\xfep\0\t\0t\0\r\0\n\0002\0\t\0003\0";
    assert_string_equal(read_bytes(wide, sizeof wide - 1), "p t 2 3 ");
    assert_string_equal(read_text("A title\n1,2\n3,4\n"), "1 2 3 4 ");
    assert_string_equal(read_text("\"a \"\"b\"\"\";\"c;\nd\"\n1,234;2\n"),
                        "a \"b\" c;\nd 1.234 2 ");
}

static void test_errors_name_the_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"p,time\n2,\n4,1\n8,2\n", "line 2, column 2 (time): the cell is empty"},
        {"Title\n\np;time\n2;1\n4\n", "line 5, column 2 (time): the cell is empty"},
        {"p,time\n2,NaN\n", "line 2, column 2 (time): 'NaN' is not a finite number"},
        {"1,2\n3,x\n", "line 2, column 2: 'x' is not a number"},
        {"p,time\n2,1\n4,1,5\n", "line 3 has 3 cells"},
        {"p,time\n2,1\n4,\"1\n", "line 3: a quote is never closed"},
        {"p,time\n2,\"1,234\"\n", "'1,234' may be 1.234 or 1234"},
        {"p,time\n", "no row of numbers"},
        {"", "no row of numbers"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++)
        assert_contains(read_text(cases[i][0]), cases[i][1]);
    assert_contains(read_bytes("PK\3\4\0\0\0\0\0\0\0\0\0\0\0", 16), "not text");
}

static void test_typed_numbers(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double value;
    } cases[] = {
        {"0.1", 0.1},
        {"-1.234,5", -1234.5},
        {"1,234,567", 1234567},
        {"1'234.5", 1234.5},
        {"1.234e3", 1234},
        {"+5.", 5},
        {"1\u00a0234,5", 1234.5},
        {"\u22122", -2},
        {"0.30000000000000004", 0.30000000000000004},
    };
    struct jm_typed_number number;
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        assert_true(jm_typed_number(cases[i].text, &number) && !number.ambiguous);
        assert_near(number.value, cases[i].value, 0);
    }
    static const char *const words[] = {"",   ".",    "-",   "1.2.3", "1,234,5",
                                        "1e", "0x10", "1 2", "5s"};
    for (size_t i = 0; i < JM_COUNT(words); i++)
        assert_false(jm_typed_number(words[i], &number));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_saved_forms_read_like_the_clean_one),
        cmocka_unit_test(test_errors_name_the_place),
        cmocka_unit_test(test_typed_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
