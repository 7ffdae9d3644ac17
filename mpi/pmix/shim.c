// Calls into libpmix, which Go cannot make through pointers, and the table of its calls back.

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "_cgo_export.h"

enum { NOT_SUPPORTED = -47, DONE_ALREADY = -157 };

static struct {
	int (*init)(void *module, info_t *, size_t);
	int (*register_nspace)(const char *, int, info_t *, size_t, void *done, void *state);
	int (*register_client)(const proc_t *, uid_t, gid_t, void *object, void *done, void *state);
	int (*setup_fork)(const proc_t *, char ***);
	int (*finalize)(void);
} pmix;

const char *shim_open(const char *library) {
	void *handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL); // its plug-ins use its symbols
#define FIND(name) (pmix.name = dlsym(handle, "PMIx_server_" #name))
	int found = handle && FIND(init) && FIND(register_nspace) && FIND(register_client) && FIND(setup_fork) && FIND(finalize);
	return found ? NULL : dlerror();
}

// The library passes more arguments than these take, which C's calling conventions allow.

static int connected(proc_t *proc) { return rankJoined(proc->rank), DONE_ALREADY; }

static int finalized(proc_t *proc) { return rankLeft(proc->rank), DONE_ALREADY; }

// A rank that is about to be killed gets no answer. If it left first, the others would abort too, and one of them might be blamed.
static int aborted(proc_t *proc, void *object, int status) { return rankAborted(proc->rank, status) ? 0 : DONE_ALREADY; }

static int fence(proc_t *procs, size_t count, info_t *info, size_t infos, char *data, size_t size, void *done, void *state) {
	return fenceBegun(procs, count, data, size, done, state), 0;
}

static void logged(proc_t *proc, info_t *data, size_t count, info_t *info, size_t infos, void *done, void *state) {
	rankLogged(data, count, done, state);
}

static int spawn(void) { return spawnAsked(), NOT_SUPPORTED; }

// The library removes the shared-memory files of ranks that are killed, but only for a host that has this entry.
static int job_control(void) { return NOT_SUPPORTED; }

// Later releases read a longer table. An entry that is left empty is not supported.
static void *module[64] = {[0] = connected, [1] = finalized, [2] = aborted, [3] = fence, [8] = spawn, [17] = logged, [19] = job_control};

int shim_init(info_t *info, size_t count) { return pmix.init(module, info, count); }

int shim_register_world(const proc_t *world, int local, info_t *info, size_t count) {
	return pmix.register_nspace(world->nspace, local, info, count, NULL, NULL);
}

int shim_register_rank(const proc_t *proc) { return pmix.register_client(proc, geteuid(), getegid(), NULL, NULL, NULL); }

int shim_variables(const proc_t *proc, char ***env) { return pmix.setup_fork(proc, env); }

int shim_finalize(void) { return pmix.finalize(); }

void shim_done(void *done, void *state) {
	void (*complete)(int, void *) = done;
	if (complete) complete(0, state);
}

void shim_fenced(void *done, void *state, int status, char *data, size_t size) {
	void (*complete)(int, const char *, size_t, void *, void (*)(void *), void *) = done;
	complete(status, data, size, state, free, data);
}
