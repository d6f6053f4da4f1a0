/* What /proc/PID/fdinfo says of one client of a GPU that the kernel's DRM drives. */
#ifndef JM_FORMATS_FDINFO_H
#define JM_FORMATS_FDINFO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct jm_drm_engine {
    char name[24];
    double busy;  /* Nanoseconds, or cycles if there is a `total`. */
    double total; /* NAN if the driver counts time. */
    double capacity;
};

struct jm_drm_client {
    char pci[32];
    uint64_t id;
    double memory_bytes; /* Of the GPU's own; NAN if it does not say. */
    struct jm_drm_engine engines[12];
    size_t engine_count;
};

/* False if it is no such client. */
bool jm_drm_client_parse(const char *text, struct jm_drm_client *out);

/* The use of its busiest engine since `before`, from 0 to 1, or NAN. A count that has dipped is put
 * back to what it was. */
double jm_drm_client_use(struct jm_drm_client *now, const struct jm_drm_client *before,
                         double seconds);

#endif
