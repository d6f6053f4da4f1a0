#include "agent/daemon/observer/accounts.h"

#include <stdio.h>
#include <stdlib.h>

#include "agent/daemon/daemon.h"
#include "base/array.h"
#include "loop/log.h"

static const struct {
    const char *setting, *scope;
} quotas[JM_QUOTA_COUNT] = {
    [JM_QUOTA_JOBS] = {"max-user-jobs", "jobs"},
    [JM_QUOTA_SEGMENTS] = {"max-user-segments", "files"},
    [JM_QUOTA_FILE_BYTES] = {"max-user-bytes", "files"},
    [JM_QUOTA_SERIES] = {"max-user-series", "jobs"},
    [JM_QUOTA_SERIES_BYTES] = {"max-user-bytes", "jobs"},
    [JM_QUOTA_MAIN_SERIES] = {"max-user-series", "main"},
    [JM_QUOTA_MAIN_BYTES] = {"max-user-bytes", "main"},
};

void jm_accounts_configure(struct jm_accounts *accounts, const struct jm_config *config)
{
    for (size_t i = 0; i < JM_QUOTA_COUNT; i++)
        accounts->limits[i] = jm_config_number(config, quotas[i].setting);
}

void jm_accounts_describe(const struct jm_accounts *accounts, struct jm_series_set *into)
{
    for (size_t quota = 0; quota < JM_QUOTA_COUNT; quota++) {
        double most = 0;
        for (size_t i = 0; i < accounts->count; i++)
            if (accounts->items[i]->used[quota] > most)
                most = accounts->items[i]->used[quota];
        char labels[64], key[128];
        snprintf(labels, sizeof labels, "{limit=\"%s\",scope=\"%s\"}", quotas[quota].setting,
                 quotas[quota].scope);
        snprintf(key, sizeof key, "jobmeter_daemon_user_refusals_total%s", labels);
        jm_describe(into, key, "Times that something of a user's met a limit",
                    accounts->refusals[quota]);
        snprintf(key, sizeof key, "jobmeter_daemon_user_limit_used_ratio%s", labels);
        jm_describe(into, key, "The largest share of a limit that one user takes",
                    most / accounts->limits[quota]);
    }
}

void jm_accounts_free(struct jm_accounts *accounts)
{
    for (size_t i = 0; i < accounts->count; i++)
        free(accounts->items[i]);
    free(accounts->items);
    jm_map_free(&accounts->by_uid);
}

struct jm_account *jm_account_of(struct jm_accounts *accounts, uid_t uid)
{
    struct jm_account *account = jm_map_get(&accounts->by_uid, &uid, sizeof uid);
    if (account)
        return account;
    account = malloc(sizeof *account);
    if (!account || !JM_ARRAY_PUSH(accounts->items, accounts->count)) {
        free(account);
        return NULL;
    }
    *account = (struct jm_account){.all = accounts, .uid = uid};
    accounts->items[accounts->count - 1] = account;
    return jm_map_put(&accounts->by_uid, &account->uid, sizeof uid, account) < 0 ? NULL : account;
}

bool jm_account_take(struct jm_account *account, enum jm_quota quota, double amount)
{
    struct jm_accounts *all = account->all;
    if (amount <= 0 || account->used[quota] + amount <= all->limits[quota]) {
        account->used[quota] += amount;
        return true;
    }
    all->refusals[quota]++;
    jm_log_rarely("user %u has reached %s, which is %.0f", (unsigned)account->uid,
                  quotas[quota].setting, all->limits[quota]);
    return false;
}

bool jm_account_take_one(struct jm_account *account, enum jm_quota quota, double bytes)
{
    if (!jm_account_take(account, quota, 1))
        return false;
    if (jm_account_take(account, quota + 1, bytes))
        return true;
    jm_account_give(account, quota, 1);
    return false;
}

void jm_account_give(struct jm_account *account, enum jm_quota quota, double amount)
{
    account->used[quota] -= amount;
}
