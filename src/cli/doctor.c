#include "cli/doctor.h"

#include <limits.h>

#include "agent/wrappers.h"
#include "cli/cli.h"

/* Returns the wrapper's path, or NULL. */
static const char *check_wrapper(struct jm_buffer *out, char path[PATH_MAX])
{
    struct jm_error err;
    /* Nothing is started from here, so the preload is only a trial. */
    if (jm_wrapper_find("mpi", path, PATH_MAX, &err) < 0 || jm_wrapper_preload(path, &err) < 0) {
        jm_doctor_row(out, "MPI wrapper", "no, so MPI calls are not counted: %s", err.message);
        return NULL;
    }
    jm_doctor_row(out, "MPI wrapper", "ok: %s", path);
    return path;
}

static int doctor_main(const struct jm_args *args)
{
    char state_path[PATH_MAX], wrapper_path[PATH_MAX];
    struct jm_buffer out = {0};
    struct jm_setup setup = {.state_dir = jm_cli_state_dir(args, state_path)};
    jm_buffer_add(&out, "jobmeter " JM_VERSION "\n");
    jm_doctor_heading(&out, "Setup");
    bool usable = jm_doctor_folders(&out, setup.state_dir);
    setup.mpi_wrapper = check_wrapper(&out, wrapper_path);
    jm_doctor_identity(&out);
    jm_doctor_processes(&out);
    jm_doctor_node(&out);
    jm_doctor_gpus(&out);
    bool found = !args->operand_count || jm_doctor_command(&out, args->operands, setup);
    jm_buffer_printf(&out, "\n%s\n",
                     !found    ? "jobmeter run would fail: the command cannot be started."
                     : !usable ? "The job would run, but not be recorded in full: see FAILED above."
                               : "jobmeter run will work here.");
    int status = jm_cli_print(&out);
    return usable && found ? status : JM_EXIT_FAILURE;
}

const struct jm_command jm_command_doctor = {
    .name = "doctor",
    .usage = "[-- CMD...]",
    .summary = "Say what can be measured here, and why the rest cannot",
    .details = "With CMD, also say how much of it `run` would see. CMD is not started.\n"
               "Exits 1 if a folder is unusable or CMD is missing.",
    .max_operands = INT_MAX,
    .takes_command = true,
    .main = doctor_main,
};
