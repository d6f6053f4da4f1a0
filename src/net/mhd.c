#include "net/mhd.h"

#include <sys/socket.h>

/* Found through libmicrohttpd, which links GnuTLS if it speaks TLS. */
ssize_t gnutls_record_send(void *session, const void *bytes, size_t size);
#define TLS_FUNCTIONS(X) X(gnutls_record_send)
JM_LIBRARY(tls, JM_LIBRARY_MICROHTTPD, TLS_FUNCTIONS)

struct jm_mhd jm_mhd;

int jm_mhd_load(struct jm_error *err)
{
    static const char *const names[] = {JM_MHD_FUNCTIONS(JM_LIBRARY_NAME) NULL};
    static bool loaded;
    return jm_library_load(JM_LIBRARY_MICROHTTPD, names, &jm_mhd, &loaded, err);
}

int jm_mhd_socket(struct MHD_Connection *connection)
{
    return jm_mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

void jm_mhd_send(struct MHD_Connection *connection, const void *bytes, size_t size)
{
    const union MHD_ConnectionInfo *info =
        jm_mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    if (!info || !info->tls_session)
        send(jm_mhd_socket(connection), bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT);
    else if (load_tls(NULL) == 0)
        tls.gnutls_record_send(info->tls_session, bytes, size);
}
