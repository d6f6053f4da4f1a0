#include "cli/cli.h"
#include "formats/units.h"
#include "store/compat/proxy_import.h"

static void say_refused(const char *path, const char *why)
{
    jm_cli_warn("%s: %s", path, why);
}

static int import_main(const struct jm_args *args)
{
    char state_dir[PATH_MAX];
    struct jm_import import = {.state_dir = jm_cli_state_dir(args, state_dir),
                               .refused = say_refused};
    struct jm_error err;
    if (!import.state_dir)
        return JM_EXIT_FAILURE;
    if (jm_proxy_import(&import, args->operands[0], &err) < 0)
        return jm_cli_fail("%s", err.message);
    struct jm_buffer out = {0};
    jm_buffer_printf(&out, "Imported %zu profile%s", import.imported,
                     jm_plural((double)import.imported));
    if (import.present)
        jm_buffer_printf(&out, "; %zu already in the archive", import.present);
    if (import.failed)
        jm_buffer_printf(&out, "; %zu refused", import.failed);
    jm_buffer_add(&out, ".\n");
    int status = jm_cli_print(&out);
    return import.failed ? JM_EXIT_FAILURE : status;
}

const struct jm_command jm_command_import = {
    .name = "import",
    .usage = "DIR",
    .summary = "Bring the Metric Proxy's stored profiles into the archive",
    .details = "DIR is the proxy's prefix, such as ~/.proxyprofiles, its profiles folder, or one\n"
               "profile. It is only read, and importing it again changes nothing.",
    .min_operands = 1,
    .max_operands = 1,
    .main = import_main,
};
