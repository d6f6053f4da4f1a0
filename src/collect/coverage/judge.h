/* Turns what is known of a command line or a program into a profile's gaps. */
#ifndef JM_COLLECT_COVERAGE_JUDGE_H
#define JM_COLLECT_COVERAGE_JUDGE_H

#include <stdbool.h>
#include <stddef.h>

#include "collect/coverage/advice.h"
#include "collect/coverage/program.h"
#include "metrics/profile.h"

/* Further suspects are not followed up. */
#define JM_MAX_SUSPECTS 8

/* A program whose MPI calls may go uncounted. Only the tally can tell. */
struct jm_suspect {
    char *path;
    char *lost_by;     /* What took the wrapper out of its LD_PRELOAD: "" if unknown; or NULL. */
    char *command;     /* The one to advise, or NULL. */
    bool mpi_launched; /* So it is taken to use MPI, even if it loads it late. */
    struct jm_place place;
};

struct jm_judge {
    struct jm_setup setup;
    bool enters_apptainer; /* `run` carries its wrapper into the command's container. */
    bool ranks_may_leave;
    struct jm_suspect suspects[JM_MAX_SUSPECTS];
    size_t suspect_count;
};

void jm_judge_free(struct jm_judge *judge);

/* Whether the line's ranks or containers are out of sight. `env` is like environ. */
void jm_judge_reach(struct jm_judge *judge, const struct jm_command_line *line, char *const *env,
                    struct jm_profile *profile);

/* Whether the wrapper will reach the programs that the line names. */
void jm_judge_programs(struct jm_judge *judge, const struct jm_command_line *line, char *const *env,
                       struct jm_profile *profile);

/* Adds the gap for a program that no wrapper can enter. `command` may be NULL. */
void jm_judge_sealed(const char *name, enum jm_program_kind kind, const char *command,
                     struct jm_profile *profile);

/* Adds the gap for a process that cannot reach jobmeter's files. Takes over `command`. */
void jm_judge_contained(const char *name, char *command, struct jm_profile *profile);

/* Takes over `command`, and copies the other texts. */
void jm_judge_suspect(struct jm_judge *judge, const char *path, const char *lost_by, char *command,
                      bool mpi_launched, struct jm_place place);

void jm_judge_conclude(const struct jm_judge *judge, struct jm_profile *profile);

#endif
