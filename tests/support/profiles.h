/* Seeded random profiles, and a comparison that does not go through the file format. */
#ifndef TESTS_SUPPORT_PROFILES_H
#define TESTS_SUPPORT_PROFILES_H

#include <stdint.h>

#include "metrics/profile.h"

/* Any double but NAN: whole, short, a time, or any bits. */
double random_double(uint64_t *seed);

/* Initialises `out`, and sets every stored member, with any bytes in its texts. */
void random_profile(uint64_t *seed, struct jm_profile *out);

/* Appends one line for each thing in the profile, with doubles in full. The lines are those that
 * the file has records for, so that a test can tell which were lost. */
void describe_profile(const struct jm_profile *profile, struct jm_buffer *out);

#endif
