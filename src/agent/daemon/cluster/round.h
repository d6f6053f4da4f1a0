/* One round of a member's notes. The loop says what is due, and a worker reads and writes it up. */
#ifndef JM_AGENT_DAEMON_CLUSTER_ROUND_H
#define JM_AGENT_DAEMON_CLUSTER_ROUND_H

#include "agent/daemon/cluster/notes.h"

struct jm_round_item {
    void *owner;
    const char *job_id, *name;
    bool wants_summary;
    bool is_last;             /* Nothing more will be added to it. */
    struct jm_buffer profile; /* If it is empty, the archive has it. */
    uint64_t offset;          /* Of its log; the worker moves it on. */
    /* Results. */
    bool is_whole; /* The notes hold all that was due. */
};

struct jm_note_round {
    const char *state_dir;
    struct jm_round_item *items;
    size_t count;
    size_t reached; /* How many of them there was room for. */
    struct jm_buffer notes;
};

/* Blocks. The notes stay well below JM_TREE_PAYLOAD_MAX. */
void jm_note_round_write(struct jm_note_round *round);
void jm_note_round_free(struct jm_note_round *round);

#endif
