/* libFuzzer's way in. FUZZ_TARGET names the target. */
#include <stdio.h>
#include <stdlib.h>

#include "fuzz/targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static fuzz_target *target;
    if (!target) {
        const char *name = getenv("FUZZ_TARGET");
        if (!name || !(target = fuzz_find(name))) {
            fputs("FUZZ_TARGET names no target of tests/fuzz/targets.h\n", stderr);
            exit(2);
        }
        setenv("CMOCKA_TEST_ABORT", "1", 1);
    }
    if (size)
        target((const char *)data, size);
    return 0;
}
