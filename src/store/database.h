/* A daemon's SQLite database. Any call may block, and one thread at a time makes them. */
#ifndef JM_STORE_DATABASE_H
#define JM_STORE_DATABASE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct jm_database;

/* Does no I/O: the file is opened, or made, on first use. 0 or -ENOMEM. */
int jm_database_create(const char *path, struct jm_database **out);
void jm_database_destroy(struct jm_database *database);

/* Whether there is a file yet. A reader that asks first spares an idle daemon SQLite's memory. */
bool jm_database_exists(const struct jm_database *database);
/* Removes the file, so that the next use starts an empty one. */
void jm_database_delete(struct jm_database *database);

/* Brings one owner's tables up to date. `steps[N]` is the SQL from version N to N + 1, and never
 * changes once released. -ENOTSUP if a newer jobmeter wrote them. */
int jm_database_migrate(struct jm_database *database, const char *owner, const char *const *steps,
                        size_t step_count, struct jm_error *err);

struct jm_row;
/* NULL and NAN stand for SQL's NULL. The text lasts until the next row. */
const char *jm_row_text(const struct jm_row *row, int column);
double jm_row_number(const struct jm_row *row, int column);

struct jm_query {
    const char *sql;
    /* A letter for each parameter that follows: t for text and d for a double; or NULL. */
    const char *types;
    /* Called with each row; may be NULL. A negative return ends the query with that code. */
    int (*row)(void *context, const struct jm_row *row);
    void *context;
};

/* Runs one statement. Returns the number of rows that it changed, or a negative errno: -EEXIST
 * for a broken constraint, -EBADMSG for a damaged file, -ENOSPC, -EIO. A change is on disk when it,
 * or its COMMIT, returns. */
int jm_database_run(struct jm_database *database, struct jm_error *err, struct jm_query query, ...);

#endif
