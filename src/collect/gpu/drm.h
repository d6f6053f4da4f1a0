/* AMD's and Intel's GPUs, through sysfs and the fdinfo of their clients. A read may block while a
 * GPU is reset, so only the child process makes them. */
#ifndef JM_COLLECT_GPU_DRM_H
#define JM_COLLECT_GPU_DRM_H

#include "collect/gpu/sample.h"

/* Whether there is any. `root` stands for /. Reads nothing that would wake one. */
bool jm_drm_is_present(const char *root);

struct jm_drm;
/* It and `root` last as long as the process. NULL without memory. */
struct jm_drm *jm_drm_create(const char *root);

/* Appends to the sample. With `slow`, also looks for new GPUs and clients. */
void jm_drm_read(struct jm_drm *drm, bool slow, struct jm_gpu_sample *sample);

#endif
