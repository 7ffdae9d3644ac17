package pmix

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"unsafe"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// started is the server for which the library calls back, on a thread of its own that must not be kept waiting.
var started atomic.Pointer[Server]

// firstWildcard is the lowest of the numbers that stand for many ranks.
const firstWildcard = 1<<32 - 51

//export rankJoined
func rankJoined(rank C.int) { started.Load().world.Join(int(rank)) }

//export rankLeft
func rankLeft(rank C.int) { started.Load().world.Leave(int(rank)) }

//export rankAborted
func rankAborted(rank, status C.int) bool {
	return started.Load().world.Aborted(int(rank), int(status))
}

// rankLogged shows the explanations that Open MPI 5 gives to its launcher and not to standard error. Every rank sends the same.
//
//export rankLogged
func rankLogged(data *C.info_t, count C.size_t, done, state unsafe.Pointer) {
	s := started.Load()
	for _, info := range unsafe.Slice(data, count) {
		if info.value._type != typeText || C.GoString(&info.key[0]) != "pmix.log.stderr" {
			continue
		}
		text := C.GoString(*(**C.char)(unsafe.Pointer(&info.value.data)))
		if _, shown := s.shown.LoadOrStore(text, true); !shown {
			s.world.Peers.Print(text)
		}
	}
	s.answers.Go(func() { C.shim_done(done, state) }) // the library holds a lock until this call returns
}

//export spawnAsked
func spawnAsked() { started.Load().world.CannotSpawn() }

// fenceBegun is called once this node's ranks are all in a fence. It answers with every node's data, end to end.
//
//export fenceBegun
func fenceBegun(procs *C.proc_t, count C.size_t, data *C.char, size C.size_t, done, state unsafe.Pointer) {
	s := started.Load()
	var ranks []int
	for _, proc := range unsafe.Slice(procs, count) {
		if proc.rank >= firstWildcard {
			ranks = nil
			break
		}
		ranks = append(ranks, int(proc.rank))
	}
	own := C.GoBytes(unsafe.Pointer(data), C.int(size))
	s.answers.Go(func() {
		name, among := fenceOf(s.world.Layout, ranges.Of(ranks...))
		all, err := s.world.Gather(s.ctx, name, among, own)
		if err != nil {
			C.shim_fenced(done, state, unreachable, nil, 0)
			return
		}
		joined := bytes.Join(all, nil)
		C.shim_fenced(done, state, success, (*C.char)(C.CBytes(joined)), C.size_t(len(joined)))
	})
}

// fenceOf names a fence among some ranks, or with none among all, and lists the parts that have any of them.
func fenceOf(layout api.Layout, ranks ranges.Set) (name string, among []int) {
	for i, part := range layout.Parts {
		if len(part.Ranks.Intersect(ranks)) > 0 {
			among = append(among, i)
		}
	}
	return fmt.Sprintf("pmix %x", sha256.Sum256([]byte(ranks.String()))), among
}
