/* The messages between a supervisor and its recorder. */
#ifndef JM_AGENT_CHANNEL_H
#define JM_AGENT_CHANNEL_H

#include <stdbool.h>
#include <stddef.h>

/* By then every run of a launch has heard that it is to end, and has written that down. */
#define JM_HANG_ORDER_SECONDS 5.0

enum jm_message_type {
    /* From the supervisor. */
    JM_MESSAGE_RUN,   /* A struct jm_run, whenever it changes. */
    JM_MESSAGE_HURRY, /* Stop waiting for other ranks. */
    /* From the recorder. */
    JM_MESSAGE_READY,    /* The part's folder is there; holds its name. */
    JM_MESSAGE_UNUSABLE, /* It is not; holds the reason. */
    JM_MESSAGE_WARNING,
    JM_MESSAGE_HANGS,    /* Holds what to tell the user. */
    JM_MESSAGE_END_HUNG, /* Likewise, and the job is to be ended. */
    JM_MESSAGE_DUE,      /* Before that: a double, the Unix time at which all will have heard. */
    JM_MESSAGE_ALIVE,
    JM_MESSAGE_TEXT, /* A piece of the report. */
    JM_MESSAGE_JSON, /* Likewise. */
    JM_MESSAGE_DONE, /* Holds a byte if one of its threads is stuck. */
};

struct jm_channel_message {
    enum jm_message_type type;
    size_t size;
    char body[4096]; /* Followed by a NUL. */
};

/* Longer bodies go as several messages. Unless `may_block`, fails with -EAGAIN on a full socket. */
int jm_channel_send(int fd, enum jm_message_type type, const void *body, size_t size,
                    bool may_block);

/* Blocks if need be. */
int jm_channel_say(int fd, enum jm_message_type type, const char *text);

/* 0; -EAGAIN if there is none yet; -EPIPE once the other side is gone. */
int jm_channel_receive(int fd, struct jm_channel_message *out);

#endif
