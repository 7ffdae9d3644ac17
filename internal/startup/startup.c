// What is done to the C library on Go's behalf.

#include <malloc.h>
#include <pthread.h>
#include <sys/prctl.h>

// Each thread of Go's would otherwise map, trim and protect an arena of its own, for a few bytes.
__attribute__((constructor)) static void one_arena(void) {
#ifdef M_ARENA_MAX
	mallopt(M_ARENA_MAX, 1);
#endif
}

// Go's first thread is its monitor, which wakes every 20 microseconds while anything runs. That is up to a tenth of what a command or an agent costs.
// Its timer alone gets this slack. Any other thread may start a user's program, which would inherit it.
enum { MONITOR_SLACK_NS = 1000000 };

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
	static long usual = -1;
	long own = prctl(PR_GET_TIMERSLACK), wanted = usual; // the monitor makes threads too
	if (usual < 0) usual = own, wanted = MONITOR_SLACK_NS;
	if (wanted != own) prctl(PR_SET_TIMERSLACK, wanted);
	int failure = __real_pthread_create(thread, attributes, run, argument);
	if (wanted != own) prctl(PR_SET_TIMERSLACK, own);
	return failure;
}
