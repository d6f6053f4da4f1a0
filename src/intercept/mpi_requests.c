#include "intercept/mpi_requests.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/map.h"

struct persistent_send {
    jm_word request;
    uint64_t bytes;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct jm_map sends;

static void add(jm_word request, uint64_t bytes)
{
    struct persistent_send *send = malloc(sizeof *send);
    if (!send)
        return;
    *send = (struct persistent_send){request, bytes};
    if (jm_map_put(&sends, &send->request, sizeof request, send) < 0)
        free(send);
}

void jm_request_set(jm_word request, uint64_t bytes)
{
    pthread_mutex_lock(&lock);
    struct persistent_send *old = jm_map_get(&sends, &request, sizeof request);
    if (old)
        jm_map_remove(&sends, &request, sizeof request);
    free(old);
    if (bytes)
        add(request, bytes);
    pthread_mutex_unlock(&lock);
}

uint64_t jm_request_bytes(jm_word request)
{
    pthread_mutex_lock(&lock);
    const struct persistent_send *send = jm_map_get(&sends, &request, sizeof request);
    uint64_t bytes = send ? send->bytes : 0;
    pthread_mutex_unlock(&lock);
    return bytes;
}
