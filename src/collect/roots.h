#ifndef JM_COLLECT_ROOTS_H
#define JM_COLLECT_ROOTS_H

/* Where collectors find the kernel's files. Tests point these at fixtures. */
struct jm_roots {
    const char *proc;
    const char *sys;
};

#define JM_SYSTEM_ROOTS ((struct jm_roots){"/proc", "/sys"})

#endif
