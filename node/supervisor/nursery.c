// The nursery. It takes the process over before the Go runtime starts, and forks
// a supervisor for each request, so that none pays for loading the program.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "supervisor.h"

// Requests come on a descriptor above any that they bring. Older C libraries lack the name of close_range.
enum { MOST_FILES = 32, REQUESTS = MOST_FILES, CLOSE_RANGE = 436 };

int spared, early_pid, early_socket;

// receive returns how many descriptors have come. No others are open, so they are numbered from 0.
static int receive(void) {
	union {
		struct cmsghdr head;
		char room[CMSG_SPACE(MOST_FILES * sizeof(int))];
	} files;
	char byte;
	struct iovec text = {&byte, 1};
	struct msghdr request = {.msg_iov = &text, .msg_iovlen = 1, .msg_control = &files, .msg_controllen = sizeof files};
	if (recvmsg(REQUESTS, &request, 0) <= 0 || request.msg_flags & MSG_CTRUNC || !request.msg_controllen) return 0;
	return (files.head.cmsg_len - CMSG_LEN(0)) / sizeof(int);
}

static void close_below(int limit) {
	for (int fd = 0; fd < limit; fd++) close(fd);
}

// nurse serves until the other end of the socket is closed.
static _Noreturn void nurse(int socket) {
	char score = 0;
	spared = read(open("/proc/self/oom_score_adj", O_RDONLY), &score, 1) == 1 && score == '-';
	if (dup2(socket, REQUESTS) < 0) _exit(1);
	close_below(REQUESTS);
	syscall(CLOSE_RANGE, REQUESTS + 1, ~0U, 0);
	prctl(PR_SET_NAME, "nursery");

	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	for (int number = 1; number < NSIG; number++) signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);

	for (int count; (count = receive()) > 0; close_below(count)) {
		long supervisor = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0); // a child of whoever asked
		if (supervisor < 0) tell(count - 1, errno, 0);
		if (supervisor != 0) continue;
		close(REQUESTS);
		supervise(count - 3);
	}
	_exit(0);
}

// start reads the variable that nursery.go describes.
__attribute__((constructor)) static void start(void) {
	const char *role = getenv("_SITEBOX_NURSERY");
	int ends[2];
	if (!role) return;
	if (!strcmp(role, "only")) nurse(0);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) return;
	if ((early_pid = fork()) == 0) nurse(ends[1]);
	close(ends[1]);
	early_socket = ends[0];
}
