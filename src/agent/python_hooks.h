/* The hooks that `run` gives the job's Pythons, through python/shim/sitecustomize.py. */
#ifndef JM_AGENT_PYTHON_HOOKS_H
#define JM_AGENT_PYTHON_HOOKS_H

#include <stdbool.h>

#include "base/error.h"

struct jm_python_hooks {
    bool torch, goodput;
};

/* Sets them in this process's environment. Does nothing if there are none. */
int jm_python_hooks_export(struct jm_python_hooks hooks, struct jm_error *err);

/* Turns them off, and those that an enclosing `run` gave. */
void jm_python_hooks_drop(struct jm_python_hooks *hooks);

#endif
