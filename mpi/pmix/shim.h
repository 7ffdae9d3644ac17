// The part of libpmix's server interface that sitebox uses. The PMIx standard
// fixes these layouts, so the build needs none of the library's headers.

#include <stddef.h>
#include <stdint.h>

typedef struct {
	char nspace[256];
	uint32_t rank;
} proc_t;

typedef struct {
	char key[512];
	uint32_t flags;
	struct {
		uint16_t type;
		union {
			char *text;
			uint32_t number;
			char room[3 * sizeof(void *)];
		} data;
	} value;
} info_t;

// shim_open returns NULL, or why the library cannot be used.
const char *shim_open(const char *library);

// These return a PMIx status, and only when they are done.
int shim_init(info_t *info, size_t count);
int shim_register_world(const proc_t *world, int local, info_t *info, size_t count);
int shim_register_rank(const proc_t *proc);
int shim_variables(const proc_t *proc, char ***env);
int shim_finalize(void);

// shim_done completes a request that has no result.
void shim_done(void *done, void *state);

// shim_fenced completes a fence, and has the library free data.
void shim_fenced(void *done, void *state, int status, char *data, size_t size);
