/* The processes that use AMD's and Intel's GPUs, as far as this user may see them. */
#ifndef JM_COLLECT_GPU_DRM_CLIENTS_H
#define JM_COLLECT_GPU_DRM_CLIENTS_H

#include "collect/gpu/sample.h"

/* All zeroes is none. */
struct jm_drm_clients {
    struct jm_drm_handle *handles;
    size_t count;
};

/* Goes through every process's descriptors, which is slow. */
void jm_drm_clients_find(struct jm_drm_clients *clients, const char *root);

/* Adds the processes of the sample's GPUs from `first_gpu` on. */
void jm_drm_clients_read(struct jm_drm_clients *clients, const char *root, size_t first_gpu,
                         struct jm_gpu_sample *sample);

/* A number that is all of a file's first word, in any of C's bases; or NAN. */
double jm_drm_number(const char *dir, const char *name);

#endif
