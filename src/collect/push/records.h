/* A record is its version, its kind, and the fields named here, packed as in packing.h. */
#ifndef JM_COLLECT_PUSH_RECORDS_H
#define JM_COLLECT_PUSH_RECORDS_H

#include "collect/push/change.h"

#define JM_GW_RECORD_VERSION 1

enum jm_gw_record {
    JM_GW_PUSH = 1, /* key, launch, time, verb, shape, values, natives */
    JM_GW_FAILURE,  /* key, launch, time */
    JM_GW_DELETE,   /* key */
    JM_GW_EXPIRE,   /* job or no text, time */
    JM_GW_FORGET,   /* launch */
    /* In snapshots: */
    JM_GW_JOB,       /* job, launch, start time, last time */
    JM_GW_CELLS,     /* job, then any number of: series, sums, a gauge's history */
    JM_GW_JOB_STATE, /* job, started, ended */
    JM_GW_GROUP,     /* key, push time, failure time */
    JM_GW_PART,      /* key, time, shape, block's index, values, basis, natives */
    JM_GW_TOTALS,    /* retained count, then any number of: series, totals, sharers or mark */
    JM_GW_HELP,      /* family, help */
};

/* Starts the gateway's one record afresh. */
struct jm_buffer *jm_gw_record_begin(struct jm_gateway *gateway, enum jm_gw_record kind);
/* Hands it to the `log` hook. */
int jm_gw_record_log(struct jm_gateway *gateway, struct jm_error *err);
/* A push or a failure. */
int jm_gw_log_change(struct jm_gateway *gateway, enum jm_gw_record kind,
                     const struct jm_gw_change *change, struct jm_error *err);

/* Replays one of a snapshot's records, from after its kind. */
int jm_gw_restore(struct jm_gateway *gateway, enum jm_gw_record kind, struct jm_gw_reader *in);

#endif
