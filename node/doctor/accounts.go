package doctor

import (
	"errors"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/node/account"
)

const maxPeople = 200

// People lists those whose accounts should be alike on every node: first who has jobs, and then the nodes' residents.
// Whichever node makes the list, it comes out the same.
func People(active []api.UserLoad, residents []string) (people []string) {
	for _, u := range active {
		people = append(people, u.Name)
	}
	slices.Sort(people)
	for _, name := range residents {
		if len(people) < maxPeople && !slices.Contains(people, name) {
			people = append(people, name)
		}
	}
	return people[:min(len(people), maxPeople)]
}

// Residents lists those of all the nodes, in order.
func Residents(checkups map[string]*api.Checkup) (all []string) {
	for _, c := range checkups {
		all = append(all, c.Residents...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// residents lists the people in this machine's /etc/passwd. It lists nobody unless the agent is root.
func residents() (people []string) {
	if os.Geteuid() != 0 {
		return nil
	}
	passwd, _ := os.ReadFile("/etc/passwd")
	for line := range strings.Lines(string(passwd)) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if len(fields) < 7 || strings.HasSuffix(fields[6], "nologin") || strings.HasSuffix(fields[6], "false") {
			continue
		}
		if uid, err := strconv.ParseUint(fields[2], 10, 32); err == nil && uid != 0 && !account.System(uint32(uid)) {
			people = append(people, fields[0])
		}
	}
	return people[:min(len(people), maxPeople)]
}

// uids leaves out a person whom the directory of accounts could not be asked about.
func uids(people []string) map[string]int64 {
	found := map[string]int64{}
	for _, name := range people[:min(len(people), maxPeople)] {
		if entry, err := user.Lookup(name); err == nil {
			found[name], _ = strconv.ParseInt(entry.Uid, 10, 64) // it is a number on Linux
		} else if errors.As(err, new(user.UnknownUserError)) {
			found[name] = api.NoUID
		}
	}
	return found
}
