// Package x11 forwards the user's display into a job, over a connection to the job's SSH server.
//
// The job gets a cookie that is made up for the purpose. The real one is put in
// its place here, so it never leaves this process, and the job's is worthless afterwards.
package x11

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"strings"

	"golang.org/x/crypto/ssh"

	"sitebox/internal/api"
	"sitebox/internal/duplex"
	"sitebox/internal/wire"
)

// Variable is set for what runs under --x11, so that an srun there passes the display on in turn.
const Variable = "SITEBOX_X11"

// Forward makes the display appear on one node of a job until ctx ends, and returns the variables that lead to it there.
func (d *Display) Forward(ctx context.Context, agent wire.Streamer, to api.Target) ([]string, error) {
	stream, err := api.Visit.Open(ctx, agent, api.VisitRequest{Target: to, Service: api.SSHProxyService})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { stream.Close() })
	// The agents have vouched for both ends, so a host key would add nothing.
	conn, channels, requests, err := ssh.NewClientConn(stream, to.Node, &ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	if err != nil {
		return nil, err
	}
	go ssh.DiscardRequests(requests)
	cookie := make([]byte, 16)
	rand.Read(cookie)
	go func() {
		for channel := range channels {
			go d.serve(channel, cookie)
		}
	}()
	request := api.DisplayRequest{Protocol: cookieProtocol, Cookie: hex.EncodeToString(cookie), Screen: uint32(d.screen)}
	granted, reply, err := conn.SendRequest(api.ForwardDisplay, true, ssh.Marshal(request))
	if err == nil && !granted {
		err = errors.New("it has no display number free, or no room in the job's TMPDIR")
	}
	return append(strings.Split(string(reply), "\x00"), Variable+"=1"), err
}

// serve joins one X client to the display. One that it turns away reports that by itself.
func (d *Display) serve(asked ssh.NewChannel, cookie []byte) {
	channel, requests, err := asked.Accept()
	if err != nil {
		return
	}
	defer channel.Close()
	go ssh.DiscardRequests(requests)
	greeting, err := swapCookie(channel, cookie, d.cookie)
	if err != nil {
		return
	}
	server, err := d.dial()
	if err != nil {
		return
	}
	_, _ = server.Write(greeting) // Join meets the same failure
	duplex.Join(channel, server)
}

// swapCookie reads an X client's greeting, which must hold the cookie want, and returns it with the cookie put, if any.
func swapCookie(client io.Reader, want, put []byte) ([]byte, error) {
	head := make([]byte, 12)
	if _, err := io.ReadFull(client, head); err != nil {
		return nil, err
	}
	var order binary.ByteOrder = binary.LittleEndian
	if head[0] == 'B' {
		order = binary.BigEndian
	}
	nameLength, cookieLength := head[6:8], head[8:10]
	cookieAt := padded(int(order.Uint16(nameLength)))
	offered := make([]byte, cookieAt+padded(int(order.Uint16(cookieLength))))
	if _, err := io.ReadFull(client, offered); err != nil {
		return nil, err
	}
	if subtle.ConstantTimeCompare(offered[cookieAt:], want) != 1 {
		return nil, errors.New("wrong cookie")
	}
	name := cookieProtocol
	if len(put) == 0 {
		name = ""
	}
	order.PutUint16(nameLength, uint16(len(name)))
	order.PutUint16(cookieLength, uint16(len(put)))
	body := make([]byte, padded(len(name))+padded(len(put)))
	copy(body, name)
	copy(body[padded(len(name)):], put)
	return append(head, body...), nil
}

func padded(length int) int { return (length + 3) &^ 3 }
