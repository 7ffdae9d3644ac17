package pmix

// #cgo CFLAGS: -std=gnu11 -Wall
// #cgo LDFLAGS: -ldl
// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"sitebox/internal/jobenv"
	"sitebox/mpi/world"
)

// Numbers from the PMIx standard.
const (
	typeBool    = 1
	typeText    = 3
	typeNumber  = 14
	typeRank    = 40
	success     = 0
	unreachable = -25
	doneAlready = -157
)

// infos is a list of attributes. Their texts are never freed: a process starts the library once.
type infos []C.info_t

func (list *infos) add(key string, kind C.uint16_t) unsafe.Pointer {
	*list = append(*list, C.info_t{})
	info := &(*list)[len(*list)-1]
	setText(info.key[:], key)
	info.value._type = kind
	return unsafe.Pointer(&info.value.data)
}

func (list *infos) text(key, value string) { *(**C.char)(list.add(key, typeText)) = C.CString(value) }

func (list *infos) number(key string, kind C.uint16_t, value int) {
	*(*C.uint32_t)(list.add(key, kind)) = C.uint32_t(value)
}

func setText(field []C.char, text string) {
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&field[0])), len(field)-1), text)
}

func procOf(w *world.World, rank int) *C.proc_t {
	proc := &C.proc_t{rank: C.uint32_t(rank)}
	setText(proc.nspace[:], w.Name())
	return proc
}

func check(doing string, status C.int) error {
	if status != success && status != doneAlready {
		return fmt.Errorf("%s: PMIx error %d", doing, status)
	}
	return nil
}

func openLibrary(name string) error {
	runtime.LockOSThread() // the text of the error is the thread's
	defer runtime.UnlockOSThread()
	path := C.CString(name)
	defer C.free(unsafe.Pointer(path))
	if why := C.shim_open(path); why != nil {
		return errors.New(C.GoString(why))
	}
	return nil
}

// initLibrary starts the library's server, with its files in dir.
func initLibrary(w *world.World, dir string) error {
	// The first two are what the ranks were promised. The last spares the wait for probes of displays and GPUs.
	err := errors.Join(os.Setenv("PMIX_MCA_gds", storage), os.Setenv("PMIX_MCA_psec", security), os.Setenv("HWLOC_PLUGINS_PATH", dir))
	if err != nil {
		return err
	}
	var server infos
	server.text("pmix.srvr.tmpdir", dir)
	server.text("pmix.sys.tmpdir", dir)
	server.text("pmix.hname", w.Here().Node)
	server.text("pmix.srv.nspace", serverName(w))
	server.number("pmix.srv.rank", typeRank, w.Part)
	return check("start its server", C.shim_init(&server[0], C.size_t(len(server))))
}

// register tells the library of the world, and of the ranks that may connect.
func register(w *world.World, dir string) error {
	var ranks []string
	for _, part := range w.Layout.Parts {
		ranks = append(ranks, jobenv.List(part.Ranks))
	}
	var job infos
	job.text("pmix.jobid", w.Name())
	job.text("pmix.tmpdir", dir)
	job.text("pmix.nsdir", dir)
	for _, key := range []string{"pmix.job.size", "pmix.univ.size", "pmix.max.size"} {
		job.number(key, typeNumber, w.Size())
	}
	job.text("pmix.nmap", strings.Join(w.Layout.Nodes(), ","))
	job.text("pmix.pmap", strings.Join(ranks, ";"))
	err := check("describe the step", C.shim_register_world(procOf(w, 0), C.int(w.Here().Ranks.Len()), &job[0], C.size_t(len(job))))
	for rank := range w.Here().Ranks.All() {
		if err == nil {
			err = check("describe a rank", C.shim_register_rank(procOf(w, rank)))
		}
	}
	return err
}

// recount tells the library again how many ranks the node has, and nothing else.
func recount(w *world.World) error {
	var job infos
	*(*bool)(job.add("pmix.reg.nodata", typeBool)) = true
	return check("count the ranks", C.shim_register_world(procOf(w, 0), C.int(w.Here().Ranks.Len()), &job[0], 1))
}

// libraryAddress returns where the library listens, which it tells only in the variables that it makes for a rank.
func libraryAddress(w *world.World) (string, error) {
	var env **C.char
	list := &env
	if err := check("find its address", C.shim_variables(procOf(w, w.Here().Ranks.Min()), list)); err != nil {
		return "", err
	}
	for ; env != nil && *env != nil; env = (**C.char)(unsafe.Add(unsafe.Pointer(env), unsafe.Sizeof(*env))) {
		if _, address, found := strings.Cut(C.GoString(*env), scheme); found {
			return address, nil
		}
	}
	return "", errors.New("it does not listen on TCP")
}

// finalizeLibrary has no result: the process is about to end.
func finalizeLibrary() { C.shim_finalize() }
