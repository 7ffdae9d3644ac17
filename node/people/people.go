// Package people makes and locks, on one machine, the accounts that the cluster has been asked for.
//
// It changes them only through the system's own tools, and never deletes one. An account
// that is in the way is reported and left alone. Each change is carried out once, so
// what a user or an administrator does afterwards, such as changing a password, stays.
package people

import (
	"errors"
	"maps"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/sitedir"
	"sitebox/node/home"
)

// doneFile holds each person as they were when this machine last carried out a change to them.
const doneFile home.File[map[string]api.Person] = "people"

// Refusal says why a node must leave the machine's accounts alone, or is nil.
//
// A node in a directory of someone's choosing is most often a trial, and may
// make accounts only if it says so, or if its account files are not the machine's.
func Refusal(dir sitedir.Dir, local home.Local) error {
	switch {
	case os.Geteuid() != 0:
		return errors.New("its agent is not root")
	case local.MakeAccounts:
		return nil
	case local.Simulation != nil:
		return errors.New("it is part of a demo, which leaves the machine's accounts alone")
	case dir != sitedir.System && !ownAccountFiles():
		return errors.New("it was set up with SITEBOX_DIR, and so leaves the machine's accounts alone: set make_accounts = true in " +
			dir.NodeFile() + ", and restart its agent")
	}
	return nil
}

// ownAccountFiles reports whether this process has been given an /etc other than the one that init has.
// Where a container hides init's, the sign of that is a mount on /etc.
func ownAccountFiles() bool {
	own, err := os.Stat("/etc")
	if machine, unseen := os.Stat("/proc/1/root/etc"); unseen == nil {
		return err == nil && !os.SameFile(own, machine)
	}
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, "/etc", 0, 0, &stat) == nil && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// Registrar keeps one machine's accounts as the cluster wants them.
type Registrar struct {
	home    home.Home
	refusal error

	applying sync.Mutex // held for a whole Apply, and taken first
	revision uint64     // the highest applied; guarded by applying

	mu   sync.Mutex
	done map[string]api.Person // replaced, and never written through
}

// Open takes up what earlier agents have done.
func Open(h home.Home, local home.Local) (*Registrar, error) {
	done, err := doneFile.Read(h)
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return &Registrar{home: h, refusal: Refusal(h.Dir, local), done: done}, err
}

// Survey returns what stands in the way of each of some people, in their order.
func (r *Registrar) Survey(list []api.Person) ([]Finding, error) {
	if r.refusal != nil {
		return nil, r.refusal
	}
	homes, err := homesDir()
	if err != nil {
		return nil, err
	}
	findings := make([]Finding, len(list))
	for i, p := range list {
		findings[i] = look(p, homes)
	}
	return findings, nil
}

// Apply carries out what has not been, and returns why for each person that it cannot.
func (r *Registrar) Apply(people api.People) (troubles map[string]string, err error) {
	if r.refusal != nil {
		return nil, r.refusal
	}
	r.applying.Lock()
	defer r.applying.Unlock()
	if people.Revision < r.revision {
		return nil, errors.New("the accounts have changed again meanwhile")
	}
	homes, err := homesDir()
	if err != nil {
		return nil, err
	}
	r.revision, troubles = people.Revision, map[string]string{}
	done, changed := map[string]api.Person{}, false
	maps.Copy(done, r.done)
	for _, p := range people.List {
		found, before := look(p, homes), done[p.Name]
		if before.Revision == p.Revision && (found.Has || p.Locked) {
			continue
		}
		if err := carryOut(p, before, found); err != nil {
			troubles[p.Name] = err.Error()
		} else {
			done[p.Name], changed = p, true
		}
	}
	if !changed {
		return troubles, nil
	}
	r.mu.Lock()
	r.done = done
	r.mu.Unlock()
	return troubles, doneFile.Write(r.home, done)
}

// Locked reports whether the cluster has locked an account here.
func (r *Registrar) Locked(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.done[name].Locked
}
