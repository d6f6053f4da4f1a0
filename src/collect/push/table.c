#include "collect/push/table.h"

#include <stdlib.h>

static struct jm_gw_node *first_of(const struct jm_gw_table *table, size_t hash)
{
    return table->chains ? table->chains[hash & table->mask] : table->only_chain;
}

static struct jm_gw_node **chain_of(struct jm_gw_table *table, uint32_t hash)
{
    return table->chains ? &table->chains[hash & table->mask] : &table->only_chain;
}

static void link_node(struct jm_gw_table *table, struct jm_gw_node *node)
{
    struct jm_gw_node **chain = chain_of(table, node->hash);
    node->next = *chain;
    *chain = node;
    table->count++;
}

/* Without memory the chains only get longer. */
static void grow(struct jm_gw_table *table)
{
    struct jm_gw_table larger = {.mask = 2 * table->mask + 1};
    if (!(larger.chains = calloc(larger.mask + 1, sizeof(void *))))
        return;
    for (struct jm_gw_node *node = jm_gw_table_next(table, NULL), *next; node; node = next) {
        next = jm_gw_table_next(table, node);
        link_node(&larger, node);
    }
    free(table->chains);
    *table = larger;
}

void jm_gw_table_free(struct jm_gw_table *table)
{
    for (void *item = jm_gw_table_next(table, NULL), *next; item; item = next) {
        next = jm_gw_table_next(table, item);
        free(item);
    }
    free(table->chains);
    *table = (struct jm_gw_table){0};
}

void jm_gw_table_add(struct jm_gw_table *table, struct jm_gw_node *node, uint32_t hash)
{
    if (table->count > table->mask + table->mask / 2)
        grow(table);
    node->hash = hash;
    link_node(table, node);
}

void jm_gw_table_remove(struct jm_gw_table *table, struct jm_gw_node *node)
{
    struct jm_gw_node **link = chain_of(table, node->hash);
    while (*link != node)
        link = &(*link)->next;
    *link = node->next;
    table->count--;
}

void *jm_gw_table_match(const struct jm_gw_table *table, uint32_t hash, const void *item)
{
    const struct jm_gw_node *after = item;
    struct jm_gw_node *node = after ? after->next : first_of(table, hash);
    while (node && node->hash != hash)
        node = node->next;
    return node;
}

void *jm_gw_table_next(const struct jm_gw_table *table, const void *item)
{
    const struct jm_gw_node *after = item;
    struct jm_gw_node *node = after ? after->next : NULL;
    for (size_t i = after ? (after->hash & table->mask) + 1 : 0; !node && i <= table->mask; i++)
        node = first_of(table, i);
    return node;
}
