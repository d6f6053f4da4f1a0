#include "support/testing.h"

#include <netinet/in.h>
#include <unistd.h>

#include "net/address.h"
#include "net/local_user.h"

static void check_peer(const struct linger *closing)
{
    struct jm_address address = {"127.0.0.1", 0};
    bool loopback;
    int listener = jm_address_listen(&address, false, &loopback, NULL), netlink = -1;
    struct sockaddr_in place = {.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)address.port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(client, (struct sockaddr *)&place, sizeof place), 0);
    int fd = accept(listener, NULL, NULL);
    uid_t user = JM_DEPARTED_USER;
    assert_true(jm_socket_peer_user(fd, &netlink, &user));
    assert_int_equal(user, geteuid());

    setsockopt(client, SOL_SOCKET, SO_LINGER, closing, sizeof *closing);
    close(client);
    assert_true(jm_socket_peer_user(fd, &netlink, &user));
    assert_int_equal(user, JM_DEPARTED_USER);
    close(fd);
    close(listener);
    close(netlink);
}

static void test_a_peer_that_closes_or_resets_is_neither_root_nor_unknown(void **state)
{
    (void)state;
    check_peer(&(struct linger){0});
    check_peer(&(struct linger){.l_onoff = 1});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_peer_that_closes_or_resets_is_neither_root_nor_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
