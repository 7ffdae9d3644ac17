// A stand-in for NVIDIA's library, with two GPUs. Like an old driver, it lacks some functions: nvmlDeviceGetUUID, for one.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *models[] = {"NVIDIA A100-SXM4-40GB", "NVIDIA GeForce RTX 4090"};

int nvmlInit_v2(void) {
	while (getenv("NVML_HANGS")) pause();
	return 0;
}
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, const char ***device) { *device = &models[index]; return 0; }
int nvmlDeviceGetName(const char **device, char *name, unsigned size) { snprintf(name, size, "%s", *device); return 0; }
int nvmlDeviceGetMinorNumber(const char **device, unsigned *minor) { *minor = 1 - (device - models); return 0; }
int nvmlDeviceGetMemoryInfo(const char **device, uint64_t *total) { *total = (device == models ? 40ULL : 24ULL) << 30; return 0; }
