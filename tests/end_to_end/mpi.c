/* Adds up the ranks. The arguments name a rank, and what it does in place of a second sum. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int own = rank + 1;
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (argc == 3 && atoi(argv[1]) == rank) {
        if (!strcmp(argv[2], "die")) raise(SIGKILL);
        if (!strcmp(argv[2], "abort")) MPI_Abort(MPI_COMM_WORLD, 42);
        return 0;
    }
    MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d of %d: %d %s\n", rank, size, sum, getenv("NM_HOST"));
    return MPI_Finalize();
}
