// A stand-in for libnvidia-ml.so.1. It is compiled against NVIDIA's own header, so its types and signatures are the real ones.
// It reads the machine again whenever it is asked how many GPUs there are.

#include "machine.h"

#include <nvml.h>

// The driver keeps some of each card's memory for itself.
enum { RESERVED = 400 };

#define AS_DEVICE(handle) (*(struct device **)&(handle))
#define DEVICE const struct device *d = AS_DEVICE(device); if (d->status) return d->status
#define WHOLE_CARD DEVICE; if (d->parent >= 0) return NVML_ERROR_INVALID_ARGUMENT
#define BYTES(mib) ((unsigned long long)(mib) << 20)

static int delivered, registered[MOST];

nvmlReturn_t nvmlInit_v2(void) {
	load();
	delivered = m.errors; // those from before are never heard of
	return m.init;
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size) {
	snprintf(version, size, m.wide ? "535.86.05" : "550.54.15");
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
	load();
	*count = 0;
	for (int i = 0; i < m.devices; i++) *count += m.device[i].parent < 0;
	return NVML_SUCCESS;
}

// Cards come ahead of instances in the file.
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
	AS_DEVICE(*device) = &m.device[index];
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) {
	DEVICE;
	snprintf(name, size, "%s", d->name);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size) {
	DEVICE;
	snprintf(uuid, size, "%s", d->uuid);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor) {
	WHOLE_CARD;
	*minor = d->minor;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
	WHOLE_CARD;
	*pci = (nvmlPciInfo_t){.bus = d->bus};
	snprintf(pci->busId, sizeof pci->busId, NVML_DEVICE_PCI_BUS_ID_FMT, NVML_DEVICE_PCI_BUS_ID_FMT_ARGS(pci));
	return NVML_SUCCESS;
}

static int used(const struct device *d) {
	int sum = d->unlisted;
	for (int i = 0; i < m.processes; i++)
		if (&m.device[m.process[i].device] == d) sum += m.process[i].memory;
	return sum;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) {
	DEVICE;
	*memory = (nvmlMemory_t){.total = BYTES(d->memory), .used = BYTES(used(d) + RESERVED), .free = BYTES(d->memory - used(d) - RESERVED)};
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
	DEVICE;
	if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
	memory->total = BYTES(d->memory), memory->used = BYTES(used(d)), memory->reserved = BYTES(RESERVED);
	memory->free = memory->total - memory->used - memory->reserved;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
	WHOLE_CARD;
	*rates = (nvmlUtilization_t){.gpu = d->load};
	return d->mig ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *degrees) {
	WHOLE_CARD;
	*degrees = d->heat;
	return sensor == NVML_TEMPERATURE_GPU ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts) {
	WHOLE_CARD;
	*milliwatts = d->watts * 1000;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *millijoules) {
	WHOLE_CARD;
	*millijoules = d->joules * 1000ULL;
	return NVML_SUCCESS;
}

static nvmlReturn_t processes(nvmlDevice_t device, char kind, unsigned *count, void *list, int wide) {
	DEVICE;
	unsigned room = *count;
	*count = 0;
	for (const struct process *p = m.process; p < m.process + m.processes; p++)
		if (&m.device[p->device] == d && strchr(p->kind, kind) && (*count)++ < room)
			*(nvmlProcessInfo_t *)((char *)list + (*count - 1) * (sizeof(nvmlProcessInfo_t) + 8 * wide)) =
				(nvmlProcessInfo_t){p->pid, p->memory < 0 ? NVML_VALUE_NOT_AVAILABLE : BYTES(p->memory), -1U, -1U};
	return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *list) {
	return processes(device, 'C', count, list, m.wide);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v2_t *list) {
	return processes(device, 'C', count, list, 0);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *list) {
	return processes(device, 'G', count, list, m.wide);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *list) {
	return processes(device, 'M', count, list, m.wide);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending) {
	WHOLE_CARD;
	*current = *pending = d->mig;
	return d->mig ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count) {
	WHOLE_CARD;
	*count = d->mig ? 7 : 0;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t *instance) {
	WHOLE_CARD;
	for (int i = 0; i < m.devices; i++)
		if (m.device[i].parent == d - m.device && index-- == 0) {
			AS_DEVICE(*instance) = &m.device[i];
			return NVML_SUCCESS;
		}
	return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id) {
	DEVICE;
	*id = d->instance;
	return d->parent < 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t device, unsigned *id) {
	DEVICE;
	*id = 0;
	return d->parent < 0 ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set) {
	*(int **)set = registered;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types, nvmlEventSet_t set) {
	WHOLE_CARD;
	(*(int **)&set)[d - m.device] = (types & nvmlEventTypeXidCriticalError) != 0;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *event, unsigned milliseconds) {
	while (delivered < m.errors) {
		const struct error *e = &m.error[delivered++];
		const struct device *d = &m.device[e->device];
		int card = d->parent < 0 ? e->device : d->parent;
		if (!(*(int **)&set)[card]) continue;
		*event = (nvmlEventData_t){.eventType = nvmlEventTypeXidCriticalError, .eventData = e->number, .computeInstanceId = -1U};
		AS_DEVICE(event->device) = &m.device[card];
		event->gpuInstanceId = d->parent < 0 ? -1U : (unsigned)d->instance;
		return NVML_SUCCESS;
	}
	usleep(milliseconds * 1000);
	return NVML_ERROR_TIMEOUT;
}
