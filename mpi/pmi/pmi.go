// Package pmi serves the PMI-1 and PMI-2 wire protocols, through which the ranks
// of MPICH and its descendants publish their addresses and wait for each other.
//
// Each rank has a connection of its own, and asks one thing at a time. It starts
// in PMI-1's lines, and its first request says which version follows. After
// finalizing it may start again, since a task may run several programs in turn.
package pmi

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"sitebox/mpi/world"
)

// The sizes for which ranks are told to make room.
const (
	maxName  = 256
	maxKey   = 64
	maxValue = 1024
)

// Server serves the ranks of one node.
type Server struct {
	world *world.World
	store func() *store
}

// New returns a server that does no work until a rank speaks.
func New(w *world.World) *Server {
	return &Server{world: w, store: sync.OnceValue(func() *store { return newStore(w) })}
}

// session is one rank's connection.
type session struct {
	*Server
	rank   int
	in     *bufio.Reader
	second bool // it speaks PMI-2 now
}

// Serve answers a rank until its connection or ctx ends. One that talks nonsense ends the step, if others may wait for it.
func (s *Server) Serve(ctx context.Context, rank int, conn io.ReadWriter) {
	first := make([]byte, 1) // most tasks never speak, and need no buffer
	if _, err := io.ReadFull(conn, first); err != nil {
		return
	}
	c := &session{Server: s, rank: rank, in: bufio.NewReaderSize(io.MultiReader(bytes.NewReader(first), conn), maxMessage)}
	var err error
	for err == nil {
		var reply string
		if reply, err = c.next(ctx); err == nil {
			_, err = io.WriteString(conn, reply)
		}
	}
	if _, nonsense := errors.AsType[protocolError](err); nonsense && s.world.Size() > 1 {
		s.world.Fail(1, fmt.Sprintf("task %d wrote to PMI_FD what is not PMI: %v", rank, err))
	}
}

// next reads a request and returns its reply, which may be empty.
func (c *session) next(ctx context.Context) (string, error) {
	read, answer, write := readLine, c.answerFirst, message.line
	if c.second {
		read, answer, write = readFrame, c.answerSecond, message.frame
	}
	request, err := read(c.in)
	if err != nil {
		return "", err
	}
	if !c.second && request.get("cmd") == "initack" { // a rank that came by a port has yet to learn who it is
		return fmt.Sprintf("cmd=initack\ncmd=set size=%d\ncmd=set rank=%d\ncmd=set debug=0\n", c.world.Size(), c.rank), nil
	}
	reply, err := answer(ctx, request)
	if reply == nil {
		return "", err
	}
	return write(reply), err
}
