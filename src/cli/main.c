#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "cli/cli.h"
#include "collect/gpu/reader.h"

static const struct jm_command *const commands[] = {
#define X(name) &jm_command_##name,
    JM_COMMANDS(X)
#undef X
};

static void add_overview(struct jm_buffer *out)
{
    jm_buffer_add(out, "jobmeter shows where a job's time went.\n\n"
                       "Usage: jobmeter COMMAND [FLAGS]\n"
                       "       jobmeter run -- mpirun -np 4 ./solver\n\n");
    for (size_t i = 0; i < JM_COUNT(commands); i++)
        jm_buffer_printf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    jm_buffer_add(out, "\nEach takes --help. jobmeter --version prints the version.\n");
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    if (argc == 2 && strcmp(argv[0], JM_GPU_READER_NAME) == 0)
        _Exit(jm_gpu_reader_main(strtod(word, NULL) /
                                 1000)); /* The driver's exit handlers may hang. */
    for (size_t i = 0; i < JM_COUNT(commands); i++)
        if (strcmp(word, commands[i]->name) == 0)
            return jm_cli_dispatch(commands[i], argc - 2, argv + 2);

    struct jm_buffer out = {0};
    if (strcmp(word, "--version") == 0) {
        jm_buffer_add(&out, "jobmeter " JM_VERSION "\n");
        return jm_cli_print(&out);
    }
    add_overview(&out);
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        return jm_cli_print(&out);
    if (argc > 1)
        jm_cli_warn("unknown command %s", word);
    fputs(jm_buffer_text(&out), stderr);
    jm_buffer_free(&out);
    return JM_EXIT_USAGE;
}
