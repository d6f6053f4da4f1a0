/* Opens the library at argv[1], counts from threads, and closes it while they still live. */
#include <dlfcn.h>
#include <pthread.h>

#include <jobmeter.h>

#define THREADS 4

static __typeof__(jobmeter_counter_add) *add;
static jobmeter_counter *counter;
static pthread_barrier_t barrier;

static void *count(void *unused)
{
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 100000; i++)
        add(counter, 2.5);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count, NULL);
    void *library = argc == 2 ? dlopen(argv[1], RTLD_LAZY) : NULL;
    if (!library)
        return 1;
    __typeof__(jobmeter_counter_get) *get = dlsym(library, "jobmeter_counter_get");
    add = dlsym(library, "jobmeter_counter_add");
    counter = get("n_total", NULL);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    dlclose(library);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
