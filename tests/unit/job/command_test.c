#include "support/testing.h"

#include "base/array.h"
#include "job/command.h"

#define WORDS(...) ((char *const[]){__VA_ARGS__, NULL})

static void test_quotes_and_masks(void **state)
{
    (void)state;
    const struct {
        char *const *words;
        const char *shown;
    } cases[] = {
        {WORDS("lmp", "-in", "my file", ""), "lmp -in 'my file' ''"},
        {WORDS("a", "--hf-token", "s", "b"), "a --hf-token '***' b"},
        {WORDS("a", "--password=two words"), "a '--password=***'"},
        {WORDS("a", "--use-auth-token", "--fast"), "a --use-auth-token --fast"},
        {WORDS("a", "--max-tokens", "9", "--token-file=f"), "a --max-tokens 9 --token-file=f"},
        {WORDS("env", "WANDB_API_KEY=s", "a"), "env 'WANDB_API_KEY=***' a"},
        {WORDS("sh", "-c", "TOKEN=\"s s\" a --secret s; b"),
         "sh -c 'TOKEN=\"***\" a --secret ***; b'"},
        {WORDS("a", "https://me:s@h:80/p?token=s&n=1"), "a 'https://me:***@h:80/p?token=***&n=1'"},
        {WORDS("a", "http://h:80/x@y"), "a http://h:80/x@y"},
        {WORDS("a", "Authorization: Bearer s"), "a 'Authorization: Bearer ***'"},
        {WORDS("a", "hf_aaaaaaaaaaaaaaaaaaaaaaaa", "hf_train_model_with_a_long_name"),
         "a '***' hf_train_model_with_a_long_name"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_buffer out = {0};
        jm_add_command(&out, cases[i].words, SIZE_MAX);
        assert_string_equal(jm_buffer_text(&out), cases[i].shown);
        jm_buffer_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_quotes_and_masks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
