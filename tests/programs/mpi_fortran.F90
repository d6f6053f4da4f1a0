! Known calls on two ranks, through the interface that -DHEADER, -DMODULE or -DF08 picks.
#ifdef F08
#define HANDLE(kind) type(kind)
#define IERROR
#else
#define HANDLE(kind) integer
#define IERROR , ierror
#endif
program known_calls
#if defined(F08)
    use mpi_f08
#elif defined(MODULE)
    use mpi
#endif
    implicit none
#ifdef HEADER
    include 'mpif.h'
#endif
    integer :: ierror, rank, other, i, length
    integer :: sent(20), received(20), counts(2), places(2)
    double precision :: total(3), began
    logical :: found
    character(len=MPI_MAX_OBJECT_NAME) :: text
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Info) :: info
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Datatype) :: types(2)

    call MPI_Init(ierror)
    began = MPI_Wtime()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank IERROR)
    other = 1 - rank
    sent = [(100 * rank + i, i = 1, 20)]
    do i = 1, 10
        call MPI_Irecv(received, 20, MPI_INTEGER, other, 0, MPI_COMM_WORLD, request IERROR)
        call MPI_Send(sent, 20, MPI_INTEGER, other, 0, MPI_COMM_WORLD IERROR)
        call MPI_Wait(request, MPI_STATUS_IGNORE IERROR)
    end do
    do i = 1, 1000
        call MPI_Iprobe(other, 5, MPI_COMM_WORLD, found, MPI_STATUS_IGNORE IERROR)
    end do
    call MPI_Sendrecv(sent, 7, MPI_INTEGER, other, 1, received, 7, MPI_INTEGER, other, 1, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE IERROR)
    call MPI_Send_init(sent, 9, MPI_INTEGER, other, 2, MPI_COMM_WORLD, request IERROR)
    call MPI_Start(request IERROR)
    call MPI_Recv(received, 9, MPI_INTEGER, other, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE IERROR)
    call MPI_Wait(request, MPI_STATUS_IGNORE IERROR)
    call MPI_Request_free(request IERROR)

    ! The wrapper takes another path for a function's first, second and later calls.
    do i = 1, 3
        total = rank + 1
        call MPI_Allreduce(MPI_IN_PLACE, total, 3, MPI_DOUBLE_PRECISION, MPI_SUM, &
                           MPI_COMM_WORLD IERROR)
        call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, received, 5, MPI_INTEGER, &
                           MPI_COMM_WORLD IERROR)
        call MPI_Bcast(received, 6, MPI_INTEGER, 1, MPI_COMM_WORLD IERROR)
        counts = 2
        places = [0, 16]
        types = MPI_INTEGER
        call MPI_Alltoallw(sent, counts, places, types, received, counts, places, types, &
                           MPI_COMM_WORLD IERROR)
    end do
    call MPI_Barrier(MPI_COMM_WORLD IERROR)

    ! Strings have hidden lengths, which for MPI_Info_get lie on the stack.
    call MPI_Info_create(info IERROR)
    call MPI_Info_set(info, 'colour', 'deep blue' IERROR)
    call MPI_Info_get(info, 'colour', 20, text, found IERROR)
    call MPI_Comm_set_name(MPI_COMM_WORLD, trim(text) IERROR)
    call MPI_Comm_get_name(MPI_COMM_WORLD, text, length IERROR)
    call MPI_File_open(MPI_COMM_WORLD, 'fortran data', MPI_MODE_CREATE + MPI_MODE_WRONLY, info, &
                       file IERROR)
    call MPI_File_write_at(file, int(80 * rank, MPI_OFFSET_KIND), sent, 20, MPI_INTEGER, &
                           MPI_STATUS_IGNORE IERROR)
    call MPI_File_close(file IERROR)

    found = MPI_Wtime() >= began
    if (rank == 0) print '(a, 1x, i0, 1x, i0, 1x, l1)', text(1:length), received(5), int(total(3)), found
    call MPI_Finalize(ierror)
end program
