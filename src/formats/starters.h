/* Programs that start other programs, and the grammar of their options. */
#ifndef JM_FORMATS_STARTERS_H
#define JM_FORMATS_STARTERS_H

#include <stdbool.h>
#include <stddef.h>

enum jm_starter_kind {
    JM_STARTER_PREFIX,    /* Runs the rest of its line here: env, nice. */
    JM_STARTER_LAUNCHER,  /* Starts ranks. */
    JM_STARTER_CONTAINER, /* Runs the rest of its line in an image. */
    JM_STARTER_REMOTE,    /* Runs the rest of its line elsewhere, or later: ssh, bsub. */
    JM_STARTER_SUBMITTER, /* Queues a script. */
};

/* Each list holds names with spaces between them, and may be NULL. Options have no dashes. */
struct jm_starter {
    const char *names;
    const char *verbs; /* If set, one of these must follow the name. */
    enum jm_starter_kind kind;
    int operands;      /* Words between the options and the program: an image, a host, a mask. */
    bool whole_words;  /* -np is one option, not two letters. */
    bool has_sections; /* A lone colon starts another program. */
    bool detached;     /* A daemon starts the processes, so they are nobody's children here. */
    bool clears_env;   /* Whatever its options say. */

    /* Options that take a value, besides those with a meaning below. If `switches` is set instead,
     * all but those do. */
    const char *valued;
    const char *switches;
    const char *pairs; /* Take a name and a value. */

    const char *ranks;
    const char *ranks_per_node;
    const char *nodes;
    const char *hosts;
    const char *folder;       /* Changes where a relative path leads. */
    const char *program_file; /* The programs are listed in a file. */
    const char *sets_env;

    const char *mount; /* A container's flag for SOURCE:TARGET, with its dashes. */
};

/* `verb` is the first word after the name that is no option, or NULL to accept any. */
const struct jm_starter *jm_starter_find(const char *name, const char *verb);

/* Whether the first `length` bytes of `name` are in the list. _ and - count as the same. */
bool jm_list_has(const char *list, const char *name, size_t length);

/* By its first name. `starter` may be NULL. */
bool jm_starter_is(const struct jm_starter *starter, const char *name);

#endif
