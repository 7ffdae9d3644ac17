// Speaks PMI-2 through libpmi2: each rank prints what the next published, and what the first on its node did.
#include <slurm/pmi2.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
	char key[PMI2_MAX_KEYLEN], value[PMI2_MAX_VALLEN], near[PMI2_MAX_VALLEN], mapping[PMI2_MAX_VALLEN];
	int spawned, size, rank, app, length, found, failed = PMI2_Init(&spawned, &size, &rank, &app);
	snprintf(key, sizeof key, "of-%d", rank);
	snprintf(value, sizeof value, "rank=%d;", rank);
	if (atoi(getenv("SLURM_LOCALID")) == 0) failed |= PMI2_Info_PutNodeAttr("first", value);
	failed |= PMI2_Info_GetNodeAttr("first", near, sizeof near, &found, 1);
	failed |= PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found);
	failed |= PMI2_KVS_Put(key, value) || PMI2_KVS_Fence();
	snprintf(key, sizeof key, "of-%d", (rank + 1) % size);
	failed |= PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, sizeof value, &length);
	printf("%d next %s near %s in %s\n", rank, value, near, mapping);
	return failed || PMI2_Finalize();
}
