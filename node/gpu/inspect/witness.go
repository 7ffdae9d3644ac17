package inspect

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stddef.h>

enum { NO_CUDA = -1, MOST = 64 };

// see puts the UUIDs of the devices that CUDA shows into uuids, and opens a context on the first. It returns CUDA's error, if any.
static int see(int *count, unsigned char uuids[MOST][16]) {
	void *cuda = dlopen("libcuda.so.1", RTLD_NOW), *context;
	if (!cuda) return NO_CUDA;
	int (*init)(unsigned) = dlsym(cuda, "cuInit");
	int (*get_count)(int *) = dlsym(cuda, "cuDeviceGetCount");
	int (*get)(int *, int) = dlsym(cuda, "cuDeviceGet");
	int (*retain)(void **, int) = dlsym(cuda, "cuDevicePrimaryCtxRetain");
	int (*get_uuid)(unsigned char *, int) = dlsym(cuda, "cuDeviceGetUuid_v2"); // which tells MIG instances apart
	if (!get_uuid) get_uuid = dlsym(cuda, "cuDeviceGetUuid");
	if (!init || !get_count || !get || !retain || !get_uuid) return NO_CUDA;
	int error = init(0);
	if (!error) error = get_count(count);
	if (*count > MOST) *count = MOST;
	for (int i = 0, device; !error && i < *count; i++) {
		error = get(&device, i);
		if (!error) error = get_uuid(uuids[i], device);
		if (!error && i == 0) error = retain(&context, device);
	}
	return error;
}
*/
import "C"

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"sitebox/internal/api"
	"sitebox/internal/sitedir"
)

const (
	// witnessAction is what the check's jobs run.
	witnessAction = "witness"
	// filesVariable lists the device files that they try to open.
	filesVariable = "SITEBOX_GPU_FILES"
)

// testimony is what a job sees of the GPUs.
type testimony struct {
	Job api.JobID
	PID int
	// CUDA has the UUIDs of its devices, without "GPU-" or "MIG-", unless there is Trouble.
	CUDA    []string
	Trouble string
	// Open lists the device files that it can open. Rootless means that its agent cannot keep it from any.
	Open     []string
	Rootless bool
}

// witness prints its testimony, and keeps its GPU until its input ends.
func witness() error {
	job, _ := strconv.ParseUint(os.Getenv("SLURM_JOB_ID"), 10, 64)
	t := testimony{Job: api.JobID(job), PID: os.Getpid()}
	var count C.int
	var uuids [C.MOST][16]C.uchar
	switch status := C.see(&count, &uuids[0]); status {
	case 0:
		for _, u := range uuids[:count] {
			t.CUDA = append(t.CUDA, fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:]))
		}
	case C.NO_CUDA:
		t.Trouble = "cannot load libcuda.so.1"
	default:
		t.Trouble = fmt.Sprintf("CUDA fails with error %d under CUDA_VISIBLE_DEVICES=%s", status, os.Getenv("CUDA_VISIBLE_DEVICES"))
	}
	for path := range strings.FieldsSeq(os.Getenv(filesVariable)) {
		file, err := os.Open(path)
		if file.Close(); !os.IsPermission(err) && !os.IsNotExist(err) { // any other error is the driver's, and so from beyond the fence
			t.Open = append(t.Open, path)
		}
	}
	var socket syscall.Stat_t
	t.Rootless = syscall.Stat(sitedir.Find().Socket(), &socket) == nil && socket.Uid != 0
	if err := json.NewEncoder(os.Stdout).Encode(t); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
