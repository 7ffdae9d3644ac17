// Package mpi lets the tasks of a step find each other as the ranks of one MPI program.
//
// Nobody says which MPI a program was built with, so every task is offered both
// families of protocol, and neither costs anything until it is spoken. Beneath this file:
//
//	world  the step's ranks, and when to give up waiting for one
//	pmi    PMI-1 and PMI-2, for MPICH and its descendants
//	pmix   PMIx, for Open MPI
//	gate   a port that only the user's own processes can use
//	sshd   the SSH server inside a job, for launchers and programs that log in to its nodes
package mpi

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/jobenv"
	"sitebox/mpi/gate"
	"sitebox/mpi/pmi"
	"sitebox/mpi/pmix"
	"sitebox/mpi/world"
)

// Server serves the tasks of a step on one node.
type Server struct {
	world *world.World
	pmi   *pmi.Server
	port  net.Listener // if set, PMI is served here and not on a descriptor
	pmix  *pmix.Server
	ctx   context.Context // ends with Close
	stop  context.CancelFunc
}

// Serve starts the servers. Kind is srun's --mpi, and not [api.MPINone]; env is what all the node's tasks have.
func Serve(w *world.World, kind string, env []string, tmpDir string) (*Server, error) {
	library, _ := jobenv.Lookup(env, pmix.LibraryVariable)
	x, err := pmix.Listen(w, cmp.Or(library, pmix.SystemLibrary), tmpDir)
	if err != nil {
		return nil, fmt.Errorf("serve PMIx (--mpi=none does without): %w", err)
	}
	s := &Server{world: w, pmi: pmi.New(w), pmix: x}
	s.ctx, s.stop = context.WithCancel(context.Background())
	if kind == api.MPIPMIx {
		err = x.Start()
	}
	// A lone task is often a shell or a build, which runs many programs, and a descriptor would serve only one.
	if err == nil && w.Size() == 1 && kind != api.MPIPMI2 {
		s.port, err = gate.Listen(func(conn net.Conn) { pmi.New(w).Serve(s.ctx, 0, conn) })
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Connect returns a task's environment with the way to the servers in it. The socket,
// if there is one, must become the task's descriptor fd, and is the caller's to close.
func (s *Server) Connect(rank int, env []string, fd int) (newEnv []string, socket *os.File, err error) {
	variables := jobenv.Variables(s.pmix.Variables(rank))
	variables.Add(rank, "PMI_RANK")
	variables.Add(s.world.Size(), "PMI_SIZE")
	variables.Add(s.world.Name(), "PMI_JOBID")
	if s.port != nil {
		variables.Add(s.port.Addr(), "PMI_PORT")
		variables.Add(rank, "PMI_ID")
	} else if socket, err = s.pair(rank); err == nil {
		variables.Add(fd, "PMI_FD")
	} else {
		return nil, nil, err
	}
	var names []string
	for _, variable := range variables {
		names = append(names, jobenv.Name(variable))
	}
	env = jobenv.Unset(env, names...) // another launcher's
	// MPICH 5 would choose PMIx on seeing its variables, even if it was built without.
	return jobenv.Supply(env, append(variables, "MPIR_CVAR_PMI_VERSION=1")...), socket, nil
}

// pair serves one end of a new connection, and returns the other.
func (s *Server) pair(rank int) (*os.File, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	_ = unix.SetNonblock(ends[0], true) // or else it takes a thread
	ours := os.NewFile(uintptr(ends[0]), "PMI")
	go func() {
		defer ours.Close()
		s.pmi.Serve(s.ctx, rank, ours)
	}()
	return os.NewFile(uintptr(ends[1]), "PMI"), nil
}

// Close is for when the tasks have ended.
func (s *Server) Close() {
	s.stop()
	s.pmix.Close()
	if s.port != nil {
		s.port.Close()
	}
}
