// Each rank adds its number to a sum, and rank 0 prints that. An argument makes the last rank misbehave first.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
	const char *fault = argc > 1 ? argv[1] : "";
	int rank, size, sum, first, nodes;
	MPI_Comm node;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1 && !strcmp(fault, "abort")) MPI_Abort(MPI_COMM_WORLD, 7);
	if (rank == size - 1 && !strcmp(fault, "die")) raise(SIGKILL);

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
	MPI_Comm_rank(node, &first);
	first = first == 0;
	MPI_Allreduce(&first, &nodes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0) printf("%d ranks on %d nodes sum to %d\n", size, nodes, sum);
	fflush(stdout);
	MPI_Comm_free(&node);
	return MPI_Finalize();
}
