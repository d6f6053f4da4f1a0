/* Undoes a log's compression and encoding. */
#ifndef JM_FORMATS_LOGS_DECODER_H
#define JM_FORMATS_LOGS_DECODER_H

#include <stddef.h>

/* A negative return stops the decoder. */
struct jm_decoder_output {
    int (*text)(void *context, const char *utf8, size_t size);
    int (*records)(void *context, const char *bytes, size_t size); /* TensorBoard's. */
    void (*broken)(void *context, const char *why);                /* Nothing more follows. */
    void *context;
};

struct jm_decoder;

/* NULL without memory. */
struct jm_decoder *jm_decoder_create(struct jm_decoder_output output);
void jm_decoder_destroy(struct jm_decoder *decoder);

int jm_decoder_feed(struct jm_decoder *decoder, const char *bytes, size_t size);

/* Ends a file. What is fed next is the start of another. */
int jm_decoder_finish(struct jm_decoder *decoder);

#endif
