/* Keeps what was seen of an object until its owner is, since only that says which job it is of. */
#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "collect/kube/state.h"

/* Longer than a watch's longest backoff. */
#define PATIENCE_SECONDS 20.0

struct waiting {
    STAILQ_ENTRY(waiting) link;
    struct jm_kube_news news;
    struct jm_kube_object object;
};

struct jm_kube_awaited {
    LIST_ENTRY(jm_kube_awaited) link;
    STAILQ_HEAD(, waiting) queue; /* Never empty. */
    char uid[JM_KUBE_UID_SIZE];
};

static const struct jm_kube_shelf *owner_shelf(const struct jm_kube *kube,
                                               const struct jm_kube_object *object)
{
    return &kube->shelves[object->owner_kind - kube->schema->resources.items];
}

int jm_kube_await_owner(struct jm_kube *kube, const struct jm_kube_news *news)
{
    const char *uid = news->object->owner_uid;
    struct jm_kube_awaited *awaited = jm_map_get(&kube->awaited_index, uid, strlen(uid));
    const struct jm_kube_shelf *shelf = owner_shelf(kube, news->object);
    /* A kind that has just been installed is found within the patience. */
    bool hopeless = shelf->out_of_reach && news->change == JM_KUBE_LISTED;
    if (!awaited && hopeless) {
        struct jm_kube_job *job = jm_kube_add_unseen_job(kube, news);
        return job ? jm_kube_apply(kube, news, job) : -ENOMEM;
    }
    struct waiting *waiting = malloc(sizeof *waiting);
    if (!waiting)
        return -ENOMEM;
    *waiting = (struct waiting){.news = *news, .object = *news->object};
    waiting->news.object = &waiting->object;
    if (!awaited) {
        if ((awaited = calloc(1, sizeof *awaited)))
            jm_copy_text(awaited->uid, sizeof awaited->uid, uid);
        if (!awaited || jm_map_put(&kube->awaited_index, awaited->uid, strlen(uid), awaited) < 0) {
            free(awaited);
            free(waiting);
            return -ENOMEM;
        }
        STAILQ_INIT(&awaited->queue);
        LIST_INSERT_HEAD(&kube->awaited, awaited, link);
    }
    STAILQ_INSERT_TAIL(&awaited->queue, waiting, link);
    return 0;
}

/* Without a job, what waited is dropped. */
static int release(struct jm_kube *kube, struct jm_kube_awaited *awaited, struct jm_kube_job *job)
{
    int rc = 0;
    LIST_REMOVE(awaited, link);
    jm_map_remove(&kube->awaited_index, awaited->uid, strlen(awaited->uid));
    for (struct waiting *waiting = STAILQ_FIRST(&awaited->queue), *next; waiting; waiting = next) {
        next = STAILQ_NEXT(waiting, link);
        if (job && jm_kube_apply(kube, &waiting->news, job) < 0)
            rc = -ENOMEM;
        if (job && waiting->news.change != JM_KUBE_LISTED)
            jm_kube_judge(kube, waiting->news.now);
        free(waiting);
    }
    free(awaited);
    return rc;
}

int jm_kube_owner_came(struct jm_kube *kube, const char *uid, struct jm_kube_job *job)
{
    struct jm_kube_awaited *awaited = jm_map_get(&kube->awaited_index, uid, strlen(uid));
    return awaited ? release(kube, awaited, job) : 0;
}

/* Jobs that wait go first, since others may wait for them in turn. */
static struct jm_kube_awaited *most_overdue(struct jm_kube *kube, double now)
{
    struct jm_kube_awaited *awaited, *found = NULL;
    LIST_FOREACH(awaited, &kube->awaited, link)
    {
        const struct waiting *first = STAILQ_FIRST(&awaited->queue);
        if (now - first->news.now < PATIENCE_SECONDS || owner_shelf(kube, &first->object)->listing)
            continue;
        found = awaited;
        if (kube->schema->resources.items[first->news.resource].role == JM_KUBE_JOB)
            break;
    }
    return found;
}

void jm_kube_awaited_expire(struct jm_kube *kube, double now)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): release() takes it off the list. */
    for (struct jm_kube_awaited *awaited; (awaited = most_overdue(kube, now));)
        release(kube, awaited, jm_kube_add_unseen_job(kube, &STAILQ_FIRST(&awaited->queue)->news));
}

void jm_kube_awaited_free(struct jm_kube *kube)
{
    for (struct jm_kube_awaited *awaited = LIST_FIRST(&kube->awaited), *next; awaited;
         awaited = next) {
        next = LIST_NEXT(awaited, link);
        release(kube, awaited, NULL);
    }
    jm_map_free(&kube->awaited_index);
}
