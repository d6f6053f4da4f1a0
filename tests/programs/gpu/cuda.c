/* A stand-in for libcuda.so.1, as much of it as tests/hardware/load.py calls. Its GPU has the UUID
 * in CUDA_STANDIN_UUID. It appends "pid bytes" to the file CUDA_STANDIN_LOG for each kernel. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_CONTEXT = 201,
    NOT_FOUND = 500
};

static char context, kernel;
static void *current;
static size_t allocated;
static uint64_t pending_ns;

int cuInit(unsigned flags)
{
    return flags ? INVALID_VALUE : 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid_v2(unsigned char *uuid, int device)
{
    const char *digits = getenv("CUDA_STANDIN_UUID");
    for (size_t i = 0; digits && i < 16; i++)
        uuid[i] = (unsigned char)strtol((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    return device ? INVALID_VALUE : 0;
}

int cuDevicePrimaryCtxRetain(void **out, int device)
{
    *out = &context;
    return device ? INVALID_VALUE : 0;
}

int cuCtxSetCurrent(void *chosen)
{
    current = chosen;
    return 0;
}

int cuMemAlloc_v2(uint64_t *address, size_t size)
{
    *address = 1ULL << 40;
    allocated = size;
    return current != &context ? INVALID_CONTEXT : size >> 36 ? OUT_OF_MEMORY : 0;
}

int cuMemsetD8_v2(uint64_t address, unsigned char byte, size_t size)
{
    (void)byte;
    return address == 1ULL << 40 && size <= allocated ? 0 : INVALID_VALUE;
}

int cuModuleLoadData(void **module, const char *image)
{
    *module = strdup(image);
    return 0;
}

int cuModuleGetFunction(void **function, const char *module, const char *name)
{
    char entry[64];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    *function = &kernel;
    return strstr(module, entry) ? 0 : NOT_FOUND;
}

int cuLaunchKernel(void *function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared, void *stream,
                   void **parameters, void **extra)
{
    const char *path = getenv("CUDA_STANDIN_LOG");
    if (function != &kernel || !(x && y && z && block_x && block_y && block_z) || shared ||
        stream || extra || !path)
        return INVALID_VALUE;
    FILE *log = fopen(path, "ae");
    if (log) {
        fprintf(log, "%d %zu\n", getpid(), allocated);
        fclose(log);
    }
    pending_ns = *(const uint64_t *)parameters[0];
    return 0;
}

int cuCtxSynchronize(void)
{
    return usleep((useconds_t)(pending_ns / 1000));
}
