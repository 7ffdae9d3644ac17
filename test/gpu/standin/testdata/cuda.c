// A stand-in for libcuda.so.1, which picks and numbers devices as CUDA does.

#include "machine.h"

#include <errno.h>
#include <fcntl.h>

enum { INVALID_DEVICE = 101, NO_DEVICE = 100 };

static int visible[MOST], count;

static int fenced(const struct device *d) {
	char path[32];
	snprintf(path, sizeof path, "/dev/nvidia%d", d->minor);
	int fd = open(path, O_RDWR);
	if (fd >= 0) close(fd);
	return fd < 0 && errno == EPERM;
}

// Unless it is told to go by the bus, CUDA puts first the card that it thinks fastest: here, the last.
static int ahead(const void *a, const void *b) {
	const char *order = getenv("CUDA_DEVICE_ORDER");
	int by_bus = order && !strcmp(order, "PCI_BUS_ID") && !m.backwards;
	return (m.device[*(const int *)a].bus - m.device[*(const int *)b].bus) * (by_bus ? 1 : -1);
}

int cuInit(unsigned flags) {
	int cards[MOST] = {0}, open = 0;
	load();
	for (int i = 0; i < m.devices; i++)
		if (m.device[i].parent < 0 && !m.device[i].status && !fenced(&m.device[i])) cards[open++] = i;
	qsort(cards, open, sizeof *cards, ahead);
	const char *chosen = getenv("CUDA_VISIBLE_DEVICES");
	if (!chosen) memcpy(visible, cards, (count = open) * sizeof *cards);
	char list[4096];
	snprintf(list, sizeof list, "%s", chosen ? chosen : "");
	for (const char *item = strtok(list, ","); item; item = strtok(NULL, ",")) {
		int found = -1, number;
		if (sscanf(item, "%d", &number) == 1 && number >= 0 && number < open) found = cards[number];
		for (int i = 0; i < m.devices; i++)
			if (!strcmp(item, m.device[i].uuid) && !fenced(&m.device[i])) found = i;
		if (found < 0) break;
		visible[count++] = found;
	}
	return count && !flags ? 0 : NO_DEVICE;
}

int cuDeviceGetCount(int *devices) {
	*devices = count;
	return 0;
}

int cuDeviceGet(int *device, int ordinal) {
	if (ordinal >= count) return INVALID_DEVICE;
	*device = visible[ordinal];
	return 0;
}

int cuDeviceGetUuid_v2(unsigned char *uuid, int device) {
	const char *text = m.device[device].uuid + strlen("GPU-");
	for (int i = 0; i < 16; i++, text += 2) {
		text += *text == '-';
		sscanf(text, "%2hhx", &uuid[i]);
	}
	return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
	FILE *contexts = beside("contexts", "a");
	if (!contexts) return INVALID_DEVICE;
	fprintf(contexts, "process %d %d 300 C\n", device, getpid());
	*context = &m.device[device];
	return fclose(contexts);
}
