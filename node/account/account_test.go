package account

import (
	"errors"
	"os"
	"os/user"
	"strings"
	"syscall"
	"testing"

	"sitebox/internal/wire"
)

func TestOwnAccountIsFoundByName(t *testing.T) {
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	found, err := Find(wire.User{Name: me.Username, UID: uint32(os.Getuid()), Group: "no-such-group", Node: "n1"}, "n1")
	if err != nil || int(found.UID) != os.Getuid() || found.GID != number(me.Gid) || found.Home != me.HomeDir {
		t.Errorf("got %+v, %v", found, err)
	}
	if shell := found.Shell(t.Context()); !strings.HasPrefix(shell, "/") {
		t.Errorf("the shell is %q", shell)
	}
}

func TestStrangersAndSystemAccountsAreRefused(t *testing.T) {
	for want, owner := range map[string]wire.User{
		"no account named no-such-user":     {Name: "no-such-user", UID: 1000, Node: "n2"},
		"daemon is a system account here":   {Name: "daemon", UID: 1000, Node: "n2"},
		"daemon is a system account of n2":  {Name: "daemon", UID: 1, Node: "n2", Local: true},
		"nobody is a system account here":   {Name: "nobody", UID: 1000, Node: "n2"},
		"root is a system account here, an": {Name: "root", UID: 1000, Node: "n2"},
	} {
		if owner.Name == "nobody" && os.Geteuid() == nobody {
			continue // the cluster is then its own
		}
		if _, err := Find(owner, "n1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", owner, err, want)
		}
	}
}

func TestASystemAccountThatOwnsTheClusterRunsEverywhere(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	entry, err := user.LookupId("65534")
	if err == nil {
		err = syscall.Seteuid(nobody)
	}
	if err != nil {
		t.Fatal(err)
	}
	_, err = Find(wire.User{Name: entry.Username, UID: nobody, Node: "n1"}, "n2")
	if err := errors.Join(err, syscall.Seteuid(0)); err != nil {
		t.Error(err)
	}
}
