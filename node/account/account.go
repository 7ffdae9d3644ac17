// Package account decides which of this machine's accounts a job runs as.
//
// People are matched between machines by name, through NSS. A system account
// other than root is no person: it is matched only on the machine that it is from,
// unless the cluster is its own.
package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"sync"

	"sitebox/internal/jobenv"
	"sitebox/internal/wire"
)

const nobody = 65534

// Account is a user of this machine.
type Account struct {
	Name     string
	Home     string
	UID, GID uint32
	Groups   []uint32
}

// System reports whether uid is that of a service and not of a person. Root counts as a person.
func System(uid uint32) bool { return uid != 0 && (uid < firstPerson() || uid == nobody) }

var firstPerson = sync.OnceValue(func() uint32 {
	definitions, _ := os.ReadFile("/etc/login.defs")
	for line := range strings.Lines(string(definitions)) {
		if fields := strings.Fields(line); len(fields) >= 2 && fields[0] == "UID_MIN" {
			if uid, err := strconv.ParseUint(fields[1], 10, 32); err == nil {
				return uint32(uid)
			}
		}
	}
	return 1000
})

// Find returns the account of a job's owner on this machine, which is the named node.
// Without root, it finds no account but the caller's own.
func Find(owner wire.User, node string) (Account, error) {
	native := owner.Node == node
	if owner.Local && !native {
		return Account{}, fmt.Errorf("%s is a system account of %s, and can run jobs only there", owner.Name, owner.Node)
	}
	found, err := lookUp(owner)
	_, unknown := errors.AsType[user.UnknownUserError](err)
	switch {
	case unknown && native: // the kernel vouched for the numbers, as in a container with no entry for them
		found = Account{Name: owner.Name, Home: "/", UID: owner.UID, GID: owner.GID}
	case unknown:
		return Account{}, fmt.Errorf("there is no account named %s: make one on this node", owner.Name)
	case err != nil:
		return Account{}, fmt.Errorf("cannot look %s up: %w", owner.Name, err)
	case !native && (System(found.UID) && int(found.UID) != os.Geteuid() || found.UID == 0 && owner.UID != 0):
		return Account{}, fmt.Errorf("%s is a system account here, and so not the %s of %s", owner.Name, owner.Name, owner.Node)
	}
	if self := uint32(os.Geteuid()); self != 0 && self != found.UID {
		return Account{}, fmt.Errorf("the agent is not root, so it cannot run jobs as %s", owner.Name)
	}
	return found, nil
}

func lookUp(owner wire.User) (Account, error) {
	entry, err := user.Lookup(owner.Name)
	if err != nil {
		return Account{}, err
	}
	groups, err := entry.GroupIds()
	if err != nil {
		return Account{}, err
	}
	found := Account{Name: entry.Username, Home: entry.HomeDir, UID: number(entry.Uid), GID: number(entry.Gid)}
	chosen, _ := user.LookupGroup(owner.Group) // as after newgrp; one that is unknown here leaves the default
	for _, gid := range groups {
		found.Groups = append(found.Groups, number(gid))
		if chosen != nil && chosen.Gid == gid {
			found.GID = number(gid)
		}
	}
	return found, nil
}

func number(id string) uint32 {
	n, err := strconv.ParseUint(id, 10, 32)
	if err != nil {
		return nobody
	}
	return uint32(n)
}

// Shell returns the login shell, which os/user does not tell.
func (a Account) Shell(ctx context.Context) string {
	entry, _ := exec.CommandContext(ctx, "getent", "passwd", "--", a.Name).Output()
	fields := strings.Split(strings.TrimSpace(string(entry)), ":")
	return cmp.Or(fields[len(fields)-1], "/bin/sh")
}

// Env returns the variables that login sets before it starts a shell.
func (a Account) Env(shell string) []string {
	return []string{"HOME=" + a.Home, "USER=" + a.Name, "LOGNAME=" + a.Name, "SHELL=" + shell, "PATH=" + jobenv.DefaultPath}
}
