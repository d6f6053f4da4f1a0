/* What each user takes of the daemon's memory, against limits that are the same for all. */
#ifndef JM_AGENT_DAEMON_OBSERVER_ACCOUNTS_H
#define JM_AGENT_DAEMON_OBSERVER_ACCOUNTS_H

#include <stdbool.h>
#include <sys/types.h>

#include "agent/daemon/config.h"
#include "metrics/series.h"

enum jm_quota {
    JM_QUOTA_JOBS,
    /* Files have bytes of their own: one that is refused can wait, while a series is lost. */
    JM_QUOTA_SEGMENTS,
    JM_QUOTA_FILE_BYTES,
    JM_QUOTA_SERIES,
    JM_QUOTA_SERIES_BYTES,
    /* What the user has brought into the sum of all jobs, which never gives it back. */
    JM_QUOTA_MAIN_SERIES,
    JM_QUOTA_MAIN_BYTES,
    JM_QUOTA_COUNT,
};

struct jm_accounts {
    double limits[JM_QUOTA_COUNT];
    double refusals[JM_QUOTA_COUNT];
    struct jm_account **items;
    size_t count;
    struct jm_map by_uid;
};

struct jm_account {
    struct jm_accounts *all;
    uid_t uid;
    double used[JM_QUOTA_COUNT];
};

void jm_accounts_configure(struct jm_accounts *accounts, const struct jm_config *config);
void jm_accounts_describe(const struct jm_accounts *accounts, struct jm_series_set *into);
void jm_accounts_free(struct jm_accounts *accounts);

/* Finds or opens it. It lasts as long as the others. NULL without memory. */
struct jm_account *jm_account_of(struct jm_accounts *accounts, uid_t uid);

/* Takes nothing past the limit, and then counts and logs the refusal. */
bool jm_account_take(struct jm_account *account, enum jm_quota quota, double amount);
/* Takes one of `quota` and bytes of the quota that follows it, or neither. */
bool jm_account_take_one(struct jm_account *account, enum jm_quota quota, double bytes);
void jm_account_give(struct jm_account *account, enum jm_quota quota, double amount);

#endif
