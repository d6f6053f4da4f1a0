/* Finds the program in a command line, behind launchers, containers and prefixes such as env. */
#ifndef JM_FORMATS_COMMAND_LINE_H
#define JM_FORMATS_COMMAND_LINE_H

#include <stdbool.h>
#include <stddef.h>

#include "formats/starters.h"

/* A line with more programs than this counts as `programs_hidden`. */
#define JM_MAX_SECTIONS 32

/* One program of the line. The numbers are indices of words. */
struct jm_section {
    size_t program; /* Equal to `end` if the line names none. */
    size_t end;
    /* A container, remote shell or submitter that the program lies behind, or NULL. */
    const struct jm_starter *gate;
    size_t gate_name;
    size_t gate_options; /* Where one more option can go. */
    struct jm_engine_options {
        bool clean_env;   /* The host's variables stay outside. */
        bool literal_env; /* Those given for the inside are not expanded. */
        bool sets_env;    /* Its options give variables for the inside. */
        bool writable;    /* It runs in the image itself, and can bind only what that has. */
    } engine;             /* Apptainer's. */
};

struct jm_command_line {
    char *const *words;
    size_t count;

    /* The outermost launcher, or NULL. One further in counts as the program. */
    const struct jm_starter *launcher;
    size_t launcher_name;
    size_t launcher_options;
    /* What its options ask for: 0 if they do not say, -1 if it is no plain number. */
    int ranks;
    int ranks_per_node;
    int nodes;
    bool names_hosts;
    bool programs_hidden; /* They are listed in a file. */
    bool changes_folder;

    /* These are 0 if there is none. */
    size_t image_option;  /* srun's --container-image. */
    size_t mounts_value;  /* The word that holds the value of its --container-mounts. */
    size_t module_option; /* torchrun's -m. */
    bool runs_python;     /* torchrun hands the program to Python. */

    /* The starter that replaces or drops LD_PRELOAD, by the word that names it; or NULL. */
    const char *preload_changer;
    const char *new_preload; /* What it sets; "" for nothing. */
    bool clears_env;

    struct jm_section sections[JM_MAX_SECTIONS];
    size_t section_count; /* At least 1. */
};

/* `words` ends with NULL, and must outlive the result. Any words are safe. */
void jm_command_line_split(char *const *words, struct jm_command_line *out);

/* These two take a command as it is stored. They split it at every space, which at worst finds the
 * wrong word. */
bool jm_has_launcher(const char *command);
/* The command without its launcher: what is the same at every size. Points into `command`. */
const char *jm_program_of(const char *command);

/* How many ranks the launcher will start, or 0 if that cannot be told. `env` is like environ. */
int jm_command_line_ranks(const struct jm_command_line *line, char *const *env);

/* Whether the ranks may run where they are not the launcher's descendants. */
bool jm_command_line_may_leave(const struct jm_command_line *line, char *const *env);

/* Whether its program runs in Apptainer or Singularity, which one more --bind would not harm. */
bool jm_section_takes_binds(const struct jm_section *section);

bool jm_is_python(const char *path);

#endif
