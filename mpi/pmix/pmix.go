// Package pmix serves PMIx, which Open MPI's ranks speak, with the machine's own libpmix.
//
// Starting that library takes far longer than starting a task, and most tasks
// never use it. So the ranks are given a port of ours. The first to connect has
// the library loaded, and each is then passed through to the library's port. A
// machine without the library is likewise told so only by a program that needs it.
//
// The library has one state for the whole process, so only one Server may start it.
package pmix

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"sitebox/internal/duplex"
	"sitebox/mpi/gate"
	"sitebox/mpi/world"
)

const (
	// SystemLibrary is found by the dynamic linker.
	SystemLibrary = "libpmix.so.2"
	// LibraryVariable lets a user name another.
	LibraryVariable = "SITEBOX_LIBPMIX"

	scheme = ";tcp4://"
	// storage and security are the modules that every release has, on both sides.
	storage  = "hash"
	security = "native"

	// tidyTime is how long the library may take to remove its files. It has been known to hang when ranks were killed.
	tidyTime = 2 * time.Second
)

// Server serves the ranks of one node.
type Server struct {
	world           *world.World
	library, tmpDir string
	listener        net.Listener

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	answers sync.WaitGroup // to the library's calls
	shown   sync.Map       // the ranks' messages

	mu      sync.Mutex // held while the library starts
	dir     string     // set once it has been initialised
	address string     // set once it serves
}

// Listen opens the port. The library will keep its files under tmpDir.
func Listen(w *world.World, library, tmpDir string) (s *Server, err error) {
	s = &Server{world: w, library: library, tmpDir: tmpDir}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.listener, err = gate.Listen(s.pass)
	return s, err
}

func serverName(w *world.World) string { return w.Name() + ".server" }

// Variables lead a rank to the server. Each generation of the library reads the address under a name of its own.
func (s *Server) Variables(rank int) []string {
	variables := []string{
		"PMIX_NAMESPACE=" + s.world.Name(), "PMIX_RANK=" + strconv.Itoa(rank), "PMIX_HOSTNAME=" + s.world.Here().Node,
		"PMIX_GDS_MODULE=" + storage, "PMIX_SECURITY_MODE=" + security, "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
	}
	for _, generation := range []string{"2", "21", "3", "4", "41"} {
		variables = append(variables, fmt.Sprintf("PMIX_SERVER_URI%s=%s.%d%s%s", generation, serverName(s.world), s.world.Part, scheme, s.listener.Addr()))
	}
	return variables
}

// pass joins a rank to the library. If it cannot, the rank must not hear before it is killed, or it would go on alone.
func (s *Server) pass(rank net.Conn) {
	var library net.Conn
	err := s.Start()
	if err == nil && s.world.Size() == 1 {
		err = s.expectAgain()
	}
	if err == nil {
		library, err = net.Dial("tcp4", s.address)
	}
	switch {
	case err == nil:
		duplex.Join(rank, library)
	case s.world.Size() == 1:
		s.world.Peers.Say(err.Error())
	default:
		s.world.Fail(1, err.Error())
		<-s.ctx.Done()
	}
}

// Start loads the library now, if no rank has had it loaded yet.
func (s *Server) Start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.address != "" || s.ctx.Err() != nil {
		return s.ctx.Err()
	}
	if err := openLibrary(s.library); err != nil {
		return fmt.Errorf("this program needs PMIx, and %s cannot load it (%w): "+
			"install libpmix2 (Debian, Ubuntu) or pmix (RHEL, Fedora) on every node, or start the program with mpirun and not srun", s.world.Here().Node, err)
	}
	if err := s.initialise(); err != nil {
		return fmt.Errorf("%s does not work on %s (%w): start the program with mpirun and not srun", s.library, s.world.Here().Node, err)
	}
	return nil
}

// expectAgain is for a lone task, such as a shell, which may run another program after
// one has crashed. The library has then struck its rank off, and would never complete a fence.
func (s *Server) expectAgain() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return s.ctx.Err()
	}
	return recount(s.world)
}

func (s *Server) initialise() error {
	if !started.CompareAndSwap(nil, s) {
		return errors.New("it failed to start before")
	}
	dir, err := os.MkdirTemp(s.tmpDir, "pmix.")
	if err != nil {
		return err
	}
	if err := initLibrary(s.world, dir); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	s.dir = dir
	if err := register(s.world, dir); err != nil {
		return err
	}
	s.address, err = libraryAddress(s.world)
	return err
}

// Close stops serving, and removes the files of the library and of the ranks.
func (s *Server) Close() {
	s.stop()
	s.listener.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		return
	}
	tidied := make(chan struct{})
	go func() {
		s.answers.Wait()
		finalizeLibrary()
		close(tidied)
	}()
	select {
	case <-tidied:
	case <-time.After(tidyTime):
	}
	_ = os.RemoveAll(s.dir) // at worst it goes with the job's TMPDIR
}
