#include "support/testing.h"

#include "base/array.h"
#include "net/router.h"

static const struct jm_route routes[] = {
    {.methods = JM_GET, .pattern = "/jobs/{id}/{part}"},
    {.methods = JM_GET, .pattern = "/jobs/{id}"},
    {.methods = JM_GET, .pattern = "/jobs"},
    {.methods = JM_GET, .pattern = "/files/{rest...}"},
    {.methods = JM_GET, .pattern = "/"},
    {.methods = JM_PUT | JM_POST, .pattern = "/put"},
    {0},
};

static void test_targets_find_their_routes(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/jobs/a%2fb/c%20d?x=/", "/jobs/{id}/{part} a/b c d"},
        {"/jobs/a+b/", "/jobs/{id} a+b"},
        {"/%6Aobs/", "/jobs"},
        {"http://localhost:1/jobs?x", "/jobs"},
        {"/files/a%2Fb//c/", "/files/{rest...} a/b//c/"},
        {"/files", "/files/{rest...} "},
        {"/", "/"},
        {"/jobs%2Fa", "allowed 0"},
        {"/jobs//a", "allowed 0"},
        {"/job", "allowed 0"},
        {"/jobsx", "allowed 0"},
        {"/put", "allowed 6"},
    };
    const struct jm_route *const lists[] = {routes, NULL};
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_target target;
        struct jm_buffer found = {0};
        const char *params[2];
        unsigned allowed;
        assert_int_equal(jm_target_parse(cases[i][0], &target), 0);
        const struct jm_route *route = jm_route_find(lists, JM_GET, &target, params, &allowed);
        if (route)
            jm_buffer_add(&found, route->pattern);
        else
            jm_buffer_printf(&found, "allowed %u", allowed);
        for (size_t p = 0; route && p < 2 && params[p]; p++)
            jm_buffer_printf(&found, " %s", params[p]);
        assert_string_equal(jm_buffer_text(&found), cases[i][1]);
        jm_buffer_free(&found);
        jm_target_free(&target);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_targets_find_their_routes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
