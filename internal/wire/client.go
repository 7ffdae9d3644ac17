package wire

import (
	"context"
	"net"
	"sync"
)

const maxIdle = 16

// Client calls one server, and keeps its connections for the next call.
type Client struct {
	Dial func(ctx context.Context) (net.Conn, error)

	mu     sync.Mutex
	idle   []*Conn
	closed bool
}

// Call makes one call. An error that is not [Answered] leaves it unknown whether the server acted.
func (c *Client) Call(ctx context.Context, req Request) (Raw, error) {
	conn, body, err := c.ask(ctx, req)
	if err == nil {
		c.keep(conn)
	}
	return body, err
}

// ask makes a call on a kept connection, if there is one. If the call succeeds, the connection is the caller's.
func (c *Client) ask(ctx context.Context, req Request) (*Conn, Raw, error) {
	conn := c.take()
	if conn == nil {
		raw, err := c.Dial(ctx)
		if err != nil {
			return nil, nil, err
		}
		conn = NewConn(raw, MaxReply)
	}
	answer, err := exchange(ctx, conn, req)
	if err != nil {
		c.dropIdle() // what broke this one has probably broken them
		return nil, nil, err
	}
	if answer.Error != nil {
		c.keep(conn)
		return nil, nil, answer.Error
	}
	return conn, answer.Body, nil
}

// Tunnel is Stream on a kept connection, which is kept again afterwards. That saves a handshake,
// but like Call it may find the connection broken. The stream honours no deadlines.
func (c *Client) Tunnel(ctx context.Context, req Request) (*Conn, error) {
	req.Tunnel = true
	conn, _, err := c.ask(ctx, req)
	if err != nil {
		return nil, err
	}
	t := newTunnel(conn, conn.SetDeadline)
	go func() {
		if <-t.parted {
			c.keep(conn)
		} else {
			conn.Close()
		}
	}()
	return NewConn(t, MaxReply), nil
}

// Stream makes a call on a new connection and hands the connection over.
func (c *Client) Stream(ctx context.Context, req Request) (*Conn, error) {
	raw, err := c.Dial(ctx)
	if err != nil {
		return nil, err
	}
	conn := NewConn(raw, MaxReply)
	req.Tunnel = false // it may be one that is passed on
	answer, err := exchange(ctx, conn, req)
	if err != nil {
		return nil, err
	}
	if answer.Error != nil {
		conn.Close()
		return nil, answer.Error
	}
	return conn, nil
}

// Close closes the idle connections, and the others as their calls end.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.dropIdle()
}

// exchange sends a request and reads its reply. It closes conn if that fails.
func exchange(ctx context.Context, conn *Conn, req Request) (reply, error) {
	stop := context.AfterFunc(ctx, func() {
		DropUnsent(conn.Conn)
		conn.Close()
	})
	var answer reply
	req.Version = Version
	err := conn.Send(req)
	if err == nil {
		err = conn.Receive(&answer)
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		conn.Close()
	}
	return answer, err
}

// DropUnsent makes a TLS connection drop what it has yet to deliver when it is closed. Otherwise the kernel
// goes on trying, so a request that was given up during a partition would arrive once that healed.
func DropUnsent(c net.Conn) {
	if secured, ok := c.(interface{ NetConn() net.Conn }); ok {
		if tcp, ok := secured.NetConn().(*net.TCPConn); ok {
			_ = tcp.SetLinger(0) // it fails only if c is closed
		}
	}
}

func (c *Client) take() *Conn {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.idle) == 0 {
		return nil
	}
	conn := c.idle[len(c.idle)-1]
	c.idle = c.idle[:len(c.idle)-1]
	return conn
}

func (c *Client) keep(conn *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.idle) == maxIdle {
		conn.Close()
		return
	}
	c.idle = append(c.idle, conn)
}

func (c *Client) dropIdle() {
	for conn := c.take(); conn != nil; conn = c.take() {
		conn.Close()
	}
}
