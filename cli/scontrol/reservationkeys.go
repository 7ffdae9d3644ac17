package scontrol

import (
	"cmp"
	"errors"
	"fmt"
	"os/user"
	"slices"
	"strings"
	"time"

	"sitebox/cli/clock"
	"sitebox/cli/console"
	"sitebox/cli/jobopt"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/getopt"
	"sitebox/internal/settings"
	"sitebox/internal/units"
)

// endless is how long a reservation lasts that is said to be without limit.
const endless = 365 * 24 * time.Hour

// reservationUpdate is a reservation that is being made or changed.
type reservationUpdate struct {
	api.Reservation
	site  *api.SiteInfo
	clock *clock.Clock
	// These are set by the keys given. What follows from them waits until all have been read.
	end                   api.Time
	named, counted, timed bool
}

func (u *reservationUpdate) keys() keys {
	return keys{
		{"StartTime", "when it first begins, as --begin; one that recurs keeps to this time zone's clocks", u.setStart},
		{"EndTime", "when it ends", getopt.Parsed(&u.end, u.parseTime)},
		{"Duration", "how long it lasts, as --time, or UNLIMITED for a year; += and -= adjust it", u.setDuration},
		{"Users", "who may use it or, each after a minus, who may not; += and -= adjust it", adjusted(&u.Users)},
		{"Accounts", "the same for accounts; with both, a job must suit both", adjusted(&u.Accounts)},
		{"Nodes", "a host list, or ALL; += and -= adjust it", u.setNodes},
		{"NodeCnt,NodeCount", "how many nodes to pick", u.setNodeCount},
		{"CoreCnt,CoreCount", "so many cores in all, in place of whole nodes; or a count for each of Nodes", u.setCores},
		{"TRES", "a list of node=N, cpu=N, gres/gpu[:TYPE]=N and license/NAME=N", u.setTRES},
		{"Licenses", "as --licenses", getopt.String(&u.Licenses)},
		{"Features", "what the nodes that are picked must have, as --constraint", getopt.String(&u.Extent.Features)},
		{"PartitionName", "the partition to pick from, which is also its jobs' default", getopt.String(&u.Partition)},
		{"Flags", "MAINT, OVERLAP, IGNORE_JOBS, PART_NODES, ANY_NODES, and one of HOURLY, DAILY, WEEKDAY, WEEKEND and WEEKLY; -= removes some", u.setFlags},
		{"Comment", "a note", getopt.Parsed(&u.Comment, unquoted)},
		{"Name", "the same as ReservationName, for a new one", u.setName},
		{"Groups", "list the users, or give them an account", nil},
		{"BurstBuffer,MaxStartDelay,Skip,TRESPerNode,Watts", "reservations have no such setting here", nil},
	}
}

func (u *reservationUpdate) apply(ps pairs) error {
	users := u.Users
	if err := u.keys().apply(ps); err != nil {
		return err
	}
	if err := u.checkUsers(users); err != nil {
		return err
	}
	e := &u.Extent
	switch {
	case u.named && !u.counted:
		e.NodeCount = 0
	case u.counted && !u.named:
		e.Nodes = ""
	}
	if nothing := e.Whole() && e.Nodes == "" && e.NodeCount == 0; nothing && u.Partition != "" && u.Licenses == "" {
		e.Nodes = settings.AllNodes
	} else if nothing && !u.Has(api.AnyNodes) {
		u.Flags = append(u.Flags, api.AnyNodes)
	}
	if u.end == 0 {
		return nil
	}
	if u.timed {
		return errors.New("give an EndTime or a Duration, not both")
	}
	from := u.Start
	if u.Revision > 0 && u.Period() > 0 && !u.restarted() {
		from, _ = u.Window(u.site.Now)
	}
	u.Duration = u.end.Sub(from)
	return nil
}

// restarted reports whether an existing reservation has been given another start.
func (u *reservationUpdate) restarted() bool { return findReservation(u.site, u.Name).Start != u.Start }

func (u *reservationUpdate) setName(name string) error {
	if u.Revision > 0 {
		return errors.New("a reservation keeps its name")
	}
	u.Name = name
	return nil
}

// parseTime goes by the scheduler's clock, so that "now" has begun, and to the second.
func (u *reservationUpdate) parseTime(text string) (api.Time, error) {
	theirs := *u.clock
	theirs.Now = u.site.Now.Std().In(u.clock.Now.Location()).Truncate(time.Second)
	return theirs.ParseNext(text)
}

func (u *reservationUpdate) setStart(text string) (err error) {
	if u.Start, err = u.parseTime(text); err == nil {
		u.Zone = api.ZoneFrom(u.Start.Std().In(u.clock.Now.Location()))
	}
	return err
}

func (u *reservationUpdate) setDuration(text string) error {
	length, err := units.ParseTimeLimit(strings.TrimLeft(text, "+-"))
	if length == units.Unlimited && !noLimit(text) {
		return errors.New("it must be more than 0")
	}
	if u.timed = true; length == units.Unlimited {
		length = endless
	}
	switch {
	case strings.HasPrefix(text, "+"):
		u.Duration += length
	case strings.HasPrefix(text, "-"):
		u.Duration -= length
	default:
		u.Duration = length
	}
	return err
}

func adjusted(names *[]string) getopt.Setter {
	return func(value string) error {
		*names = adjust(*names, value)
		return nil
	}
}

// adjust returns a list of names as a value leaves it. A sign holds for the names that follow it.
// Taking a name from a list that is empty, or that already says who may not, bars that name.
func adjust(names []string, value string) []string {
	names, sign := slices.Clone(names), ""
	if strings.IndexAny(value, "+-") != 0 {
		names = nil
	}
	barring := strings.HasPrefix(value, "-")
	if len(names) > 0 {
		barring = strings.HasPrefix(names[0], "-")
	}
	for _, entry := range getopt.Split(value) {
		name := strings.TrimLeft(entry, "+-")
		if sign = cmp.Or(entry[:len(entry)-len(name)], sign); barring {
			name = "-" + name
		}
		names = slices.DeleteFunc(names, func(other string) bool { return other == name })
		if strings.HasPrefix(sign, "-") == barring {
			names = append(names, name)
		}
	}
	return names
}

// checkUsers refuses a name that was not on the list before, and that this machine does not know.
func (u *reservationUpdate) checkUsers(before []string) error {
	for _, name := range u.Users {
		if plain := strings.TrimPrefix(name, "-"); !slices.Contains(before, name) {
			if _, err := user.Lookup(plain); err != nil {
				return console.Hinted("Invalid user id", "this machine has no user %.40s", plain)
			}
		}
	}
	return nil
}

func (u *reservationUpdate) setNodes(value string) (err error) {
	u.named = true
	u.Extent.Nodes, err = adjustNodes(u.site, u.Nodes(), value)
	return err
}

func (u *reservationUpdate) setNodeCount(value string) error {
	u.counted = true
	return getopt.Int(&u.Extent.NodeCount, 1)(value)
}

func (u *reservationUpdate) setCores(list string) error {
	counts := getopt.Split(list)
	u.Extent.Cores, u.Extent.CPUs = make([]int, len(counts)), 0
	for i, text := range counts {
		if err := getopt.Int(&u.Extent.Cores[i], 1)(text); err != nil {
			return err
		}
	}
	return nil
}

func (u *reservationUpdate) setTRES(list string) error {
	var licenses []string
	for _, entry := range getopt.Split(list) {
		name, count, _ := strings.Cut(entry, "=")
		var err error
		switch kind := strings.ToLower(name); {
		case kind == "node":
			err = u.setNodeCount(count)
		case kind == "cpu":
			u.Extent.Cores, err = nil, getopt.Int(&u.Extent.CPUs, 1)(count)
		case strings.HasPrefix(kind+":", "gres/gpu:"):
			var need api.Need
			err = jobopt.SetGres(&need, entry)
			u.Extent.GPUs, u.Extent.GPUType = need.GPUsPerNode, need.GPUType
		case strings.HasPrefix(kind, "license/"):
			licenses = append(licenses, name[len("license/"):]+":"+count)
			u.Licenses = strings.Join(licenses, ",")
		default:
			err = fmt.Errorf("%.40q is not node, cpu, gres/gpu or license/NAME; memory comes with the cores", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// setFlags adds flags or, after a minus, removes them. A new way to recur takes the place of the old.
func (u *reservationUpdate) setFlags(list string) error {
	recurs := func(flag api.ReservationFlag) bool {
		return (&api.Reservation{Flags: []api.ReservationFlag{flag}}).Period() > 0
	}
	remove := false
	for _, entry := range getopt.Split(strings.ToUpper(list)) {
		if strings.IndexAny(entry, "+-") == 0 {
			remove, entry = entry[0] == '-', entry[1:]
		}
		if entry == "STATIC_ALLOC" || entry == "SPEC_NODES" { // nodes that have been picked always stay
			continue
		}
		entry = strings.NewReplacer("LICENSE_ONLY", string(api.AnyNodes), "MAINTENANCE", string(api.Maint)).Replace(entry)
		known := view.ReservationFlags()
		if !slices.Contains(known, api.ReservationFlag(entry)) {
			return fmt.Errorf("%.40s is not supported; the flags are %s", entry, strings.Trim(fmt.Sprint(known), "[]"))
		}
		flag := api.ReservationFlag(entry)
		u.Flags = slices.DeleteFunc(slices.Clone(u.Flags), func(f api.ReservationFlag) bool { return f == flag || !remove && recurs(f) && recurs(flag) })
		if !remove {
			u.Flags = append(u.Flags, flag)
		}
	}
	return nil
}
