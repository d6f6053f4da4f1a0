/* Nodes, and the health of their pools. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/kube/state.h"

#define NO_POOL "none"
#define EMPTY_POOL_SECONDS 3600.0

struct jm_kube_pool {
    struct jm_kube_pool_view view;
    double time; /* Of its last change, up to which the two sums go. */
    double seconds, available_seconds;
    double loss_time; /* Of the first interruption that it has not recovered from, or 0. */
    char name[];
};

struct node {
    struct jm_kube_item item;
    struct jm_kube_pool *pool;
    struct jm_kube_node_facts facts;
    bool is_lost; /* It was ready, and is not. */
    char name[];
};

static struct jm_kube_pool *find_pool(struct jm_kube *kube, const char *name, double now)
{
    name = *name ? name : NO_POOL;
    for (size_t i = 0; i < kube->pool_count; i++)
        if (strcmp(kube->pools[i]->name, name) == 0)
            return kube->pools[i];
    size_t size = strlen(name) + 1;
    struct jm_kube_pool *pool = calloc(1, sizeof *pool + size);
    if (!pool || !JM_ARRAY_PUSH(kube->pools, kube->pool_count)) {
        free(pool);
        return NULL;
    }
    pool->view.name = memcpy(pool->name, name, size);
    pool->time = now;
    return kube->pools[kube->pool_count - 1] = pool;
}

/* A pool that was scaled down to nothing is not down. */
static void advance(struct jm_kube_pool *pool, double now)
{
    double seconds = pool->view.nodes > 0 || pool->loss_time > 0 ? fmax(now - pool->time, 0) : 0;
    pool->seconds += seconds;
    pool->available_seconds += pool->view.available ? seconds : 0;
    pool->time = now;
}

static void change_pool(struct jm_kube_pool *pool, int nodes, int ready, double now)
{
    advance(pool, now);
    struct jm_kube_pool_view *view = &pool->view;
    view->nodes += nodes;
    view->ready_nodes += ready;
    view->available = view->nodes > 0 && view->ready_nodes == view->nodes;
    /* Deleting a lost node mends nothing. */
    if (view->available && pool->loss_time > 0 && ready > 0) {
        view->recoveries++;
        view->recovery_seconds += fmax(now - pool->loss_time, 0);
        pool->loss_time = 0;
    }
}

static void lose(struct jm_kube *kube, const struct jm_kube_news *news, struct node *node,
                 double time)
{
    bool deleted = news->change == JM_KUBE_DELETED;
    node->is_lost = true;
    jm_kube_pods_follow_node(kube, node->name,
                             deleted                   ? "its node was deleted"
                             : node->facts.unreachable ? "its node stopped answering"
                                                       : "its node is not ready",
                             time);
    if (node->facts.scaled_down)
        return;
    enum jm_kube_loss loss = node->facts.preempted     ? JM_LOSS_preempted
                             : deleted                 ? JM_LOSS_deleted
                             : node->facts.unreachable ? JM_LOSS_unreachable
                                                       : JM_LOSS_not_ready;
    node->pool->view.interruptions[loss] += news->term == kube->term;
    if (!(node->pool->loss_time > 0))
        node->pool->loss_time = news->now;
}

static struct node *add_node(struct jm_kube *kube, const struct jm_kube_news *news,
                             struct jm_kube_pool *pool)
{
    size_t size = strlen(news->object->name) + 1;
    struct node *node = jm_kube_item_add(kube, news, sizeof *node + size, NULL);
    if (!node)
        return NULL;
    memcpy(node->name, news->object->name, size);
    jm_map_remove(&kube->nodes_by_name, node->name, size - 1);
    if (jm_map_put(&kube->nodes_by_name, node->name, size - 1, node) < 0) {
        jm_kube_item_remove(kube, &node->item);
        return NULL;
    }
    node->pool = pool;
    change_pool(pool, 1, 0, news->now);
    return node;
}

int jm_kube_take_node(struct jm_kube *kube, const struct jm_kube_news *news,
                      struct jm_kube_item *item)
{
    struct node *node = (struct node *)item;
    if (!node && !news->object)
        return 0;
    struct jm_kube_node_facts facts = news->object ? news->object->node : node->facts;
    struct jm_kube_pool *pool = find_pool(kube, facts.pool, news->now);
    if (!pool || (!node && !(node = add_node(kube, news, pool))))
        return -ENOMEM;
    bool deleted = news->change == JM_KUBE_DELETED, was_ready = node->facts.ready;
    bool ready = facts.ready && !deleted;
    if (pool != node->pool) {
        change_pool(node->pool, -1, -was_ready, news->now);
        change_pool(pool, 1, was_ready, news->now);
        node->pool = pool;
    }
    bool is_dated = facts.change_time != node->facts.change_time;
    double time = jm_kube_when(news, is_dated ? facts.change_time : 0, node->facts.change_time);
    node->facts = facts;
    change_pool(pool, -deleted, ready - was_ready, news->now);
    if (was_ready && !ready) {
        lose(kube, news, node, time);
    } else if (deleted && !node->is_lost) {
        jm_kube_pods_follow_node(kube, node->name, "its node was deleted", news->now);
    } else if (ready && node->is_lost) {
        node->is_lost = false;
        jm_kube_pods_follow_node(kube, node->name, NULL, time);
    }
    if (deleted) {
        if (jm_map_get(&kube->nodes_by_name, node->name, strlen(node->name)) == node)
            jm_map_remove(&kube->nodes_by_name, node->name, strlen(node->name));
        jm_kube_item_remove(kube, &node->item);
    }
    return 0;
}

bool jm_kube_node_is_down(const struct jm_kube *kube, const char *name)
{
    const struct node *node = jm_map_get(&kube->nodes_by_name, name, strlen(name));
    return node && node->is_lost;
}

void jm_kube_pools_zero_counts(struct jm_kube *kube)
{
    for (size_t i = 0; i < kube->pool_count; i++) {
        struct jm_kube_pool_view *view = &kube->pools[i]->view;
        memset(view->interruptions, 0, sizeof view->interruptions);
        view->recoveries = view->recovery_seconds = 0;
    }
}

void jm_kube_pools_expire(struct jm_kube *kube, double now)
{
    size_t kept = 0;
    for (size_t i = 0; i < kube->pool_count; i++) {
        struct jm_kube_pool *pool = kube->pools[i];
        if (isinf(now) || (pool->view.nodes == 0 && now - pool->time > EMPTY_POOL_SECONDS))
            free(pool);
        else
            kube->pools[kept++] = pool;
    }
    kube->pool_count = kept;
}

bool jm_kube_pool(const struct jm_kube *kube, size_t index, double now,
                  struct jm_kube_pool_view *out)
{
    if (index >= kube->pool_count)
        return false;
    struct jm_kube_pool pool = *kube->pools[index];
    advance(&pool, now);
    *out = pool.view;
    out->availability = pool.seconds > 0 ? pool.available_seconds / pool.seconds : NAN;
    return true;
}
