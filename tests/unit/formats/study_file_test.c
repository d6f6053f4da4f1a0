#include "support/testing.h"

#include <string.h>

#include "base/array.h"
#include "formats/study_file.h"

/* The study on one line, or the error. */
static const char *read_with(const char *text, struct jm_study_columns columns)
{
    static struct jm_error err;
    struct jm_study study = {0};
    struct jm_buffer out = {0};
    if (jm_study_read(text, columns, &study, &err) == 0) {
        for (size_t i = 0; i < study.param_count; i++)
            jm_buffer_printf(&out, "%s ", study.params[i]);
        for (size_t i = 0; i < study.sweep_count; i++) {
            const struct jm_sweep *sweep = study.sweeps[i];
            jm_buffer_printf(&out, "| %s %s", sweep->callpath, sweep->metric);
            for (size_t j = 0; j < sweep->count; j++)
                jm_buffer_printf(&out, " %g,%g=%g", sweep->samples[j].at[0],
                                 sweep->samples[j].at[1], jm_repeats_mean(&sweep->samples[j]));
        }
        jm_error_set(&err, "%s", jm_buffer_text(&out));
    }
    jm_buffer_free(&out);
    jm_study_free(&study);
    return err.message;
}

static const char *read_text(const char *text)
{
    return read_with(text, (struct jm_study_columns){0});
}

static const char *const forms[] = {
    "# A comment\nPARAMETER p\nPARAMETER n\nPOINTS ( 2 10 )\nPOINTS (4 10)\n\nREGION a->b\n"
    "METRIC time\nDATA 1 2\nDATA 0.5\n",
    "PARAMETER p n\nPOINTS (2 10)(4 10)\nMETRIC time \nREGION\ta->b\nDATA 1,5\nDATA 5e-1",
    "{\"params\":{\"p\":2,\"n\":10},\"callpath\":\"a->b\",\"metric\":\"time\",\"value\":1}\n\n"
    "{\"value\":[0.5],\"params\":{\"n\":10,\"p\":4},\"callpath\":\"a-\\u003eb\",\"metric\":"
    "\"time\"}\n"
    "{\"params\":{\"p\":2,\"n\":\"10\"},\"callpath\":\"a->b\",\"metric\":\"time\",\"value\":2}\n",
    "{\n\"measurements\":{\"a->b\":{\"time\":[{\"point\":[2,10],\"values\":[1,2]},\n"
    "{\"values\":[0.5],\"point\":[4,10]}]}},\"parameters\":[\"p\",\"n\"]}\n",
    "{\"parameters\":[{\"id\":2,\"name\":\"n\"},{\"id\":1,\"name\":\"p\"}],"
    "\"callpaths\":[{\"id\":1,\"name\":\"a->b\"}],\"metrics\":[{\"id\":1,\"name\":\"time\"}],"
    "\"coordinates\":[{\"id\":1,\"parameter_value_pairs\":["
    "{\"parameter_id\":2,\"parameter_value\":10},{\"parameter_id\":1,\"parameter_value\":2}]},"
    "{\"id\":2,\"parameter_value_pairs\":["
    "{\"parameter_id\":1,\"parameter_value\":4},{\"parameter_id\":2,\"parameter_value\":10}]}],"
    "\"measurements\":[{\"callpath_id\":1,\"metric_id\":1,\"coordinate_id\":1,\"value\":1.5},"
    "{\"callpath_id\":1,\"metric_id\":1,\"coordinate_id\":2,\"value\":0.5}]}",
    "callpath,metric,p,n,value\na->b,time,2,10,1.5\na->b,time,4,10,0.5\n",
    "Runs\nrun;p;n;time;program;part\n1;2;10;1;a;b\n2;2;10;2;a;b\n1;4;10;0,5;a;b\n",
};

static void test_every_format_gives_the_same_study(void **state)
{
    (void)state;
    for (size_t i = 0; i < JM_COUNT(forms); i++)
        assert_string_equal(read_text(forms[i]), "p n | a->b time 2,10=1.5 4,10=0.5");
}

static void test_the_roles_of_columns(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"2,8\n", "p | <root> value 2,0=8"},
        {"x,y,z\n1,2,3\n", "x y | <root> z 1,2=3"},
        {"p,run1,Run 2\n2,7,9\n", "p | <root> value 2,0=8"},
        {"p,solve,io\n1,9,3\n2,4.5,2\n4,2,1\n",
         "p | <root> solve 1,0=9 2,0=4.5 4,0=2| <root> io 1,0=3 2,0=2 4,0=1"},
        {"p,dt,y\n1,.5,3\n2,.5,2\n2,.1,1\n", "p dt | <root> y 1,0.5=3 2,0.5=2 2,0.1=1"},
        {"Time (s),ranks\n8,2\n", "ranks | <root> Time (s) 2,0=8"},
        {"ranks,time_steps,wall,rss\n2,5,8,9\n",
         "ranks time_steps | <root> wall 2,5=8| <root> rss 2,5=9"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++)
        assert_string_equal(read_text(cases[i][0]), cases[i][1]);
    const char *both = "x | <root> y 1,0=2| <root> z 1,0=3";
    assert_string_equal(read_with("x,y,z\n1,2,3\n", (struct jm_study_columns){.metric = "y"}),
                        both);
    assert_string_equal(read_with("x,y,z\n1,2,3\n", (struct jm_study_columns){.params = "x"}),
                        both);
}

static void test_errors_name_the_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {" \n", "empty"},
        {"p,time\n2,1\n4,\n", "line 3, column 2 (time): the cell is empty"},
        {"p,cells,time\n1,,9\n2,,5\n4,8,3\n", "line 2, column 2 (cells): the cell is empty"},
        {"x,y\nabc,1\n4,2\n8,3\n", "line 2, column 1 (x): 'abc' is not a number"},
        {"a,b,c,d,e,time\n1,1,1,1,1,1\n", "e is one parameter more than the limit of 4"},
        {"time\n1\n2\n", "no column for a parameter"},
        {"PARAMETER p\nPOINTS 2 4\nDATA 1\nDATA nan\n", "line 4: the value is NaN"},
        {"PARAMETER p\nPOINTS 2 4\nREGION a\nDATA 1\n\nREGION b\n",
         "line 4: a,  ends after 1 DATA"},
        {"PARAMETER p\nPOINTS 2\nDATA 1\nDATA 2\n", "line 4: there are more DATA lines"},
        {"PARAMETER p n\nPOINTS (2 1) (4)\n", "line 2: point 2 has 1 values"},
        {"PARAMETER p\nPOINTS 2\nDATE 1\n", "line 3: 'DATE' is not"},
        {"PARAMETER p\nPOINTS 2\n", "no measurements"},
        {"{\"params\":{\"p\":1},\"value\":1}\n{\"params\":{\"n\":1},\"value\":1}",
         "line 2: it has the parameter n"},
        {"{\"params\":{\"p\":1,\"n\":1},\"value\":1}\n\n{\"params\":{\"n\":1},\"value\":1}",
         "line 3: it lacks the parameter p"},
        {"{\"params\":{\"p\":1},\"value\":[1,NaN]}", "line 1: \"value\" has NaN"},
        {"{\"params\":{\"p\":1},\"value\":null}", "line 1: \"value\" has null"},
        {"{\"params\":{\"p\":1}}", "line 1: \"value\" is missing"},
        {"{\"params\":{\"p\":1},\"value\":1}\n{\"params\":{\"p\"", "line 2: this is not one whole"},
        {"{\"parameters\":[\"p\"],\n\"measurements\":{\"a\":{\"t\":[\n{\"point\":[1,2],\"values\":["
         "1]}]}}}",
         "line 3: a point of a, t has 2 values for 1"},
        {"{\"a\":1}", "needs \"parameters\""},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++)
        assert_contains(read_text(cases[i][0]), cases[i][1]);
}

static void test_damage_gives_a_study_or_a_message(void **state)
{
    (void)state;
    static const char bytes[] = "\n\",;{}[]() 0-e#x";
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        struct jm_buffer text = {0};
        jm_buffer_add(&text, forms[random_below(&seed, JM_COUNT(forms))]);
        for (uint64_t i = random_below(&seed, 3); i < 3; i++)
            text.data[random_below(&seed, text.size)] = bytes[random_below(&seed, sizeof bytes)];
        assert_true(strlen(read_text(text.data)) > 0);
        jm_buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_format_gives_the_same_study),
        cmocka_unit_test(test_the_roles_of_columns),
        cmocka_unit_test(test_errors_name_the_place),
        cmocka_unit_test(test_damage_gives_a_study_or_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
