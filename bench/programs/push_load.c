/* Pushes 10 counter families of 10 series on one connection to loopback, and awaits each reply.
 * Usage: push_load PORT gateway|victoria|jobs GROUPS FIRST COUNT
 * Push N goes to group N % GROUPS, with values that rise with N. With `jobs`, each group is a job
 * of its own, and is deleted at once. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void fail(const char *why)
{
    fprintf(stderr, "push_load: %s\n", why);
    exit(1);
}

static int connect_to(int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int fd = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        fail("cannot connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return fd;
}

static void write_body(char *to, long push)
{
    for (int family = 0; family < 10; family++) {
        to += sprintf(to, "# TYPE bench_family_%d_total counter\n", family);
        for (int series = 0; series < 10; series++)
            to += sprintf(to, "bench_family_%d_total{kind=\"read\",shard=\"%d\"} %ld\n", family,
                          series, push * (1 + family + series));
    }
}

/* A reply that accepts has no body. */
static void exchange(int fd, const char *target, const char *body)
{
    static char bytes[16384];
    int size = snprintf(bytes, sizeof bytes,
                        "%s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %zu\r\n\r\n%s", target,
                        strlen(body), body);
    if (write(fd, bytes, (size_t)size) != size)
        fail("cannot send");
    size_t held = 0;
    do {
        ssize_t got = read(fd, bytes + held, sizeof bytes - 1 - held);
        if (got <= 0)
            fail("no reply");
        held += (size_t)got;
        bytes[held] = '\0';
    } while (!strstr(bytes, "\r\n\r\n"));
    if (strncmp(bytes, "HTTP/1.1 20", 11) != 0)
        fail(bytes);
}

int main(int argc, char **argv)
{
    if (argc != 6)
        fail("usage: push_load PORT gateway|victoria|jobs GROUPS FIRST COUNT");
    int fd = connect_to(atoi(argv[1]));
    long groups = atol(argv[3]), first = atol(argv[4]), count = atol(argv[5]);
    for (long push = first; push < first + count; push++) {
        char body[8192], target[128];
        long group = push % groups;
        write_body(body, push);
        if (strcmp(argv[2], "gateway") == 0) {
            sprintf(target, "PUT /metrics/job/x/instance/%ld", group);
        } else if (strcmp(argv[2], "victoria") == 0) {
            sprintf(target,
                    "POST /api/v1/import/prometheus?extra_label=job=x&extra_label=instance=%ld",
                    group);
        } else {
            sprintf(target, "PUT /metrics/job/short-%ld", group);
            exchange(fd, target, body);
            sprintf(target, "DELETE /metrics/job/short-%ld", group);
            body[0] = '\0';
        }
        exchange(fd, target, body);
    }
    return 0;
}
