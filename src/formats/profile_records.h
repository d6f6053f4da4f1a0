/* The records of a profile file, as tables that its encoder and decoder share. */
#ifndef JM_FORMATS_PROFILE_RECORDS_H
#define JM_FORMATS_PROFILE_RECORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "formats/fields.h"
#include "metrics/profile.h"

/* New records and fields need no new version, since readers skip those that they do not know. */
#define JM_PROFILE_VERSION 1

/* The first record and the last. They keep their form in every version. */
#define JM_PROFILE_OPENING "jobmeter-profile"
#define JM_PROFILE_CLOSING "end"

struct jm_profile_frame {
    uint64_t version;
    uint64_t records; /* In the closing: how many stand between the two. */
};

extern const struct jm_field jm_profile_frame_fields[];

/* Where a record's members live. */
enum jm_record_home {
    JM_HOME_PROFILE, /* In the profile itself. */
    JM_HOME_ARRAY,   /* In an item of one of its arrays. */
    JM_HOME_SERIES,  /* In a series of one of its sets. */
    JM_HOME_CALL,    /* In a call of an MPI rank, whose keys go first. */
};

struct jm_record_type {
    const char *name;
    enum jm_record_home home;
    bool twice; /* It stands at both ends of the file, so that one damaged stretch leaves a copy. */
    const struct jm_field *keys; /* What tells one record of the type from another. */
    const struct jm_field *values;
    size_t offset; /* In the profile: of the array's pointer, or of the set. */
    size_t count_offset;
    size_t item_size;
    enum jm_series_kind kind;
};

/* In the order of writing: first those that stand twice. A set has three in a row, in the order of
 * enum jm_series_kind. Ends with an empty one. */
extern const struct jm_record_type jm_profile_records[];

/* The entry for struct jm_rank_mpi, which calls belong to. */
extern const struct jm_record_type *const jm_profile_mpi_record;

#endif
