// burn uses known amounts of things, in the order of its arguments:
//   cpu=MS      until it has had that much CPU time
//   mem=MB      fills that much memory, and keeps it
//   map=MB      maps that much, and leaves it untouched
//   lock=MB     locks that much
//   write=MB    to /dev/null
//   read=MB     from /dev/zero
//   fork=N      tries to have that many children at once, and prints how many it got
//   daemon=FILE leaves behind a grandchild in a session of its own, whose id is in FILE
//   cpus=all    asks for every CPU, and prints how many it got
//   until=FILE  prints "up", and waits for FILE to exist
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char buffer[1 << 20];

static int map(size_t size, int flags) {
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0) == MAP_FAILED;
}

static int move(int megabytes, int writing) {
	int fd = writing ? open("/dev/null", O_WRONLY) : open("/dev/zero", O_RDONLY);
	while (megabytes-- > 0)
		if ((writing ? write(fd, buffer, sizeof buffer) : read(fd, buffer, sizeof buffer)) != sizeof buffer) return 1;
	return close(fd);
}

static void burst(int count) {
	int got = 0;
	for (pid_t child; got < count && (child = fork()) >= 0; got++)
		if (child == 0) _exit(sleep(600));
	printf("forked %d\n", got);
}

static void leave_daemon(const char *path) {
	if (fork() == 0) {
		if (setsid() < 0 || fork() != 0) _exit(0);
		signal(SIGTERM, SIG_IGN);
		dprintf(open(path, O_WRONLY | O_CREAT, 0644), "%d\n", getpid());
		_exit(sleep(600));
	}
	wait(NULL); // or else the child would count against the job's processes
	while (access(path, F_OK)) usleep(10000);
	usleep(50000);
}

static void grab_cpus(void) {
	cpu_set_t set;
	memset(&set, 0xff, sizeof set);
	sched_setaffinity(0, sizeof set, &set);
	sched_getaffinity(0, sizeof set, &set);
	printf("cpus %d\n", CPU_COUNT(&set));
}

static int obey(const char *name, const char *value) {
	long n = atol(value);
	if (!strcmp(name, "mem")) return map(n << 20, MAP_POPULATE);
	if (!strcmp(name, "map")) return map(n << 20, MAP_NORESERVE);
	if (!strcmp(name, "lock")) return map(n << 20, MAP_LOCKED);
	if (!strcmp(name, "write") || !strcmp(name, "read")) return move(n, *name == 'w');
	if (!strcmp(name, "cpu")) while (clock() < n * (CLOCKS_PER_SEC / 1000)) continue;
	else if (!strcmp(name, "fork")) burst(n);
	else if (!strcmp(name, "daemon")) leave_daemon(value);
	else if (!strcmp(name, "cpus")) grab_cpus();
	else if (!strcmp(name, "until")) for (puts("up"); access(value, F_OK);) usleep(50000);
	else return 1;
	return 0;
}

int main(int argc, char **argv) {
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 1; i < argc; i++) {
		const char *name = strsep(&argv[i], "=");
		if (!argv[i] || obey(name, argv[i])) return perror(name), 1;
	}
	return 0;
}
