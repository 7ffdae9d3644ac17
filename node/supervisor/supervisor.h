// What nursery.c and supervisor.c have of each other.

// supervise becomes a supervisor. Its descriptors are the process's own, and then those of the plan, the status file and the pipe.
_Noreturn void supervise(int plan_fd);

// tell says on the pipe that a supervisor's process has started or, with a cause, that there will be none.
void tell(int pipe_fd, int cause, int supervisor);

// spared is set where the kernel has been asked to kill others first when memory runs out, which a child would inherit.
extern int spared;

// early_pid and early_socket are those of a nursery that was forked before Go started, if one was.
extern int early_pid, early_socket;
