/* An MPI job that is nearly always in MPI_Barrier. With an argument, rank 1 hangs in read_mesh().
 */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* MPICH's handles are integers. The declarations are here so that no MPI is needed to check this.
 */
enum {
    COMM_WORLD = 0x44000000
};
int MPI_Init(int *count, char ***arguments);
int MPI_Comm_rank(int communicator, int *rank);
int MPI_Barrier(int communicator);

static void read_mesh(void)
{
    mkfifo("mesh.fifo", 0600);
    open("mesh.fifo", O_RDONLY);
}

int main(int count, char **arguments)
{
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(COMM_WORLD, &rank);
    for (;;) {
        MPI_Barrier(COMM_WORLD);
        if (rank == 1 && count > 1)
            read_mesh();
    }
}
