#include "formats/xid.h"

#include "support/testing.h"

static void test_each_spelling_of_the_kernels_line(void **state)
{
    (void)state;
    const struct {
        const char *line;
        int code;
        struct jm_pci_address address;
    } cases[] = {
        {"[ 12.5] NVRM: Xid (PCI:0000:9b:00): 119, pid=7, name=python, Timeout", 119, {0, 0x9b, 0}},
        {"NVRM: Xid (0008:03:01): 14, Channel 1", 14, {8, 3, 1}},
        {"NVRM: GPU 0000:29:00.0: GPU has fallen off the bus.", 79, {0, 0x29, 0}},
        {"NVRM: GPU 0000:29:00.0: RmInitAdapter failed!", 0, {0}},
        {"NVRM: Xid (PCI:0000:9b): 119", 0, {0}},
        {"NVRM: Xid (", 0, {0}},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct jm_pci_address address = {0};
        assert_int_equal(jm_xid_line_parse(cases[i].line, &address), cases[i].code);
        assert_memory_equal(&address, &cases[i].address, sizeof address);
    }
}

static void test_a_jobs_own_fault_or_a_clean_up_blames_no_host(void **state)
{
    (void)state;
    assert_true(jm_xid_explain(62).serious && jm_xid_explain(147).serious);
    assert_false(jm_xid_explain(31).serious || jm_xid_explain(45).serious ||
                 jm_xid_explain(999).serious);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_spelling_of_the_kernels_line),
        cmocka_unit_test(test_a_jobs_own_fault_or_a_clean_up_blames_no_host),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
