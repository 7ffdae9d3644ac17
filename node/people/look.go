package people

import (
	"errors"
	"fmt"
	"os/user"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/node/account"
)

// Finding is what one machine has that bears on one person.
type Finding struct {
	// Has means that there is an account of that name, with UID.
	Has bool
	UID uint32
	// Clash says what would be in the way whatever the person's number, and Taken what is in the way of that number.
	Clash, Taken string
}

// look asks NSS, so that accounts from LDAP count too.
func look(p api.Person, homes string) Finding {
	id := strconv.Itoa(int(p.UID))
	switch named, err := user.Lookup(p.Name); {
	case err == nil:
		uid, _ := strconv.ParseUint(named.Uid, 10, 32) // what is no number counts as root
		found := Finding{Has: true, UID: uint32(uid)}
		if uid == 0 || account.System(found.UID) {
			found.Clash = "it is the name of a system account"
		}
		return found
	case !errors.As(err, new(user.UnknownUserError)):
		return Finding{Clash: "cannot look it up: " + err.Error()}
	}
	var found Finding
	if group, err := user.LookupGroup(p.Name); err == nil && group.Gid != id {
		found.Clash = "there is a group of that name already, with gid " + group.Gid
	}
	var stat unix.Stat_t
	if home := filepath.Join(homes, p.Name); unix.Lstat(home, &stat) == nil && stat.Uid != p.UID {
		found.Clash = fmt.Sprintf("%s is there already, and belongs to uid %d", home, stat.Uid)
	}
	if holder, err := user.LookupId(id); err == nil {
		found.Taken = fmt.Sprintf("uid %s belongs to %s", id, holder.Username)
	} else if group, err := user.LookupGroupId(id); err == nil && group.Name != p.Name {
		found.Taken = fmt.Sprintf("gid %s belongs to the group %s", id, group.Name)
	} else if account.System(p.UID) {
		found.Taken = fmt.Sprintf("uid %s is one for system accounts", id)
	}
	return found
}

// obstacle returns why a machine cannot have the person, if it cannot.
func (f Finding) obstacle(p api.Person) string {
	switch {
	case f.Clash != "":
		return f.Clash
	case f.Has && f.UID != p.UID && !p.Existing:
		return nameInUse(f.UID)
	}
	return f.Taken
}

func nameInUse(uid uint32) string {
	return fmt.Sprintf("there is an account of that name already, with uid %d", uid)
}
