// Reads the file "machine" that lies beside the library, in which standin.go describes the GPUs.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST = 64 };

// A device is a card or, with a parent that is not -1, a MIG instance. Its address is its handle.
struct device {
	int parent, mig, instance, status, minor, bus, memory, unlisted, load, heat, watts, joules;
	char uuid[64], name[96];
};
struct process { int device, pid, memory; char kind[4]; };
struct error { int device, number; };

static struct {
	int init, hang, crash, backwards, wide;
	int devices, processes, errors;
	struct device device[MOST];
	struct process process[MOST];
	struct error error[MOST];
} m;

static FILE *beside(const char *name, const char *mode) {
	Dl_info library;
	char path[4096];
	dladdr(&m, &library);
	snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(library.dli_fname, '/') - library.dli_fname), library.dli_fname, name);
	return fopen(path, mode);
}

static void parse(const char *name, int living) {
	FILE *file = beside(name, "r");
	if (!file) return;
	for (char line[512]; fgets(line, sizeof line, file);) {
		struct device d;
		struct process p;
		struct error e;
		if (sscanf(line, "device %d %d %d %d %d %d %d %d %d %d %d %d %63s %95[^\n]", &d.parent, &d.mig, &d.instance, &d.status, &d.minor,
			   &d.bus, &d.memory, &d.unlisted, &d.load, &d.heat, &d.watts, &d.joules, d.uuid, d.name) == 14)
			m.device[m.devices++] = d;
		else if (sscanf(line, "process %d %d %d %3s", &p.device, &p.pid, &p.memory, p.kind) == 4 && (!living || getpgid(p.pid) >= 0))
			m.process[m.processes++] = p;
		else if (sscanf(line, "error %d %d", &e.device, &e.number) == 2)
			m.error[m.errors++] = e;
		else
			sscanf(line, "driver %d %d %d %d %d", &m.init, &m.hang, &m.crash, &m.backwards, &m.wide);
	}
	fclose(file);
}

// load reads the machine as it is now. "contexts" has the processes that have called the stand-in for CUDA.
static void load(void) {
	m.devices = m.processes = m.errors = 0;
	parse("machine", 0);
	parse("contexts", 1);
	if (m.crash) raise(SIGKILL);
	while (m.hang) pause();
}
