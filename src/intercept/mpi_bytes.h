/* The bytes that a call hands over. Inline, so that a rule that is a constant leaves only its own
 * few instructions. */
#ifndef JM_INTERCEPT_MPI_BYTES_H
#define JM_INTERCEPT_MPI_BYTES_H

#include "intercept/mpi_arguments.h"

#define JM_TYPE_SLOTS 256
#define JM_TYPE_SIZE_BITS 8

/* The predefined types met so far, which are never freed: each a handle, with its size below it. */
extern __attribute__((visibility("hidden"))) _Atomic uint64_t jm_type_sizes[JM_TYPE_SLOTS];

/* Open MPI's handles are 512 bytes apart, and MPICH's differ in their low bits. */
static inline _Atomic uint64_t *jm_type_slot(jm_word type)
{
    return &jm_type_sizes[(type ^ type >> 9) % JM_TYPE_SLOTS];
}

/* 0 if MPI cannot say. */
uint64_t jm_ask_type_size(const struct jm_mpi *mpi, jm_word type);

static inline uint64_t jm_bytes_of(const struct jm_mpi *mpi, int64_t count, jm_word type)
{
    uint64_t entry = atomic_load_explicit(jm_type_slot(type), memory_order_relaxed);
    bool known = entry >> JM_TYPE_SIZE_BITS == type;
    return (uint64_t)count *
           (known ? entry % (1 << JM_TYPE_SIZE_BITS) : jm_ask_type_size(mpi, type));
}

JM_INLINE jm_word jm_comm_of(struct jm_arguments call, const struct jm_bytes_rule *rule)
{
    return jm_argument_handle(call, rule->comm, JM_HANDLE_COMM);
}

/* Only MPI_COMM_WORLD's answers are kept: another's handle may be freed and used again. */
struct jm_world_answer {
    jm_word world;
    int value;
};

extern
    __attribute__((visibility("hidden"),
                   tls_model("initial-exec"))) _Thread_local struct jm_world_answer jm_world_rank;
extern
    __attribute__((visibility("hidden"),
                   tls_model("initial-exec"))) _Thread_local struct jm_world_answer jm_world_size;

JM_INLINE int jm_ask_about_comm(struct jm_arguments call, const struct jm_bytes_rule *rule,
                                jm_target question, struct jm_world_answer *kept)
{
    jm_word comm = jm_comm_of(call, rule);
    if (comm != call.binding->mpi->world)
        return jm_mpi_ask(question, comm);
    if (kept->world != comm)
        *kept = (struct jm_world_answer){comm, jm_mpi_ask(question, comm)};
    return kept->value;
}

JM_INLINE int jm_own_rank(struct jm_arguments call, const struct jm_bytes_rule *rule)
{
    return jm_ask_about_comm(call, rule, call.binding->mpi->Comm_rank, &jm_world_rank);
}

/* With a count of 0 the type need not be valid, so it is not looked at. */
JM_INLINE uint64_t jm_block_bytes(struct jm_arguments call, struct jm_block block, int index)
{
    int64_t count = block.count == JM_NO_ARGUMENT ? 1
                    : block.shape == JM_SHAPE_ONE ? jm_argument_count(call, block.count)
                                                  : jm_argument_count_at(call, block.count, index);
    if (count <= 0)
        return 0;
    jm_word type = block.shape == JM_SHAPE_TYPES
                       ? jm_argument_handle_at(call, block.type, index, JM_HANDLE_TYPE)
                       : jm_argument_handle(call, block.type, JM_HANDLE_TYPE);
    return jm_bytes_of(call.binding->mpi, count, type);
}

JM_INLINE uint64_t jm_blocks_bytes(struct jm_arguments call, struct jm_block block, int blocks)
{
    if (blocks <= 0)
        return 0;
    if (block.shape == JM_SHAPE_ONE)
        return (uint64_t)blocks * jm_block_bytes(call, block, 0);
    if (block.shape == JM_SHAPE_TYPES) {
        uint64_t bytes = 0;
        for (int i = 0; i < blocks; i++)
            bytes += jm_block_bytes(call, block, i);
        return bytes;
    }
    int64_t count = 0;
    for (int i = 0; i < blocks; i++)
        count += jm_argument_count_at(call, block.count, i);
    if (count <= 0)
        return 0;
    return jm_bytes_of(call.binding->mpi, count,
                       jm_argument_handle(call, block.type, JM_HANDLE_TYPE));
}

JM_INLINE bool jm_is_intercomm(struct jm_arguments call, const struct jm_bytes_rule *rule)
{
    const struct jm_mpi *mpi = call.binding->mpi;
    jm_word comm = jm_comm_of(call, rule);
    return comm != mpi->world && jm_mpi_ask(mpi->Comm_test_inter, comm) > 0;
}

JM_INLINE bool jm_sends(struct jm_arguments call, const struct jm_bytes_rule *rule)
{
    if (rule->peer == JM_NO_ARGUMENT)
        return true;
    int peer = jm_argument_int(call, rule->peer);
    if (!rule->from_root)
        return peer >= 0;
    /* In an intercommunicator, a rank names a root in the other group. */
    return peer == call.binding->mpi->root ||
           (peer >= 0 && peer == jm_own_rank(call, rule) && !jm_is_intercomm(call, rule));
}

uint64_t jm_neighbor_bytes(const struct jm_binding *binding, const jm_word *words);

/* 0 if the library does not show it. */
JM_INLINE jm_word jm_in_place_address(struct jm_arguments call)
{
    if (!jm_form_is_fortran(call.form))
        return call.binding->mpi->in_place;
    struct jm_sentinel sentinel = call.binding->in_place;
    if (sentinel.address && sentinel.indirect)
        return *(const jm_word *)sentinel.address;
    return (jm_word)sentinel.address;
}

JM_INLINE uint64_t jm_fanned_bytes(struct jm_arguments call, const struct jm_bytes_rule *rule,
                                   struct jm_block block)
{
    const struct jm_mpi *mpi = call.binding->mpi;
    if (rule->fan == JM_FAN_ONCE) {
        int index = block.shape == JM_SHAPE_OWN ? jm_own_rank(call, rule) : 0;
        return index < 0 ? 0 : jm_block_bytes(call, block, index);
    }
    if (rule->fan == JM_FAN_NEIGHBORS)
        return jm_neighbor_bytes(call.binding, call.words);
    /* A root that is named by its rank has been found not to be in an intercommunicator. */
    bool remote = rule->from_root ? jm_argument_int(call, rule->peer) == mpi->root
                                  : rule->fan == JM_FAN_PEERS && jm_is_intercomm(call, rule);
    return jm_blocks_bytes(call, block,
                           remote ? jm_mpi_ask(mpi->Comm_remote_size, jm_comm_of(call, rule))
                                  : jm_ask_about_comm(call, rule, mpi->Comm_size, &jm_world_size));
}

/* The bytes that a call handed over. Only for a call that succeeded: that proves the arguments that
 * matter on this rank valid, and no others are looked at. MPI must be ready. */
JM_INLINE uint64_t jm_bytes_by_rule(struct jm_arguments call, const struct jm_bytes_rule *rule)
{
    if (!jm_sends(call, rule))
        return 0;
    if (rule->has_in_place) {
        jm_word in_place = jm_in_place_address(call), buffer = call.words[0];
        /* Then it cannot be told whether the send arguments matter. */
        if (!in_place)
            return 0;
        /* A descriptor begins with its buffer's address. */
        if (call.form == JM_FORM_F08_DESCRIPTOR)
            buffer = *(const jm_word *)buffer;
        if (buffer == in_place)
            return jm_fanned_bytes(call, rule, rule->in_place);
    }
    return jm_fanned_bytes(call, rule, rule->sent);
}

/* The same for any call, by its binding's form and rule, whether MPI is ready or not. */
uint64_t jm_mpi_bytes(const struct jm_binding *binding, const jm_word *words);

#endif
