// Package home reads and writes the files that make a directory a node.
package home

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/pelletier/go-toml/v2"

	"sitebox/gossip"
	"sitebox/internal/api"
	"sitebox/internal/atomicfile"
	"sitebox/internal/settings"
	"sitebox/internal/sitedir"
	"sitebox/internal/textfile"
	"sitebox/internal/wire"
	"sitebox/node/owner"
)

// Version numbers the format of these files.
const Version = 1

// Local is node.toml: the settings that belong to one machine. Writing it is what completes a node.
type Local struct {
	Format       int         `toml:"format" comment:"The settings of this machine alone. The agent reads them when it starts."`
	Address      netip.Addr  `toml:"address" comment:"The address to use for the cluster. If empty, the agent chooses."`
	Port         int         `toml:"port" comment:"The cluster's one port, for TCP and UDP."`
	PagePort     int         `toml:"page_port" comment:"The status page's port. If 0, the one in the cluster's settings."`
	Scratch      string      `toml:"scratch" comment:"Where each job's TMPDIR goes. If empty, under this directory."`
	Features     []string    `toml:"features" comment:"Words that --constraint can ask for."`
	EndStrays    bool        `toml:"end_strays" comment:"End programs that compute on a GPU outside any job. A job's Docker container looks like one."`
	Resources    Resources   `toml:"resources,inline" comment:"Counted things that --gres can ask for, such as { fpga = 2 }."`
	Owner        owner.Terms `toml:"owner"`
	MakeAccounts bool        `toml:"make_accounts" comment:"Lets 'sitebox user' change this machine's accounts even though the node was set up with SITEBOX_DIR."`
	Simulation   *Simulated  `toml:"simulated,omitempty" comment:"Hardware that is declared, in the place of what the machine has."`
}

// Simulated is hardware that is declared.
type Simulated struct {
	Cores     int      `toml:"cores"`
	Memory    api.MiB  `toml:"memory"`
	GPUs      []string `toml:"gpus"`
	GPUMemory api.MiB  `toml:"gpu_memory"`
}

// Membership is what a node needs in order to take its place with no scheduler to ask. It is secret.
type Membership struct {
	Identity   gossip.Identity
	SubmitOnly bool
}

// Home is a node's directory.
type Home struct{ sitedir.Dir }

// Make creates the directories. Jobs of every user reach into the outer one.
func (h Home) Make() error {
	if err := sitedir.MakeOpenDir(string(h.Dir)); err != nil {
		return err
	}
	return os.MkdirAll(h.Private(), 0o700)
}

// Replica is where the node keeps its copy of the cluster's state, if it has one.
func (h Home) Replica() string { return h.Private("replica") }

// ReadLocal reads node.toml.
func (h Home) ReadLocal() (local Local, err error) {
	data, err := os.ReadFile(h.NodeFile())
	if errors.Is(err, fs.ErrNotExist) {
		return local, wire.Errorf(wire.NotFound, "%s has no node", h.Dir).Hintf("run `sitebox init` or `sitebox join TOKEN` first")
	} else if err != nil {
		return local, err
	}
	err = textfile.DecodeTOML(data, &local)
	if local.Format > Version {
		return local, tooNew(h.NodeFile(), local.Format)
	}
	if err == nil {
		err = local.check()
	}
	if err != nil {
		return local, fmt.Errorf("%s: %w", h.NodeFile(), err)
	}
	return local, nil
}

func (l *Local) check() error {
	switch s := l.Simulation; {
	case l.Port < 0 || l.Port > 65535:
		return fmt.Errorf("%d is not a port", l.Port)
	case l.PagePort < 0 || l.PagePort > 65535:
		return fmt.Errorf("page_port: %d is not a port", l.PagePort)
	case l.Scratch != "" && !filepath.IsAbs(l.Scratch):
		return fmt.Errorf("scratch must be a path from /, not %q", l.Scratch)
	case s != nil && (s.Cores < 1 || s.Memory < 1):
		return errors.New("simulated hardware needs cores and memory")
	}
	for _, feature := range l.Features {
		if err := settings.CheckName("feature", feature); err != nil {
			return err
		}
	}
	return errors.Join(l.Resources.Check(), l.Owner.Check())
}

// WriteLocal writes node.toml.
func (h Home) WriteLocal(local Local) error {
	local.Format = Version
	data, err := toml.Marshal(local)
	if err != nil {
		return err
	}
	return atomicfile.Write(h.NodeFile(), data, 0o644)
}

// File is one of a node's private files.
type File[T any] string

// The private files. Key is written before a machine asks to join, so that a second try is known for the same machine.
const (
	KeyFile        File[gossip.Key]  = "key"
	MembershipFile File[Membership]  = "membership"
	CharterFile    File[api.Charter] = "charter"
)

type envelope struct {
	Version int
	Content wire.Raw
}

// Read reads the file.
func (f File[T]) Read(h Home) (content T, err error) {
	path := h.Private(string(f))
	data, err := os.ReadFile(path)
	if err != nil {
		return content, err
	}
	var e envelope
	if err = wire.Unmarshal(data, &e); e.Version > Version {
		return content, tooNew(path, e.Version)
	} else if err == nil {
		err = wire.Unmarshal(e.Content, &content)
	}
	if err != nil {
		return content, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return content, nil
}

// Write replaces the file.
func (f File[T]) Write(h Home, content T) error {
	return atomicfile.Write(h.Private(string(f)), wire.Marshal(envelope{Version, wire.Marshal(content)}), 0o600)
}

func tooNew(path string, version int) error {
	return fmt.Errorf("%s is in format %d, and this sitebox reads only up to %d: install the newer release", path, version, Version)
}
