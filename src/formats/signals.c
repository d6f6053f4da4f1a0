#include "formats/signals.h"

#include <signal.h>
#include <stdio.h>

#include "base/array.h"
#include "base/text.h"

struct jm_figure jm_signal_name(double number)
{
#define X(name) {name, #name},
    static const struct {
        int number;
        const char *name;
    } signals[] = {X(SIGHUP) X(SIGINT) X(SIGQUIT) X(SIGILL) X(SIGTRAP) X(SIGABRT) X(SIGBUS)
                       X(SIGFPE) X(SIGKILL) X(SIGUSR1) X(SIGSEGV) X(SIGUSR2) X(SIGPIPE) X(SIGALRM)
                           X(SIGTERM) X(SIGXCPU) X(SIGXFSZ) X(SIGSYS)};
#undef X
    struct jm_figure result;
    snprintf(result.text, sizeof result.text, "signal %.20s", jm_amount(number).text);
    for (size_t i = 0; i < JM_COUNT(signals); i++)
        if (signals[i].number == number)
            jm_copy_text(result.text, sizeof result.text, signals[i].name);
    return result;
}
