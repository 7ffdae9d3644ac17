package api

import (
	"crypto/ed25519"

	"sitebox/internal/wire"
)

// JobKeys returns the SSH keys of a running job to its owner. The job's first
// node makes them when they are first asked for, and keeps them until the job ends.
const JobKeys wire.Method[Ref, SSHKeys] = "run.job-keys"

// SSHKeys are the keys of one attempt of a job.
type SSHKeys struct {
	// User logs in to each of the job's nodes, and Hosts has the key with which each answers.
	User  ed25519.PrivateKey
	Hosts map[string]ed25519.PrivateKey
}

// The services of [Visit] that speak SSH.
const (
	// SSHService asks for the job's user and key.
	SSHService = "ssh"
	// SSHProxyService asks for neither, since a client on another machine has no way
	// to know them. As for any visit, the agents have made sure who is calling.
	SSHProxyService = "ssh-proxy"
)

// ForwardDisplay is a global SSH request of our own. It is x11-req for a whole
// connection, and its reply has the variables that lead to the display, parted by NUL.
const ForwardDisplay = "x11-req@sitebox"

// DisplayRequest is the payload of x11-req and of [ForwardDisplay].
type DisplayRequest struct {
	Single   bool
	Protocol string
	// Cookie is in hexadecimal.
	Cookie string
	Screen uint32
}
