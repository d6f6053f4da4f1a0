/* The three forms as HTTP names them. */
#ifndef JM_FORMATS_PROMETHEUS_MEDIA_H
#define JM_FORMATS_PROMETHEUS_MEDIA_H

#include "formats/prometheus.h"

const char *jm_wire_content_type(enum jm_wire_format format);

/* Both take NULL, and give the text form for what they do not know. */
enum jm_wire_format jm_wire_from_content_type(const char *header);
enum jm_wire_format jm_wire_from_accept(const char *header);

#endif
