#include "collect/services.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collect/services/rivals.h"
#include "support/testing.h"

#define ROW(own, peer, state, inode)                                                              \
    "   0: " own " " peer " " state " 00000000:00000000 00:00000000 00000000  1000 0 " inode " 1" \
    "\n"
#define ANY6 "00000000000000000000000000000000"
#define MAPPED "0000000000000000FFFF0000"

static void put_process(const char *proc, int pid, const char *name, const char *children,
                        const char *const *files)
{
    char path[512], text[512];
    snprintf(path, sizeof path, "%d/stat", pid);
    int length = snprintf(text, sizeof text, "%d (%s) S", pid, name);
    for (int i = 0; i < 49; i++)
        length += snprintf(text + length, sizeof text - (size_t)length, " 1");
    put_file(proc, path, text);
    snprintf(path, sizeof path, "%d/task/%d/children", pid, pid);
    put_file(proc, path, children);
    snprintf(path, sizeof path, "%d/task/%d/schedstat", pid, pid);
    put_file(proc, path, "2000000000 500000000 7\n");
    snprintf(path, sizeof path, "%d/cgroup", pid);
    put_file(proc, path, "0::/web\n");
    snprintf(path, sizeof path, "%s/%d/fd", proc, pid);
    assert_int_equal(mkdir(path, 0700), 0);
    for (int fd = 0; files[fd]; fd++) {
        snprintf(path, sizeof path, "%s/%d/fd/%d", proc, pid, fd + 3);
        assert_int_equal(symlink(files[fd], path), 0);
    }
}

static void assert_json(struct json_object *value, const char *expected)
{
    struct json_object *parsed = json_tokener_parse(expected);
    assert_string_equal(json_object_to_json_string(value), json_object_to_json_string(parsed));
    json_object_put(parsed);
}

static void test_a_listener_is_found_with_its_family_and_its_calls(void **state)
{
    const char *root = *state;
    /* clang-format off */
    put_file(root, "net/tcp",
             "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when uid timeout inode\n"
             ROW("0100007F:1F41", "00000000:0000", "0A", "101")  /* Another user's, on 8001. */
             ROW("0100007F:C000", "0100007F:1F41", "01", "102")
             ROW("0100007F:C001", "0100007F:1F41", "01", "103")
             ROW("0100007F:C002", "0100007F:1F41", "06", "0")
             "garbled\n");
    put_file(root, "net/tcp6",
             ROW(ANY6 ":0050", ANY6 ":0000", "0A", "100")
             ROW(MAPPED "0100000A:0050", MAPPED "0900000A:D000", "01", "104")  /* A visitor. */
             ROW(MAPPED "0100000A:C003", MAPPED "0200000A:2328", "01", "105"));
    /* clang-format on */
    put_file(root, "fs/cgroup/web/cpu.stat", "nr_throttled 3\nthrottled_usec 250000\n");
    put_process(root, 4200001, "systemd", "4200010", (const char *[]){"socket:[100]", NULL});
    put_process(root, 4200010, "web) x", "4200011 ",
                (const char *[]){"socket:[100]", "socket:[102]", "socket:[104]", NULL});
    put_process(root, 4200011, "worker", "",
                (const char *[]){"socket:[103]", "socket:[105]", "/dev/nvidia0", NULL});
    struct jm_service_finder *finder = jm_service_finder_create(root, root);
    struct json_object *services = json_object_new_array();
    jm_services_find(finder, (int[]){80, 8001, 9}, 3, false, 0, services);
    assert_json(jm_json_at(services, 0),
                "{'port':80,'listening':true,'pid':4200010,'name':'web) x','stopped':false,"
                "'owners':[4200010],'children':[4200011],'opens_gpu':true,'cpu_seconds':4,"
                "'wait_seconds':1,'throttled_seconds':0.25,"
                "'calls':[{'port':8001},{'address':'10.0.0.2','port':9000}]}");
    assert_contains(jm_json_text(jm_json_at(services, 1), "trouble"), "another user's");
    assert_json(jm_json_at(services, 2), "{'port':9,'listening':false}");

    struct jm_cpu_user users[] = {
        {4200011, "worker", 4, 0}, {4200020, "database", 1, 1}, {4200021, "backup", 0.6, 0.01}};
    jm_put_rival(&(struct jm_cpu_users){users, 3}, services, jm_json_at(services, 0));
    assert_json(jm_json_get(jm_json_at(services, 0), "rival"),
                "{'pid':4200021,'name':'backup','cores':0.6}");
    json_object_put(services);
    jm_service_finder_destroy(finder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_a_listener_is_found_with_its_family_and_its_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
