/* What the stand-in for NVML answers. The file that NVML_SCENARIO names is written by
 * tests/e2e/gpus.py, and is read again whenever it is replaced. Its lines are
 *
 *     answer DEVICE CALL ARGUMENT VALUE...     numbers, or one text
 *     fault DEVICE CALL HOW                    an error code, or one of `enum fault`
 *
 * The system is device 0. In a fault, device -1 and the call * stand for all, and a call includes
 * its later versions. A call that has no answer is not supported. */
#ifndef JM_TESTS_GPU_SCENARIO_H
#define JM_TESTS_GPU_SCENARIO_H

#include <stdbool.h>

#include "collect/gpu/nvml.h"

#define SYSTEM 0
#define DEVICES_MAX 256

enum call {
#define X(name, ...) name,
    JM_NVML_FUNCTIONS(X)
#undef X
    CALL_COUNT,
};

enum fault {
    HANG = -1,
    CRASH = -2,
    EXIT = -3
};

struct answer {
    struct answer *next;
    long argument;
    long double values[4]; /* Wide enough for any 64-bit number. */
    char text[96];
};

/* Every call starts here, and goes on if this gives 0. With NVML_CALLS, logs it to that file. */
int scenario_enter(int device, enum call call);

/* They last until the next call enters. NULL if there is none. */
const struct answer *scenario_answers(int device, enum call call);
const struct answer *scenario_answer(int device, enum call call, long argument);

double scenario_now(void);

#endif
