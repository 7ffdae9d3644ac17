// The supervisor. It is a fork of the nursery, and so costs a few pages. plan.go
// writes the plan that it follows, and status.go reads the lines that it leaves.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor.h"

// Older C libraries lack these names.
enum { CLONE3 = 435 };
static const uint64_t INTO_CGROUP = 1ULL << 33;

extern char __executable_start[], etext[];

static int status_fd, pipe_fd;

void tell(int fd, int cause, int supervisor) {
	int32_t message[] = {cause, supervisor};
	if (write(fd, message, sizeof message) < 0) return; // the caller has died, and its successor reads the status file
}

// note adds a short line to the status file. Unlike dprintf it needs no heap, each page of which a fork must copy.
__attribute__((format(printf, 1, 2))) static int note(const char *format, ...) {
	char line[128];
	va_list values;
	va_start(values, format);
	int length = vsnprintf(line, sizeof line, format, values);
	va_end(values);
	errno = ENOSPC; // for a write that is cut short
	return write(status_fd, line, length) == length ? 0 : -1;
}

// A plan is a series of strings, each a letter and its operand, that ends with an empty one.
static char *next(char *instruction) { return instruction + strlen(instruction) + 1; }

static int write_zero(const char *path) {
	int fd = open(path, O_WRONLY | O_CLOEXEC);
	return fd < 0 || write(fd, "0", 1) < 0 ? -1 : 0;
}

static void make_parents(char *path) {
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = 0;
		int failed = access(path, F_OK) && mkdir(path, 0777) && errno != EEXIST;
		*slash = '/';
		if (failed) return;
	}
	errno = 0;
}

static int redirect(int stream, char *path, int flags) {
	flags |= O_NOCTTY | O_CLOEXEC;
	int fd = open(path, flags, 0666);
	if (fd < 0 && errno == ENOENT && (flags & O_CREAT)) {
		make_parents(path);
		if (!errno) fd = open(path, flags, 0666);
	}
	return fd < 0 ? -1 : dup2(fd, stream);
}

static int set_limit(char *operand) {
	struct rlimit limit;
	int resource = strtol(operand, &operand, 10);
	rlim_t soft = strtoull(operand, NULL, 10);
	if (getrlimit(resource, &limit)) return -1;
	limit.rlim_cur = soft < limit.rlim_max ? soft : limit.rlim_max;
	return setrlimit(resource, &limit);
}

// bind_cpus fails only for a CPU that has gone offline, and the process is better off running elsewhere.
static void bind_cpus(char *operand) {
	unsigned long mask[128] = {0}, bits = 8 * sizeof *mask;
	while (*operand) {
		unsigned long cpu = strtoul(operand, &operand, 10) % (8 * sizeof mask);
		mask[cpu / bits] |= 1UL << cpu % bits;
	}
	sched_setaffinity(0, sizeof mask, (cpu_set_t *)mask);
}

static int become(char *operand) {
	uid_t uid = strtoul(operand, &operand, 10);
	gid_t gid = strtoul(operand, &operand, 10), groups[strlen(operand) + 1];
	size_t count = 0;
	while (*operand) groups[count++] = strtoul(operand, &operand, 10);
	return setgroups(count, groups) || setgid(gid) || setuid(uid) ? -1 : 0;
}

// follow carries the plan out in the child, and does not return.
static void follow(char *plan) {
	note("child %d\n", getpid());
	size_t length = 1;
	for (char *i = plan; *i; i = next(i)) length++;
	char **argv = calloc(length, sizeof *argv), **env = calloc(length, sizeof *env);
	char **next_arg = argv, **next_env = env, *doing = "start", *source = NULL, *program = NULL, *outcome = "broken";
	int output = O_WRONLY | O_CREAT | O_APPEND | O_TRUNC, result = argv && env ? 0 : -1;

	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	for (char *i = plan; *i && result >= 0; i = next(i)) {
		char *operand = i + 1;
		switch (*i) {
		case '#': doing = operand; break;
		case 'c': result = write_zero(operand); break;
		case 'o': result = spared ? write_zero(operand) : 0; break;
		case 's': result = setsid(); tell(pipe_fd, 0, getppid()); close(pipe_fd); signal(SIGPIPE, SIG_DFL); break;
		case 'A': bind_cpus(operand); break;
		case 't': result = ioctl(0, TIOCSCTTY, 0); break;
		case 'n': result = unshare(CLONE_NEWNS) ? -1 : mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL); break;
		case 'f': source = operand; break;
		case 'b': result = mount(source, operand, NULL, MS_BIND | MS_REC, NULL); break;
		case 'm': umask(atoi(operand)); outcome = "failed"; break; // the machine has done its part
		case 'u': result = become(operand); break;
		case 'd': result = chdir(operand); break;
		case '+': output &= ~O_TRUNC; break;
		case '0': result = redirect(0, operand, O_RDONLY); break;
		case '1': case '2': result = redirect(*i - '0', operand, output); break;
		case 'w': dprintf(2, "%s\n", operand); break;
		case 'a': *next_arg++ = operand; break;
		case 'v': *next_env++ = operand; break;
		case 'p': result = asprintf(next_env++, "%s=%d", operand, getpid()); break;
		case 'l': result = set_limit(operand); break;
		case 'x': environ = env; result = execvp(program = operand, argv); break;
		}
	}
	int cause = errno;
	dprintf(status_fd, "%s %d %s\n", outcome, cause, doing);
	dprintf(2, "slurmstepd: error: %s %s: %s\n", program ? "execve():" : "cannot", program ? program : doing, strerror(cause));
	_exit(cause);
}

// fork_into spares the child the move into a version 2 cgroup, which takes
// milliseconds, and then turns the instruction to move into a comment.
static pid_t fork_into(char *plan) {
	if (*plan != 'C') return fork();
	int cgroup = open(plan + 1, O_PATH | O_CLOEXEC);
	uint64_t args[11] = {[0] = INTO_CGROUP, [4] = SIGCHLD, [10] = cgroup};
	pid_t child = syscall(CLONE3, args, sizeof args);
	close(cgroup);
	if (child < 0) return fork();
	*next(next(plan)) = '#';
	return child;
}

// sweep kills or outlasts whatever the child left. As their subreaper, we get each generation in turn.
static void sweep(pid_t child) {
	char path[64];
	sigset_t pending;
	sigpending(&pending);
	int patient = sigismember(&pending, SIGTERM);
	for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG | __WALL)) >= 0;) {
		if (pid > 0) continue;
		if (!patient) {
			snprintf(path, sizeof path, "/proc/self/task/%d/children", getpid());
			FILE *children = fopen(path, "r");
			if (!children) { kill(-child, SIGKILL); return; }
			while (fscanf(children, "%d", &pid) == 1) kill(pid, SIGKILL);
			fclose(children);
		}
		waitpid(-1, NULL, __WALL);
	}
}

static long long micros(struct timeval t) { return t.tv_sec * 1000000LL + t.tv_usec; }

// account notes what the children have used. The kernel has added their bytes to ours.
static void account(void) {
	struct rusage used;
	char io[256] = "";
	long long bytes_read, bytes_written;
	getrusage(RUSAGE_CHILDREN, &used);
	if (read(open("/proc/self/io", O_RDONLY), io, sizeof io - 1) > 0 && sscanf(io, "rchar: %lld wchar: %lld", &bytes_read, &bytes_written) == 2)
		note("moved %lld %lld %ld\n", bytes_read, bytes_written, used.ru_majflt);
	note("used %lld %lld %ld\n", micros(used.ru_utime), micros(used.ru_stime), used.ru_maxrss);
}

void supervise(int plan_fd) {
	status_fd = plan_fd + 1, pipe_fd = plan_fd + 2; // the pipe stays open, so that the caller sees us go
	fcntl(status_fd, F_SETFD, FD_CLOEXEC);
	prctl(PR_SET_NAME, "supervisor");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	if (note("supervisor 1 %d\n", getpid())) {
		tell(pipe_fd, errno, getpid());
		_exit(1);
	}

	size_t size = lseek(plan_fd, 0, SEEK_END);
	char *plan = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, plan_fd, 0);
	close(plan_fd);
	pid_t child = plan == MAP_FAILED ? -1 : fork_into(plan);
	if (child == 0) follow(plan);
	if (child < 0) {
		note("broken %d start a process\n", errno);
		_exit(1);
	}
	munmap(plan, size);
	for (int fd = 0; fd < plan_fd; fd++) close(fd);
	// Each page of code that it has run brought its neighbours in.
	madvise(__executable_start, (uintptr_t)etext - (uintptr_t)__executable_start, MADV_DONTNEED);

	int status;
	struct timeval now;
	while (waitpid(-1, &status, __WALL) != child) continue;
	gettimeofday(&now, NULL);
	note("exit %d %lld\n", status, micros(now));
	sweep(child);
	account();
	_exit(0);
}
