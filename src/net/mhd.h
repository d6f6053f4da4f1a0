/* libmicrohttpd's functions, for the files that make up the server. */
#ifndef JM_NET_MHD_H
#define JM_NET_MHD_H

#include <microhttpd.h>

#include "formats/library.h"

#define JM_MHD_FUNCTIONS(X)              \
    X(MHD_add_response_header)           \
    X(MHD_create_response_from_buffer)   \
    X(MHD_create_response_from_callback) \
    X(MHD_destroy_response)              \
    X(MHD_get_connection_info)           \
    X(MHD_get_daemon_info)               \
    X(MHD_get_timeout)                   \
    X(MHD_lookup_connection_value_n)     \
    X(MHD_queue_response)                \
    X(MHD_resume_connection)             \
    X(MHD_run)                           \
    X(MHD_start_daemon)                  \
    X(MHD_stop_daemon)                   \
    X(MHD_suspend_connection)

extern struct jm_mhd {
    JM_MHD_FUNCTIONS(JM_LIBRARY_POINTER)
} jm_mhd;

int jm_mhd_load(struct jm_error *err);

int jm_mhd_socket(struct MHD_Connection *connection);

/* Sends a few bytes behind the library's back, if the socket has room for them. */
void jm_mhd_send(struct MHD_Connection *connection, const void *bytes, size_t size);

#endif
