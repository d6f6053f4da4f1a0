#include "formats/starters.h"

#include <string.h>

#include "base/array.h"

#define SLURM_OPTIONS                                                                             \
    .valued = "A account acctg-freq B extra-node-info b begin bb bbf bcast-exclude C constraint " \
              "c cpus-per-task cluster-constraint comment container container-id container-env "  \
              "container-image container-mounts container-name container-save container-workdir " \
              "cores-per-socket cpu-bind cpu-freq cpus-per-gpu d dependency deadline delay-boot " \
              "e error epilog extra G gpus gid gpu-bind gpu-freq gpus-per-node gpus-per-socket "  \
              "gpus-per-task gres gres-flags het-group hint i input J job-name jobid L licenses " \
              "M clusters m distribution mail-type mail-user mcs-label mem mem-bind mem-per-cpu " \
              "mem-per-gpu mincpus mpi msg-timeout network ntasks-per-core ntasks-per-gpu "       \
              "ntasks-per-socket o output open-mode p partition power prefer priority profile "   \
              "prolog q qos r relative reservation S core-spec segment signal slurmd-debug "      \
              "sockets-per-node switches T threads t time task-epilog task-prolog thread-spec "   \
              "threads-per-core time-min tmp tres-bind tres-per-task uid W wait wckey x exclude", \
    .ranks = "n ntasks", .ranks_per_node = "ntasks-per-node tasks-per-node", .nodes = "N nodes",  \
    .hosts = "w nodelist F nodefile", .folder = "D chdir", .sets_env = "export"

#define FLUX_OPTIONS                                                                            \
    .valued = "B bank c cores-per-task g gpus-per-task cores tasks-per-core gpus-per-node q "   \
              "queue t time-limit o setopt S setattr add-file urgency job-name env env-remove " \
              "env-file rlimit input output error dependency requires begin-time signal flags " \
              "taskmap cc bcc conf",                                                            \
    .ranks = "n ntasks", .ranks_per_node = "tasks-per-node", .nodes = "N nodes", .folder = "cwd"

#define DOCKER_OPTIONS                                                                            \
    .verbs = "run exec", .kind = JM_STARTER_CONTAINER, .operands = 1, .mount = "--volume",        \
    .switches = "D debug tls tlsverify d detach i interactive t tty P publish-all q quiet rm "    \
                "rmi init privileged read-only read-only-tmpfs no-healthcheck oom-kill-disable "  \
                "sig-proxy disable-content-trust use-api-socket env-host http-proxy no-hosts "    \
                "replace rootfs tls-verify passwd unsetenv-all remote help gpu mpi nccl scratch " \
                "cfs home"

static const struct jm_starter starters[] = {
    {"srun", .kind = JM_STARTER_LAUNCHER, .has_sections = true, .detached = true, SLURM_OPTIONS},
    /* Open MPI, Hydra, Intel MPI and PALS share these names, so their options are pooled. */
    {"mpirun mpiexec orterun prterun oshrun mpirun.openmpi mpiexec.openmpi mpirun.mpich "
     "mpiexec.mpich mpiexec.hydra",
     .kind = JM_STARTER_LAUNCHER, .whole_words = true, .has_sections = true,
     .valued = "am bind-to binding bootstrap bootstrap-exec bootstrap-exec-args cartofile cf "
               "cpu-bind cpu-list cpu-set debugger demux depth display envlist errfile-pattern "
               "genvexcl genvlist gpu-bind gtool hnp iface launch-agent launcher launcher-exec "
               "localhost map-by mem-bind membind nameserver ompi-server order-nodes "
               "outfile-pattern output output-filename personality pmi ppr prefix preload-files "
               "prepend-pattern rank-by report-events report-pid report-uri rmk runtime-options "
               "stdin timeout topolib tune usize xml-file xterm",
     .pairs = "mca gmca omca prtemca pmixmca gpmixmca env genv", .ranks = "n np c",
     .ranks_per_node = "N npernode ppn perhost",
     .hosts = "H host hosts hostlist f hostfile machine machinefile default-hostfile rf rankfile",
     .folder = "wd wdir gwdir path", .program_file = "app configfile", .sets_env = "x env genv"},
    {"aprun", .kind = JM_STARTER_LAUNCHER, .whole_words = true, .has_sections = true,
     .detached = true,
     .valued = "a cc cp cpu-binding d cpus-per-pe E F j m p r S sl sn t p-state p-governor",
     .ranks = "n pes", .ranks_per_node = "N pes-per-node", .hosts = "L l node-list",
     .folder = "wdir", .sets_env = "e environment-override"},
    {"jsrun", .kind = JM_STARTER_LAUNCHER, .detached = true,
     .valued = "a tasks_per_rs b bind c cpu_per_rs d launch_distribution e stdio_mode g gpu_per_rs "
               "k stdio_stderr K rs_per_socket l latency_priority m memory_per_rs M smpiargs n nrs "
               "o stdio_stdout r rs_per_host t stdio_input x exclude_hosts D env_no_propagate",
     .ranks = "p np", .folder = "h chdir", .program_file = "f appfile U erf_input",
     .sets_env = "E env"},
    {"flux", "run", .kind = JM_STARTER_LAUNCHER, .detached = true, FLUX_OPTIONS},
    {"ibrun", .kind = JM_STARTER_LAUNCHER, .whole_words = true, .valued = "o", .ranks = "n np"},
    {"torchrun torch.distributed.run torch.distributed.launch", .kind = JM_STARTER_LAUNCHER,
     .valued = "rdzv-backend rdzv-endpoint rdzv-id rdzv-conf max-restarts monitor-interval "
               "start-method role log-dir r redirects t tee local-ranks-filter node-rank "
               "master-addr master-port local-addr logs-specs event-log-handler numa-binding",
     .ranks_per_node = "nproc-per-node", .nodes = "nnodes"},

    {"docker nerdctl", DOCKER_OPTIONS, .detached = true},
    {"podman podman-hpc", DOCKER_OPTIONS},
    {"apptainer singularity", "exec run shell", .kind = JM_STARTER_CONTAINER, .operands = 1,
     .valued = "add-caps app apply-cgroups authfile B bind blkio-weight config cpu-shares cpus "
               "cpuset-cpus cpuset-mems cwd dns drop-caps env env-file fusemount H home hostname "
               "memory memory-reservation memory-swap mount network network-args no-mount o "
               "overlay pem-path pids-limit pwd S scratch shell security W workdir",
     .mount = "--bind"},
    {"enroot", "start", .kind = JM_STARTER_CONTAINER, .operands = 1,
     .valued = "c conf e env m mount rc", .mount = "--mount"},
    /* Shifter mounts only folders that the site allows; it shows the shared file systems anyway. */
    {"shifter", .kind = JM_STARTER_CONTAINER, .valued = "i image V volume e env env-file m module"},
    {"ch-run", .kind = JM_STARTER_CONTAINER, .operands = 1,
     .valued = "b bind c cd g gid u uid m mount s storage join-ct join-pid join-tag unset-env",
     .mount = "--bind"},

    {"ssh", .kind = JM_STARTER_REMOTE, .operands = 1,
     .valued = "B b c D E e F I i J L l m O o P p Q R S W w"},
    {"flux", "submit", .kind = JM_STARTER_REMOTE, FLUX_OPTIONS},
    {"flux", "batch", .kind = JM_STARTER_SUBMITTER},
    {"sbatch qsub bsub", .kind = JM_STARTER_SUBMITTER},

    {"salloc", SLURM_OPTIONS},
    {"env", .valued = "S split-string", .folder = "C chdir", .sets_env = "u unset"},
    {"sudo", .clears_env = true, .valued = "C g group h host p prompt R r T t U u user",
     .folder = "D chdir"},
    {"time", .valued = "f format o output"},
    {"timeout", .operands = 1, .valued = "k kill-after s signal"},
    {"nice", .valued = "n adjustment"},
    {"ionice", .valued = "c class n classdata"},
    {"taskset chrt", .operands = 1},
    {"numactl", .valued = "C physcpubind c cpubind i interleave m membind N cpunodebind p "
                          "preferred P preferred-many"},
    {"stdbuf", .valued = "i input o output e error"},
    {"nohup setsid", .kind = JM_STARTER_PREFIX},
};

static bool same_char(char a, char b)
{
    return a == b || ((a == '_' || a == '-') && (b == '_' || b == '-'));
}

bool jm_list_has(const char *list, const char *name, size_t length)
{
    for (const char *item = list; item && *item;) {
        size_t size = strcspn(item, " "), same = 0;
        while (size == length && same < length && same_char(item[same], name[same]))
            same++;
        if (size == length && same == length)
            return true;
        item += size + (item[size] == ' ');
    }
    return false;
}

const struct jm_starter *jm_starter_find(const char *name, const char *verb)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < JM_COUNT(starters); i++) {
        const struct jm_starter *starter = &starters[i];
        if (jm_list_has(starter->names, name, length) &&
            (!verb || jm_list_has(starter->verbs, verb, strlen(verb))))
            return starter;
    }
    return NULL;
}

bool jm_starter_is(const struct jm_starter *starter, const char *name)
{
    size_t length = strlen(name);
    return starter && strcspn(starter->names, " ") == length &&
           strncmp(starter->names, name, length) == 0;
}
