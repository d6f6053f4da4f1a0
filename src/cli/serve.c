#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/api.h"
#include "cli/cli.h"

#define FLAGS_MAX 160

static const char *value_name(const struct jm_setting *setting)
{
    static const char *const names[] = {
        [JM_SETTING_TEXT] = "TEXT",  [JM_SETTING_SWITCH] = NULL,         [JM_SETTING_COUNT] = "N",
        [JM_SETTING_BYTES] = "SIZE", [JM_SETTING_DURATION] = "DURATION", [JM_SETTING_LIST] = "TEXT",
    };
    return setting->value && names[setting->kind] ? setting->value : names[setting->kind];
}

static const struct jm_flag *make_flags(void)
{
    static struct jm_flag flags[FLAGS_MAX + 1] = {
        {"config", 0, "FILE", "YAML with any of these flags as keys; SIGHUP reads it again"},
    };
    static char helps[FLAGS_MAX][200];
    size_t count = 1;
    for (const struct jm_setting *const *list = jm_daemon_settings(); *list; list++) {
        for (const struct jm_setting *setting = *list; setting->key; setting++) {
            if (setting->kind == JM_SETTING_TREE || !setting->help || count == FLAGS_MAX)
                continue;
            const char *fallback = setting->kind == JM_SETTING_SWITCH ? NULL : setting->fallback;
            snprintf(helps[count], sizeof helps[count], fallback ? "%s (default: %s)" : "%s",
                     setting->help, fallback);
            flags[count] = (struct jm_flag){setting->key, 0, value_name(setting), helps[count]};
            count++;
        }
    }
    return flags;
}

static int serve_main(const struct jm_args *args)
{
    struct jm_given_setting *given = calloc(args->flag_count + 1, sizeof *given);
    if (!given)
        return jm_cli_fail("no memory");
    struct jm_config_source source = {jm_daemon_settings(), jm_flag(args, "config"), given, 0};
    for (size_t i = 0; i < args->flag_count; i++)
        if (strcmp(args->flags[i].name, "config") != 0)
            given[source.flag_count++] =
                (struct jm_given_setting){args->flags[i].name, args->flags[i].value};
    struct jm_error err;
    int rc = jm_daemon_run(&source, jm_api_routes, &err);
    free(given);
    if (rc == -EINVAL)
        return jm_cli_misuse(args, "%s", err.message);
    return rc < 0 ? jm_cli_fail("%s", err.message) : JM_EXIT_OK;
}

const struct jm_command jm_command_serve = {
    .name = "serve",
    .usage = "[--listen HOST:PORT] [--config FILE] [FLAGS]",
    .summary = "Watch every job on this node, take pushes, and serve both over HTTP",
    .make_flags = make_flags,
    .main = serve_main,
};
