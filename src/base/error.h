/* A failure as a user will read it. */
#ifndef JM_BASE_ERROR_H
#define JM_BASE_ERROR_H

#define JM_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct jm_error {
    char message[512];
};

/* Writes the message, unless `err` is NULL. */
void jm_error_set(struct jm_error *err, const char *format, ...) JM_PRINTF(2);

/* Sets the message and yields `code`, a negative errno. A macro, so that analysers see the code.
 * errno is left as it was. */
#define jm_fail(err, code, ...) (jm_error_set(err, __VA_ARGS__), (code))

/* Sets the message to "<formatted>: <strerror(errno)>" and returns -errno. */
int jm_fail_errno(struct jm_error *err, const char *format, ...) JM_PRINTF(2);

#endif
