/* Writes the archive of a made-up job "large" into a state folder: 10,000 MPI ranks on 1,250 hosts,
 * of which rank 7,777 is late. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "formats/profile_file.h"
#include "store/archive.h"

#define HOSTS 1250
#define RANKS_EACH 8
#define FUNCTIONS 12
#define START 1.7e9
#define SECONDS 1000.0

static void add_rank(struct jm_profile *part, int number)
{
    struct jm_place place = {JM_LAUNCHER_OPEN_MPI, number, HOSTS * RANKS_EACH};
    struct jm_rank *rank = jm_profile_rank(part, place);
    struct jm_rank_mpi *mpi = jm_tally_rank(&part->tally, place);
    double wait = number == 7777 ? 20.5 : 300 + number % 97 / 9.7;
    rank->activity = (struct jm_activity){SECONDS, SECONDS, 0.1, 0};
    rank->usage.user_seconds = SECONDS;
    mpi->time = (struct jm_call_time){.mpi_seconds = wait, .mpi_cpu_seconds = wait};
    for (int i = 0; i < FUNCTIONS; i++) {
        struct jm_call call = {.calls = 1000, .seconds = wait / FUNCTIONS, .bytes = 1e6};
        snprintf(call.name, sizeof call.name, "MPI_Function%d", i);
        jm_rank_mpi_add_call(mpi, &call);
    }
}

int main(int argc, char **argv)
{
    for (int host = 0; argc == 2 && host < HOSTS; host++) {
        char name[32];
        struct jm_profile part;
        struct jm_buffer bytes = {0};
        snprintf(name, sizeof name, "n%d", host);
        jm_profile_init(&part);
        jm_copy_text(part.identity.launch, sizeof part.identity.launch, "0000000000000001");
        jm_set_text(&part.identity.job_id, "large");
        jm_set_text(&part.identity.node, name);
        part.start_time = START;
        part.beat_time = START + SECONDS;
        jm_profile_set_bare_run(&part, false);
        for (int i = 0; i < RANKS_EACH; i++)
            add_rank(&part, host * RANKS_EACH + i);
        jm_profile_encode(&part, &bytes);
        if (jm_archive_save(argv[1], "large", name, bytes.data, bytes.size, NULL) < 0)
            return 1;
        jm_buffer_free(&bytes);
        jm_profile_free(&part);
    }
    return 0;
}
