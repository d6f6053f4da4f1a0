#include "sinks/compat/guest.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "formats/library.h"
#include "loop/queue.h"

#define FUNCTIONS(X) X(OPENSSL_init_crypto) X(OPENSSL_thread_stop)
JM_LIBRARY(crypto, JM_LIBRARY_CRYPTO, FUNCTIONS)

#define EXIT_CHECK_NS (20 * JM_NS_PER_MS)
#define EXIT_PATIENCE_SECONDS 1

/* It also guards the list of queues, which expects one loop to a process. */
static pthread_mutex_t door = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool exiting;

static void on_process_exit(void)
{
    atomic_store(&exiting, true);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += EXIT_PATIENCE_SECONDS;
    if (pthread_mutex_timedlock(&door, &deadline) == 0)
        pthread_mutex_unlock(&door);
}

static void on_forked(void)
{
    pthread_mutex_init(&door, NULL);
}

static void set_hooks(void)
{
    /* OpenSSL sets its own exit handler here, if it has not yet, so ours will run before it. */
    crypto.OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CRYPTO_STRINGS, NULL);
    atexit(on_process_exit);
    pthread_atfork(NULL, NULL, on_forked);
}

int jm_guest_enter(struct jm_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int rc = load_crypto(err);
    if (rc < 0)
        return rc;
    pthread_once(&once, set_hooks);
    pthread_mutex_lock(&door);
    if (!atomic_load(&exiting))
        return 0;
    pthread_mutex_unlock(&door);
    return jm_fail(err, -ECANCELED, "the process is exiting");
}

void jm_guest_leave(void)
{
    /* Else the thread would do this as it ends, which may be during an exit. */
    crypto.OPENSSL_thread_stop();
    pthread_mutex_unlock(&door);
}

struct visit {
    struct jm_loop *loop;
    struct jm_watch *timer;
    struct jm_response *out;
};

static void check_for_exit(void *context)
{
    struct visit *visit = context;
    if (!atomic_load(&exiting)) {
        jm_timer_set(visit->timer, EXIT_CHECK_NS);
        return;
    }
    visit->out->code = jm_fail(&visit->out->error, -ECANCELED, "the process is exiting");
    jm_loop_stop(visit->loop);
}

static void on_response(void *context, struct jm_response *response)
{
    struct visit *visit = context;
    jm_loop_stop(visit->loop);
    *visit->out = *response;
    response->body = (struct jm_buffer){0};
}

int jm_guest_fetch(const struct jm_fetch *fetch, struct jm_response *out)
{
    struct visit visit = {.out = out};
    *out = (struct jm_response){0};
    if ((out->code = jm_loop_create(&visit.loop, &out->error)) < 0)
        return out->code;
    struct jm_http_client *client = NULL;
    if ((visit.timer = jm_watch_timer(visit.loop, check_for_exit, &visit)) &&
        jm_http_client_create(visit.loop, &client) == 0 &&
        jm_http_start(client, fetch, on_response, &visit)) {
        jm_timer_set(visit.timer, 0);
        jm_loop_run(visit.loop);
    } else {
        out->code = jm_fail(&out->error, -ENOMEM, "no memory for the request");
    }
    jm_watch_destroy(visit.timer);
    jm_http_client_destroy(client);
    /* A stuck lookup of a name still needs the loop. */
    if (jm_queue_drain_all(0))
        jm_loop_destroy(visit.loop);
    return out->code;
}
