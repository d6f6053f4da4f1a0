/* Sends known amounts in every way that MPI has, on three ranks. Each rank writes "function bytes"
 * for each call to expected.RANK, and prints a checksum of all that it received. An argument that
 * MPI ignores on a rank is given a value that cannot be used. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define NO_TYPE MPI_DATATYPE_NULL
#define ITEMS 256

/* NOLINTBEGIN(performance-no-int-to-ptr,clang-analyzer-optin.mpi.MPI-Checker): MPI's constants. */
static FILE *expected;
static int rank, next, previous;
static int out[ITEMS], in[ITEMS];
static unsigned checksum;
static MPI_Request request;
static const int counts[] = {1, 2, 3}, places[] = {0, 8, 16}, byte_places[] = {0, 64, 128};

static void note(const char *function, int bytes)
{
    fprintf(expected, "%s %d\n", function, bytes);
}

static void digest(void)
{
    for (int i = 0; i < ITEMS; i++)
        checksum = 31 * checksum + (unsigned)in[i];
    memset(in, 0, sizeof in);
}

#define CALL(bytes, function, ...) (note(#function, bytes), function(__VA_ARGS__))
#define WAIT() CALL(0, MPI_Wait, &request, MPI_STATUS_IGNORE)
#define BOTH(bytes, blocking, immediate, ...)                                                     \
    (CALL(bytes, blocking, __VA_ARGS__), digest(), CALL(bytes, immediate, __VA_ARGS__, &request), \
     WAIT(), digest())

static void point_to_point(void)
{
    MPI_Datatype strided;
    CALL(0, MPI_Type_vector, 5, 2, 4, MPI_INT, &strided);
    CALL(0, MPI_Type_commit, &strided);
    for (int i = 0; i < 5; i++) {
        CALL(0, MPI_Irecv, in, ITEMS, MPI_INT, previous, 0, WORLD, &request);
        if (i < 3)
            CALL(4 * (7 + i), MPI_Send, out, 7 + i, MPI_INT, next, 0, WORLD);
        else
            CALL(80, MPI_Send, out, 2, strided, next, 0, WORLD);
        WAIT();
        digest();
        CALL(0, MPI_Send, out, 9, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    }
    /* A new type is likely to get the old one's handle. */
    CALL(0, MPI_Type_free, &strided);
    CALL(0, MPI_Type_contiguous, 3, MPI_INT, &strided);
    CALL(0, MPI_Type_commit, &strided);
    for (int i = 0; i < 3; i++)
        CALL(24, MPI_Sendrecv, out, 2, strided, next, 1, in, 50, MPI_INT, previous, 1, WORLD,
             MPI_STATUS_IGNORE);
    CALL(0, MPI_Type_free, &strided);
    CALL(48, MPI_Sendrecv_replace, in, 6, MPI_DOUBLE, next, 2, previous, 2, WORLD,
         MPI_STATUS_IGNORE);
    digest();
}

static void failures(void)
{
    MPI_Comm lenient;
    CALL(0, MPI_Comm_dup, WORLD, &lenient);
    CALL(0, MPI_Comm_set_errhandler, lenient, MPI_ERRORS_RETURN);
    checksum += CALL(0, MPI_Send, out, 4, NO_TYPE, next, 0, lenient) != MPI_SUCCESS;
    checksum += CALL(0, MPI_Send, out, 4, MPI_INT, 99, 0, lenient) != MPI_SUCCESS;
    checksum += CALL(0, MPI_Bcast, out, 4, MPI_INT, 99, lenient) != MPI_SUCCESS;
    CALL(0, MPI_Comm_free, &lenient);
}

static void persistent(void)
{
    static char buffer[1 << 16];
    MPI_Request pair[2];
    MPI_Status statuses[2];
    CALL(0, MPI_Buffer_attach, buffer, sizeof buffer);
    CALL(0, MPI_Recv_init, in, ITEMS, MPI_INT, previous, 3, WORLD, &pair[0]);
    CALL(0, MPI_Bsend_init, out, 200, MPI_INT, next, 3, WORLD, &pair[1]);
    for (int i = 0; i < 4; i++) {
        CALL(800, MPI_Startall, 2, pair);
        CALL(0, MPI_Waitall, 2, pair, statuses);
    }
    CALL(0, MPI_Request_free, &pair[0]);
    CALL(0, MPI_Request_free, &pair[1]);
    /* The receive is likely to get the send's handle. */
    CALL(0, MPI_Recv_init, in, ITEMS, MPI_INT, previous, 3, WORLD, &pair[0]);
    CALL(0, MPI_Send_init, out, 11, MPI_INT, next, 3, WORLD, &pair[1]);
    CALL(0, MPI_Start, &pair[0]);
    CALL(44, MPI_Start, &pair[1]);
    CALL(0, MPI_Waitall, 2, pair, statuses);
    CALL(0, MPI_Request_free, &pair[0]);
    CALL(0, MPI_Request_free, &pair[1]);
    digest();
}

static void rooted(void)
{
    int root = rank == 1, mine = counts[rank];
    BOTH(root ? 20 : 0, MPI_Bcast, MPI_Ibcast, root ? out : in, 5, MPI_INT, 1, WORLD);
    BOTH(24, MPI_Reduce, MPI_Ireduce, root ? MPI_IN_PLACE : out, in, 6, MPI_INT, MPI_SUM, 1, WORLD);
    BOTH(28, MPI_Gather, MPI_Igather, root ? MPI_IN_PLACE : out, root ? 99 : 7,
         root ? NO_TYPE : MPI_INT, in, root ? 7 : 99, root ? MPI_INT : NO_TYPE, 1, WORLD);
    BOTH(4 * mine, MPI_Gatherv, MPI_Igatherv, root ? MPI_IN_PLACE : out, root ? 99 : mine,
         root ? NO_TYPE : MPI_INT, in, root ? counts : NULL, places, root ? MPI_INT : NO_TYPE, 1,
         WORLD);
    BOTH(root ? 48 : 0, MPI_Scatter, MPI_Iscatter, out, 4, root ? MPI_INT : NO_TYPE, in, 4, MPI_INT,
         1, WORLD);
    BOTH(root ? 24 : 0, MPI_Scatterv, MPI_Iscatterv, out, root ? counts : NULL, places,
         root ? MPI_INT : NO_TYPE, in, mine, MPI_INT, 1, WORLD);
}

static void among_all(void)
{
    int mine = counts[rank], own[] = {mine, mine, mine}, twos[] = {2, 2, 2};
    MPI_Datatype types[] = {MPI_CHAR, MPI_SHORT, MPI_INT};
    MPI_Datatype own_types[] = {types[rank], types[rank], types[rank]};
    MPI_Datatype shorts[] = {MPI_SHORT, MPI_SHORT, MPI_SHORT};
    BOTH(0, MPI_Barrier, MPI_Ibarrier, WORLD);
    BOTH(36, MPI_Allreduce, MPI_Iallreduce, out, in, 9, MPI_INT, MPI_SUM, WORLD);
    BOTH(12, MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, in, 3, MPI_INT, MPI_MAX, WORLD);
    BOTH(8, MPI_Scan, MPI_Iscan, out, in, 2, MPI_INT, MPI_SUM, WORLD);
    BOTH(16, MPI_Exscan, MPI_Iexscan, MPI_IN_PLACE, in, 4, MPI_INT, MPI_SUM, WORLD);
    BOTH(20, MPI_Allgather, MPI_Iallgather, out, 5, MPI_INT, in, 5, MPI_INT, WORLD);
    BOTH(24, MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, 99, NO_TYPE, in, 6, MPI_INT, WORLD);
    BOTH(4 * mine, MPI_Allgatherv, MPI_Iallgatherv, MPI_IN_PLACE, 99, NO_TYPE, in, counts, places,
         MPI_INT, WORLD);
    BOTH(48, MPI_Alltoall, MPI_Ialltoall, out, 4, MPI_INT, in, 4, MPI_INT, WORLD);
    BOTH(60, MPI_Alltoall, MPI_Ialltoall, MPI_IN_PLACE, 99, NO_TYPE, in, 5, MPI_INT, WORLD);
    BOTH(24, MPI_Alltoallv, MPI_Ialltoallv, out, counts, places, MPI_INT, in, own, places, MPI_INT,
         WORLD);
    CALL(24, MPI_Alltoallv, MPI_IN_PLACE, NULL, NULL, NO_TYPE, in, twos, places, MPI_INT, WORLD);
    BOTH(1 + 4 + 12, MPI_Alltoallw, MPI_Ialltoallw, out, counts, byte_places, types, in, own,
         byte_places, own_types, WORLD);
    CALL(12, MPI_Alltoallw, MPI_IN_PLACE, NULL, NULL, NULL, in, twos, byte_places, shorts, WORLD);
    BOTH(24, MPI_Reduce_scatter, MPI_Ireduce_scatter, out, in, counts, MPI_INT, MPI_SUM, WORLD);
    BOTH(84, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, out, in, 7, MPI_INT, MPI_SUM,
         WORLD);
}

/* Ranks 0 and 1 face rank 2. Both groups have a rank 0, but only the first is the root. */
static void between_groups(void)
{
    MPI_Comm side, both;
    int far = rank == 2, root = rank == 0 ? MPI_ROOT : far ? 0 : MPI_PROC_NULL;
    CALL(0, MPI_Comm_split, WORLD, far, rank, &side);
    CALL(0, MPI_Intercomm_create, side, 0, WORLD, far ? 0 : 2, 7, &both);
    CALL(rank == 0 ? 20 : 0, MPI_Bcast, far ? in : out, 5, MPI_INT, root, both);
    CALL(far ? 12 : 0, MPI_Reduce, out, in, 3, MPI_INT, MPI_SUM, root, both);
    CALL(far ? 8 : 0, MPI_Gather, out, 2, MPI_INT, in, 2, MPI_INT, root, both);
    CALL(rank == 0 ? 28 : 0, MPI_Scatter, out, 7, MPI_INT, in, 7, MPI_INT, root, both);
    CALL(far ? 72 : 36, MPI_Alltoall, out, 9, MPI_INT, in, 9, MPI_INT, both);
    CALL(0, MPI_Comm_free, &both);
    CALL(0, MPI_Comm_free, &side);
    digest();
}

static void neighbors(void)
{
    MPI_Comm line, ring, graph;
    int three = 3, open = 0, one = 1, fives[] = {5, 5};
    int ends[] = {2, 4, 6}, edges[] = {1, 2, 0, 2, 0, 1};
    MPI_Aint origin = 0;
    MPI_Datatype type = MPI_SHORT;
    CALL(0, MPI_Cart_create, WORLD, 1, &three, &open, 0, &line);
    BOTH(rank == 1 ? 32 : 16, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, 4, MPI_INT, in, 4,
         MPI_INT, line);
    BOTH(12, MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, 3, MPI_INT, in, 3, MPI_INT,
         line);
    CALL(0, MPI_Graph_create, WORLD, 3, ends, edges, 0, &graph);
    BOTH(40, MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, out, fives, places, MPI_INT, in,
         fives, places, MPI_INT, graph);
    CALL(0, MPI_Dist_graph_create_adjacent, WORLD, 1, &previous, &one, 1, &next, &one,
         MPI_INFO_NULL, 0, &ring);
    BOTH(10, MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, out, fives, &origin, &type, in, fives,
         &origin, &type, ring);
}

static void one_sided(void)
{
    MPI_Win win;
    int *memory;
    CALL(0, MPI_Win_allocate, sizeof in, 4, MPI_INFO_NULL, WORLD, &memory, &win);
    memset(memory, 0, sizeof in);
    CALL(0, MPI_Win_fence, 0, win);
    CALL(20, MPI_Put, out, 5, MPI_INT, next, 0, 5, MPI_INT, win);
    CALL(24, MPI_Accumulate, out, 6, MPI_INT, next, 10, 6, MPI_INT, MPI_SUM, win);
    CALL(0, MPI_Win_fence, 0, win);
    CALL(28, MPI_Get, in, 7, MPI_INT, next, 0, 7, MPI_INT, win);
    CALL(12, MPI_Get_accumulate, NULL, 0, NO_TYPE, in + 10, 3, MPI_INT, next, 10, 3, MPI_INT,
         MPI_NO_OP, win);
    CALL(4, MPI_Fetch_and_op, out, in + 20, MPI_INT, next, 20, MPI_SUM, win);
    CALL(4, MPI_Compare_and_swap, out, out + 1, in + 30, MPI_INT, next, 30, win);
    CALL(0, MPI_Win_fence, 0, win);
    CALL(0, MPI_Win_free, &win);
    digest();
}

/* ROMIO makes MPI calls of its own to pack external32 data, and they must not show. */
static void files(void)
{
    MPI_File file;
    MPI_Offset place = 1024 * rank;
    CALL(0, MPI_File_open, WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    CALL(400, MPI_File_write_at_all, file, place, out, 100, MPI_INT, MPI_STATUS_IGNORE);
    CALL(80, MPI_File_iread_at, file, place, in, 20, MPI_INT, &request);
    WAIT();
    CALL(0, MPI_File_set_view, file, place, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
    CALL(120, MPI_File_write, file, out, 30, MPI_INT, MPI_STATUS_IGNORE);
    CALL(0, MPI_File_close, &file);
    digest();
}

static void odd_ones(void)
{
    int level, variables;
    CALL(0, MPI_Pcontrol, 1, "phase", 2.5);
    note("MPI_Wtick", 0);
    checksum += MPI_Wtick() == PMPI_Wtick();
    note("MPI_Wtime", 0);
    double before = PMPI_Wtime(), now = MPI_Wtime();
    checksum += before <= now && now <= PMPI_Wtime();
    CALL(0, MPI_T_init_thread, MPI_THREAD_SINGLE, &level);
    CALL(0, MPI_T_cvar_get_num, &variables);
    checksum += variables > 0;
    note("MPI_T_finalize", 0);
    MPI_T_finalize();
}

int main(int argc, char **argv)
{
    char name[32];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    snprintf(name, sizeof name, "expected.%d", rank);
    if (!(expected = fopen(name, "w")))
        abort();
    note("MPI_Init", 0);
    note("MPI_Comm_rank", 0);
    next = (rank + 1) % 3;
    previous = (rank + 2) % 3;
    for (int i = 0; i < ITEMS; i++)
        out[i] = 1000 * rank + i;

    point_to_point();
    persistent();
    /* The wrapper takes another path for a function's first, second and later calls. */
    for (int round = 0; round < 3; round++) {
        failures();
        rooted();
        among_all();
        between_groups();
        neighbors();
        one_sided();
    }
    files();
    odd_ones();

    note("MPI_Finalize", 0);
    MPI_Finalize();
    printf("%d:%u\n", rank, checksum);
    return fclose(expected);
}
/* NOLINTEND(performance-no-int-to-ptr,clang-analyzer-optin.mpi.MPI-Checker) */
