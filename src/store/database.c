#include "store/database.h"

#include <errno.h>
#include <math.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/library.h"

#define FUNCTIONS(X)         \
    X(sqlite3_open_v2)       \
    X(sqlite3_close)         \
    X(sqlite3_exec)          \
    X(sqlite3_errmsg)        \
    X(sqlite3_prepare_v2)    \
    X(sqlite3_bind_text)     \
    X(sqlite3_bind_double)   \
    X(sqlite3_step)          \
    X(sqlite3_finalize)      \
    X(sqlite3_changes)       \
    X(sqlite3_stmt_readonly) \
    X(sqlite3_column_type)   \
    X(sqlite3_column_text)   \
    X(sqlite3_column_double)
JM_LIBRARY(sqlite, JM_LIBRARY_SQLITE, FUNCTIONS)

/* With an exclusive lock the log needs no shared memory, which NFS and Lustre lack. */
#define SET_UP                                                                         \
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"                      \
    "PRAGMA synchronous = FULL; PRAGMA cache_size = -512; PRAGMA temp_store = MEMORY;" \
    "PRAGMA journal_size_limit = 4194304;"                                             \
    "CREATE TABLE IF NOT EXISTS versions (owner TEXT PRIMARY KEY, version INTEGER NOT NULL)"

struct jm_database {
    sqlite3 *connection;
    char path[];
};

struct jm_row {
    sqlite3_stmt *statement;
};

int jm_database_create(const char *path, struct jm_database **out)
{
    size_t size = strlen(path) + 1;
    if (!(*out = calloc(1, sizeof **out + size)))
        return -ENOMEM;
    memcpy((*out)->path, path, size);
    return 0;
}

static void close_file(struct jm_database *database)
{
    if (database->connection)
        sqlite.sqlite3_close(database->connection);
    database->connection = NULL;
}

void jm_database_destroy(struct jm_database *database)
{
    if (database)
        close_file(database);
    free(database);
}

bool jm_database_exists(const struct jm_database *database)
{
    return database->connection || access(database->path, F_OK) == 0;
}

void jm_database_delete(struct jm_database *database)
{
    close_file(database);
    unlink(database->path); /* SQLite drops the log of a file that has gone. */
}

static int errno_of(int code)
{
    switch (code & 0xff) {
    case SQLITE_CONSTRAINT:
        return -EEXIST;
    case SQLITE_FULL:
        return -ENOSPC;
    case SQLITE_NOMEM:
        return -ENOMEM;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return -EBADMSG;
    default:
        return -EIO;
    }
}

static int failure(const struct jm_database *database, int code, struct jm_error *err)
{
    return jm_fail(err, errno_of(code), "%s: %s", database->path,
                   sqlite.sqlite3_errmsg(database->connection));
}

static int run_script(struct jm_database *database, const char *sql, struct jm_error *err)
{
    int code = sqlite.sqlite3_exec(database->connection, sql, NULL, NULL, NULL);
    return code == SQLITE_OK ? 0 : failure(database, code, err);
}

static int open_file(struct jm_database *database, struct jm_error *err)
{
    int rc = database->connection ? 0 : load_sqlite(err);
    if (rc < 0 || database->connection)
        return rc;
    int code = sqlite.sqlite3_open_v2(database->path, &database->connection,
                                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL);
    rc = code == SQLITE_OK ? run_script(database, SET_UP, err) : failure(database, code, err);
    if (rc < 0)
        close_file(database);
    return rc;
}

const char *jm_row_text(const struct jm_row *row, int column)
{
    return (const char *)sqlite.sqlite3_column_text(row->statement, column);
}

double jm_row_number(const struct jm_row *row, int column)
{
    return sqlite.sqlite3_column_type(row->statement, column) == SQLITE_NULL
               ? NAN
               : sqlite.sqlite3_column_double(row->statement, column);
}

/* SQLite itself takes a NULL text and NAN for NULL. */
static int bind_values(sqlite3_stmt *statement, const char *types, va_list values)
{
    int code = SQLITE_OK;
    for (int i = 0; types && types[i] && code == SQLITE_OK; i++)
        code = types[i] == 't'
                   ? sqlite.sqlite3_bind_text(statement, i + 1, va_arg(values, const char *), -1,
                                              SQLITE_STATIC)
                   : sqlite.sqlite3_bind_double(statement, i + 1, va_arg(values, double));
    return code;
}

static int step_through(const struct jm_database *database, const struct jm_row *row,
                        struct jm_query query, struct jm_error *err)
{
    int code;
    while ((code = sqlite.sqlite3_step(row->statement)) == SQLITE_ROW) {
        int rc = query.row ? query.row(query.context, row) : 0;
        if (rc < 0)
            return rc;
    }
    if (code != SQLITE_DONE)
        return failure(database, code, err);
    return sqlite.sqlite3_stmt_readonly(row->statement)
               ? 0
               : sqlite.sqlite3_changes(database->connection);
}

int jm_database_run(struct jm_database *database, struct jm_error *err, struct jm_query query, ...)
{
    int rc = open_file(database, err);
    if (rc < 0)
        return rc;
    struct jm_row row = {0};
    int code = sqlite.sqlite3_prepare_v2(database->connection, query.sql, -1, &row.statement, NULL);
    if (code == SQLITE_OK) {
        va_list values;
        va_start(values, query);
        code = bind_values(row.statement, query.types, values);
        va_end(values);
    }
    rc =
        code == SQLITE_OK ? step_through(database, &row, query, err) : failure(database, code, err);
    sqlite.sqlite3_finalize(row.statement);
    return rc;
}

static int take_version(void *context, const struct jm_row *row)
{
    *(size_t *)context = (size_t)fmin(fmax(jm_row_number(row, 0), 0), 1e9);
    return 0;
}

int jm_database_migrate(struct jm_database *database, const char *owner, const char *const *steps,
                        size_t step_count, struct jm_error *err)
{
    size_t version = 0;
    struct jm_query get = {"SELECT version FROM versions WHERE owner = ?", "t", take_version,
                           &version};
    int rc = jm_database_run(database, err, get, owner);
    if (rc < 0 || version == step_count)
        return rc;
    if (version > step_count)
        return jm_fail(err, -ENOTSUP, "%s: a newer jobmeter wrote its %s", database->path, owner);
    rc = run_script(database, "BEGIN", err);
    for (; version < step_count && rc == 0; version++)
        rc = run_script(database, steps[version], err);
    struct jm_query set = {.sql = "INSERT OR REPLACE INTO versions VALUES (?, ?)", .types = "td"};
    if (rc == 0 && (rc = jm_database_run(database, err, set, owner, (double)version)) >= 0)
        rc = run_script(database, "COMMIT", err);
    if (rc < 0)
        run_script(database, "ROLLBACK", NULL);
    return rc;
}
