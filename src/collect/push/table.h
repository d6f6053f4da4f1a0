/* A hash table whose links live in its items: small, and adding cannot fail. All zeroes is empty.
 */
#ifndef JM_COLLECT_PUSH_TABLE_H
#define JM_COLLECT_PUSH_TABLE_H

#include <stddef.h>
#include <stdint.h>

/* The first member of an item. */
struct jm_gw_node {
    struct jm_gw_node *next;
    uint32_t hash;
    uint32_t refs; /* The item's own; it fills what would be padding. */
};

struct jm_gw_table {
    struct jm_gw_node **chains;
    struct jm_gw_node *only_chain; /* Until there are `chains`. */
    size_t mask, count;
};

/* Frees the table and, with free(), its items. */
void jm_gw_table_free(struct jm_gw_table *table);

void jm_gw_table_add(struct jm_gw_table *table, struct jm_gw_node *node, uint32_t hash);
void jm_gw_table_remove(struct jm_gw_table *table, struct jm_gw_node *node);

/* The item with that hash after `item`, or with NULL the first. NULL at the end. */
void *jm_gw_table_match(const struct jm_gw_table *table, uint32_t hash, const void *item);
/* The same, over all items. */
void *jm_gw_table_next(const struct jm_gw_table *table, const void *item);

#endif
