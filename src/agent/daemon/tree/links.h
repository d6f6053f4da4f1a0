/* A member's posts to its parent and to the root, with the token and TLS. */
#ifndef JM_AGENT_DAEMON_TREE_LINKS_H
#define JM_AGENT_DAEMON_TREE_LINKS_H

#include "agent/daemon/tree/state.h"

/* Checks a daemon's URL or HOST:PORT, and writes it as SCHEME://HOST:PORT and any path, with no
 * last slash. 0 or -EINVAL. */
int jm_tree_address_parse(const char *text, char out[JM_TREE_ADDRESS_MAX + 1],
                          struct jm_error *err);

/* Gets the answer to a post, which is empty if there was none, and returns as decoding it did. */
typedef int jm_tree_answered(void *context, uint64_t call, struct jm_span message,
                             struct jm_error *err);

struct jm_tree_links;

/* After the listener has started. NULL without memory. */
struct jm_tree_links *jm_tree_links_create(struct jm_daemon *daemon, jm_tree_answered *answered,
                                           void *context);
/* Cancels what is under way. */
void jm_tree_links_destroy(struct jm_tree_links *links);

/* As the member's `post` hook. */
void jm_tree_links_post(struct jm_tree_links *links, const char *address,
                        enum jm_tree_channel channel, struct jm_span message, uint64_t call);

/* A GET of another daemon of the tree. */
struct jm_fetch jm_tree_links_fetch(const struct jm_tree_links *links, const char *url);

const char *jm_tree_links_root(const struct jm_tree_links *links);
/* Where children reach this node, or "". */
const char *jm_tree_links_own_address(const struct jm_tree_links *links);
/* What it posts with, or NULL. It lasts until the next reload. */
const char *jm_tree_links_token(const struct jm_tree_links *links);

void jm_tree_links_describe(const struct jm_tree_links *links, struct jm_series_set *into);

#endif
