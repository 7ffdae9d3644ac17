// Package sshd is the SSH server inside a job.
//
// It serves one connection, in a process that is in the job already and runs as
// its user. So it changes no identity and enforces no limit: whatever it starts
// is counted with the job and killed with it. It listens on no port; the agents
// bring the connection, and only for the job's owner.
package sshd

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"errors"
	"net"
	"sync"

	"golang.org/x/crypto/ssh"
)

// Config says who may log in, and what they find.
type Config struct {
	HostKey ed25519.PrivateKey
	// UserKey is the one key that is accepted, and only for User. If it is nil, nothing is asked.
	UserKey           ed25519.PrivateKey
	User, Home, Shell string
	Env               []string
	// TmpDir is for the files of forwarded displays and agents.
	TmpDir string
}

// server is one connection.
type server struct {
	Config
	conn     *ssh.ServerConn
	children *children
	forwards map[string]net.Listener // by the address that the client knows; they belong to answerRequests
	working  sync.WaitGroup          // all that has something to tidy up
}

// Serve takes the process over. It returns when the connection has ended, and
// so has every process that was started through it, in the background too.
func Serve(conn net.Conn, config Config) error {
	rules, err := config.rules()
	if err != nil {
		return err
	}
	s := &server{Config: config, forwards: map[string]net.Listener{}}
	if s.children, err = adoptChildren(); err != nil {
		return err
	}
	var channels <-chan ssh.NewChannel
	var requests <-chan *ssh.Request
	if s.conn, channels, requests, err = ssh.NewServerConn(conn, rules); err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(context.Background())
	s.working.Go(func() { s.answerRequests(ctx, requests) })
	for channel := range channels {
		if channel.ChannelType() == "session" {
			s.working.Go(func() { s.serveSession(ctx, channel) })
		} else {
			go dialFor(ctx, channel)
		}
	}
	hangUp()
	conn.Close()
	s.working.Wait()
	s.children.awaitAll()
	return nil
}

func (c Config) rules() (*ssh.ServerConfig, error) {
	if len(c.HostKey) != ed25519.PrivateKeySize {
		return nil, errors.New("the job has no host key for this node")
	}
	host, err := ssh.NewSignerFromKey(c.HostKey)
	if err != nil {
		return nil, err
	}
	// A client may offer any number of the user's other keys first. OpenSSH
	// says that nobody reads the output any more only to a server that has its name.
	rules := &ssh.ServerConfig{ServerVersion: "SSH-2.0-OpenSSH_compatible sitebox", MaxAuthTries: -1, NoClientAuth: c.UserKey == nil}
	rules.AddHostKey(host)
	if c.UserKey == nil {
		return rules, nil
	}
	wanted, err := ssh.NewPublicKey(c.UserKey.Public())
	rules.PublicKeyCallback = func(client ssh.ConnMetadata, offered ssh.PublicKey) (*ssh.Permissions, error) {
		if client.User() != c.User || !bytes.Equal(offered.Marshal(), wanted.Marshal()) {
			return nil, errors.New("not the job's user and key")
		}
		return nil, nil
	}
	return rules, err
}

// decoded gives the payload of a request to act, if it is a T.
func decoded[T any](payload []byte, act func(T) error) error {
	var value T
	if err := ssh.Unmarshal(payload, &value); err != nil {
		return err
	}
	return act(value)
}
