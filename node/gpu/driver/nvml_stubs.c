// go-nvml leaves NVML's functions for the dynamic linker to find on first use.
// Under LD_BIND_NOW that would kill every command at its start, and calling one
// that an older driver lacks would kill its caller. So each has a hidden
// definition here, which looks for the real one and reports its absence.
//
// NVML's functions take only integers and pointers, and no more than eight.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { NVML_ERROR_FUNCTION_NOT_FOUND = 13 };

#define PARAMETERS intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g, intptr_t h
#define ARGUMENTS a, b, c, d, e, f, g, h

// shun_v3 has the second version of the calls that list processes answer for the third.
int shun_v3;

static void *find(void *library, const char *name) {
	char older[128];
	if (!shun_v3 || !strstr(name, "RunningProcesses_v3")) return dlsym(library, name);
	snprintf(older, sizeof older, "%.*s2", (int)strlen(name) - 1, name);
	return dlsym(library, older);
}

static intptr_t forward(PARAMETERS, const char *name) {
	// Asking by handle, unlike RTLD_DEFAULT, does not pin the library in memory.
	void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_NOLOAD);
	if (!library) return NVML_ERROR_FUNCTION_NOT_FOUND;
	intptr_t (*function)(PARAMETERS) = find(library, name);
	intptr_t result = function ? function(ARGUMENTS) : NVML_ERROR_FUNCTION_NOT_FOUND;
	dlclose(library);
	return result;
}

#define STUB(name) \
	__attribute__((visibility("hidden"))) intptr_t name(PARAMETERS) { return forward(ARGUMENTS, #name); }

#include "nvml_stubs.h"
