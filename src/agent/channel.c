#include "agent/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#define MAX_BODY (sizeof((struct jm_channel_message *)NULL)->body - 1)

int jm_channel_send(int fd, enum jm_message_type type, const void *body, size_t size,
                    bool may_block)
{
    size_t sent = 0;
    do {
        size_t piece = size - sent < MAX_BODY ? size - sent : MAX_BODY;
        struct iovec parts[] = {{&type, sizeof type}, {piece ? (char *)body + sent : NULL, piece}};
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
        if (sendmsg(fd, &message, MSG_NOSIGNAL | (may_block ? 0 : MSG_DONTWAIT)) < 0)
            return -errno;
        sent += piece;
    } while (sent < size);
    return 0;
}

int jm_channel_say(int fd, enum jm_message_type type, const char *text)
{
    return jm_channel_send(fd, type, text, strlen(text), true);
}

int jm_channel_receive(int fd, struct jm_channel_message *out)
{
    struct iovec parts[] = {{&out->type, sizeof out->type}, {out->body, MAX_BODY}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    ssize_t size = recvmsg(fd, &message, MSG_DONTWAIT);
    /* A peer that left with messages unread is reported once, ahead of what it had sent. */
    if (size < 0 && errno == ECONNRESET)
        size = recvmsg(fd, &message, MSG_DONTWAIT);
    if (size < (ssize_t)sizeof out->type)
        return size < 0 && errno == EAGAIN ? -EAGAIN : -EPIPE;
    out->size = (size_t)size - sizeof out->type;
    out->body[out->size] = '\0';
    return 0;
}
