/* Parsed by hand, since getopt_long accepts any prefix of a flag, which a later flag could break,
 * and takes a negative number for one. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "job/paths.h"

static const struct jm_flag common_flags[] = {
    {"state-dir", 0, "DIR", "where jobs are kept (default: ~/.local/state/jobmeter)"},
    {"help", 'h', NULL, "show this help"},
    {0},
};

#define FLAG_WIDTH 22

static const struct jm_flag *flags_of(const struct jm_command *command)
{
    return command->make_flags ? command->make_flags() : command->flags;
}

static void add_flag_help(struct jm_buffer *out, const struct jm_flag *flags)
{
    for (const struct jm_flag *flag = flags; flag && flag->name; flag++) {
        char letter[8] = "", form[64];
        if (flag->letter)
            snprintf(letter, sizeof letter, "-%c, ", flag->letter);
        snprintf(form, sizeof form, "%s--%s %s", letter, flag->name,
                 flag->value ? flag->value : "");
        bool wide = strlen(form) > FLAG_WIDTH;
        if (wide)
            jm_buffer_printf(out, "  %s\n", form);
        jm_buffer_printf(out, "  %-*s %s\n", FLAG_WIDTH, wide ? "" : form, flag->help);
    }
}

static int print_help(const struct jm_command *command)
{
    struct jm_buffer out = {0};
    jm_buffer_printf(&out, "Usage: jobmeter %s %s\n\n%s.\n", command->name, command->usage,
                     command->summary);
    if (command->details)
        jm_buffer_printf(&out, "%s\n", command->details);
    jm_buffer_add_char(&out, '\n');
    add_flag_help(&out, flags_of(command));
    add_flag_help(&out, common_flags);
    return jm_cli_print(&out);
}

/* Sets `*value` to one that is joined to the flag, or to NULL. */
static const struct jm_flag *match(const struct jm_flag *flags, const char *word,
                                   const char **value)
{
    for (const struct jm_flag *flag = flags; flag && flag->name; flag++) {
        size_t length = strlen(flag->name);
        if (word[1] == flag->letter) {
            *value = word[2] ? word + 2 : NULL;
            return flag;
        }
        if (word[1] == '-' && strncmp(word + 2, flag->name, length) == 0 &&
            (!word[2 + length] || word[2 + length] == '=')) {
            *value = word[2 + length] ? word + 3 + length : NULL;
            return flag;
        }
    }
    return NULL;
}

static bool is_flag(const char *word)
{
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) && word[1] != '.';
}

static int parse(struct jm_args *args, int argc, char **argv)
{
    bool flags_ended = false;
    for (int i = 0; i < argc; i++) {
        if (flags_ended || !is_flag(argv[i])) {
            args->operands[args->operand_count++] = argv[i];
            flags_ended |= args->command->takes_command;
            continue;
        }
        if (strcmp(argv[i], "--") == 0) {
            flags_ended = true;
            continue;
        }
        const char *value = NULL;
        const struct jm_flag *flag = match(flags_of(args->command), argv[i], &value);
        if (!flag && !(flag = match(common_flags, argv[i], &value)))
            return jm_cli_misuse(args, "unknown flag %s", argv[i]);
        if (value && !flag->value)
            return jm_cli_misuse(args, "--%s takes no value", flag->name);
        if (flag->value && !value && i + 1 < argc && strcmp(argv[i + 1], "--") != 0)
            value = argv[++i];
        if (flag->value && (!value || !*value))
            return jm_cli_misuse(args, "--%s needs a value: %s", flag->name, flag->value);
        args->flags[args->flag_count++] = (struct jm_given_flag){flag->name, value ? value : ""};
    }
    return JM_EXIT_OK;
}

static int check_and_run(const struct jm_args *args)
{
    const struct jm_command *command = args->command;
    if (jm_flag(args, "help"))
        return print_help(command);
    if (args->operand_count < command->min_operands)
        return jm_cli_misuse(args, command->takes_command ? "no command to run"
                                                          : "an argument is missing");
    if (args->operand_count > command->max_operands)
        return jm_cli_misuse(args, "unexpected argument %s", args->operands[command->max_operands]);
    return command->main(args);
}

int jm_cli_dispatch(const struct jm_command *command, int argc, char **argv)
{
    struct jm_args args = {
        .command = command,
        .flags = calloc((size_t)argc + 1, sizeof *args.flags),
        .operands = calloc((size_t)argc + 1, sizeof *args.operands),
    };
    int status = args.flags && args.operands ? parse(&args, argc, argv) : jm_cli_fail("no memory");
    if (status == JM_EXIT_OK && args.operands)
        status = check_and_run(&args);
    free(args.flags);
    free(args.operands);
    return status;
}

const char *jm_flag(const struct jm_args *args, const char *name)
{
    for (size_t i = args->flag_count; i-- > 0;)
        if (strcmp(args->flags[i].name, name) == 0)
            return args->flags[i].value;
    return NULL;
}

const char *jm_cli_state_dir(const struct jm_args *args, char path[PATH_MAX])
{
    struct jm_error err;
    if (jm_state_dir(jm_flag(args, "state-dir"), path, PATH_MAX, &err) == 0)
        return path;
    jm_cli_warn("%s", err.message);
    return NULL;
}
