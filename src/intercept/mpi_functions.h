/* What mpi_table.h says about each function. */
#ifndef JM_INTERCEPT_MPI_FUNCTIONS_H
#define JM_INTERCEPT_MPI_FUNCTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* Any argument or result of an MPI function, but the clocks' doubles. The upper half of one that
 * holds an int is undefined. */
typedef uintptr_t jm_word;
_Static_assert(sizeof(jm_word) == 8, "an MPI_Offset must fit in one word");

/* Any function. It is variadic so that calling MPI_Pcontrol through it is right too. */
typedef jm_word (*jm_target)(jm_word first, ...);

/* Arguments are passed on in one of two widths; a function ignores those that it does not have. */
#define JM_NARROW 6
#define JM_WIDE 14

enum jm_function_id {
#define X(name, ...) JM_MPI_##name,
#include "intercept/mpi_table.h"
#undef X
    JM_FUNCTION_COUNT,
};

enum jm_form {
    JM_FORM_C,
    JM_FORM_C_LARGE,
    JM_FORM_FORTRAN, /* From here on, arguments are passed by reference. */
    JM_FORM_F08,
    JM_FORM_F08_DESCRIPTOR, /* A buffer is a CFI_cdesc_t. */
    JM_FORM_FORTRAN_POINTER,
    JM_FORM_COUNT,
};

enum jm_class {
    JM_CLASS_TIMED,
    JM_CLASS_FILE,
    JM_CLASS_POLL,  /* Timed by sampling. */
    JM_CLASS_CLOCK, /* Counted only: a loop that watches MPI_Wtime is the program's own work. */
    /* The rest are timed, and something more happens before or after them. */
    JM_CLASS_INIT,
    JM_CLASS_FINALIZE,
    JM_CLASS_ABORT,
    JM_CLASS_SEND_INIT,
    JM_CLASS_START,
    JM_CLASS_START_ALL,
    JM_CLASS_REQUEST_FREE,
};

/* How many blocks of data a call hands over. */
enum jm_fan {
    JM_FAN_NONE,
    JM_FAN_ONCE,
    JM_FAN_PEERS,     /* One for each rank; of the remote group, in an intercommunicator. */
    JM_FAN_GROUP,     /* One for each rank of the local group. */
    JM_FAN_NEIGHBORS, /* One for each destination in the communicator's topology. */
};

/* What the count and type arguments are. */
enum jm_block_shape {
    JM_SHAPE_ONE,    /* A count and a type, for every block. */
    JM_SHAPE_COUNTS, /* An array of counts. */
    JM_SHAPE_TYPES,  /* Arrays of both. */
    JM_SHAPE_OWN,    /* An array of counts, of which this rank's applies. */
};

#define JM_NO_ARGUMENT 255

struct jm_block {
    uint8_t shape;
    uint8_t count; /* JM_NO_ARGUMENT for a single item. */
    uint8_t type;
};

/* Which arguments give a call's bytes. */
struct jm_bytes_rule {
    uint8_t fan;
    struct jm_block sent;
    bool has_in_place;
    struct jm_block in_place; /* Stands in for `sent` when the first argument is MPI_IN_PLACE. */
    uint8_t peer;   /* A rank. MPI_PROC_NULL or MPI_ROOT there means that nothing is sent... */
    bool from_root; /* ...unless it names the only sender. */
    uint8_t comm;
    uint8_t flag; /* Of a poll: the result that is not zero when it found something. */
};

/* Holds no pointer, so that loading the table needs no relocation. */
struct jm_function {
    char name[32];
    uint8_t c_arity;
    uint8_t fortran_arity;
    uint8_t class;
    struct jm_bytes_rule rule;
};

extern const struct jm_function jm_functions[JM_FUNCTION_COUNT];

#define JM_SYMBOL_SIZE 48
void jm_function_symbol(enum jm_function_id id, enum jm_form form, char symbol[JM_SYMBOL_SIZE]);

static inline bool jm_form_is_fortran(enum jm_form form)
{
    return form >= JM_FORM_FORTRAN;
}

#endif
