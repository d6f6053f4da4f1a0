#include "collect/gpu/nvml.h"

#include <dlfcn.h>

struct jm_nvml_functions jm_nvml;

bool jm_nvml_load(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return false;
#define X(name, ...) *(void **)&jm_nvml.name = dlsym(library, "nvml" #name);
    JM_NVML_FUNCTIONS(X)
#undef X
    return true;
}
