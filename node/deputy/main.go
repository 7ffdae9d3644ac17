package deputy

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/wire"
	"sitebox/scratch/sight"
	"sitebox/scratch/stage"
)

// Verb is the first argument by which the binary knows to call Main.
const Verb = "_deputy"

const (
	listenerFD = 3
	// parting is how long a deputy that is dismissed has to tidy up.
	parting = time.Second
)

// Main is the deputy. Its argument is the node's directory. Its umask is zero: whoever asks for a file gives the mode.
func Main(args []string) int {
	_ = os.WriteFile("/proc/self/comm", []byte("sitebox-deputy"), 0) // or else ps shows "exe"
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)                 // so that its user cannot put words in its mouth
	listener, err := net.FileListener(os.NewFile(listenerFD, "the deputy's socket"))
	if err != nil || len(args) != 1 {
		fmt.Fprintf(os.Stderr, "sitebox %s: this is for the agent to run\n", Verb)
		return 1
	}
	mux := &wire.Mux{}
	sight.Handle(mux)
	stage.Handle(mux, args[0])
	ctx, dismiss := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		wire.Serve(ctx, listener, mux.Answer)
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
	dismiss()
	select {
	case <-done:
	case <-time.After(parting):
	}
	return 0
}
