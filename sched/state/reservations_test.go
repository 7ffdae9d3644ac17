package state

import (
	"cmp"
	"strconv"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/hostlist"
	"sitebox/internal/ranges"
	"sitebox/internal/wire"
)

func (s *simulation) reachable(node string) bool { return !s.away[node] }

// reserveNow makes a reservation or, if there is one of its name, changes that.
func (s *simulation) reserveNow(r api.Reservation) error {
	edit := &api.ReservationEdit{Reservation: r, Create: true}
	if old := s.reservation(r.Name, s.now); old != nil {
		edit.Create, edit.Reservation.Revision = false, old.Revision
	}
	if err := s.AdmitReservation(edit, s.now, s.reachable); err != nil {
		return err
	}
	if err := s.commit(Command{Reserve: edit}).Error; err != nil {
		return err
	}
	return nil
}

func (s *simulation) setCondition(node string, c api.Condition) {
	s.commit(Command{Describe: &api.Description{Node: node, Hardware: s.nodes[node].Hardware, Condition: c}})
}

// server has sockets of like cores, and GPUs of 40 GB that are shared out evenly among them.
func server(sockets, cores, threads, gpus int) api.Hardware {
	h := api.Hardware{Sockets: sockets, CoresPerSocket: cores, ThreadsPerCore: threads, Memory: api.MiB(1000 * sockets * cores * threads)}
	for i := range gpus {
		first := i * sockets / gpus * cores * threads
		h.GPUs = append(h.GPUs, api.GPU{Type: "a100", Memory: 40 << 10, Near: ranges.Set{{First: first, Last: first + cores*threads - 1}}})
	}
	return h
}

func (o options) set(key string) ranges.Set {
	set, _ := ranges.Parse(o[key], 1000)
	return set
}

func (o options) list(key string) []string {
	return strings.FieldsFunc(o[key], func(c rune) bool { return c == ',' })
}

// place carries out the verbs of the stories about where jobs go, and reports whether this was one.
func (s *story) place(verb string, words []string, o options) bool {
	var err error
	switch verb {
	case "server":
		h := server(max(1, o.number("sockets")), o.number("cores"), max(1, o.number("threads")), o.number("gpus"))
		h.Resources = map[string]int{"fpga": o.number("fpga")}
		if domains := o.number("domains"); domains > 0 { // and the GPUs are near those listed in "near", or else a whole socket
			for i, size := 0, h.CPUs()/domains; i < domains; i++ {
				h.NUMA = append(h.NUMA, ranges.Set{{First: i * size, Last: (i+1)*size - 1}})
			}
			for i, domain := range o.list("near") {
				h.GPUs[i].Near = h.NUMA[options{"": domain}.number("")]
			}
		}
		s.addMachine(words[0], h)
	case "condition":
		s.setCondition(words[0], o.condition())
	case "job":
		_, err = s.sbatch(api.User{Name: cmp.Or(o["user"], "ada")}, s.placedSubmission(o))
	case "reserve":
		err = s.reserveNow(o.reservation(words[0], s.now))
	case "why":
		s.advance(0, s.tell)
		s.why(words[0])
	default:
		return false
	}
	if err != nil {
		s.sayf("refused: %s", wire.AsError(err).Hint)
	}
	return true
}

func (o options) condition() api.Condition {
	c := api.Condition{TmpRoom: api.MiB(o.number("tmp")), OverQuota: o.list("over-quota"),
		Kept: api.Kept{CPUs: o.set("keep-cpus"), GPUs: o.set("keep-gpus"), Memory: api.MiB(o.number("keep-mem"))}}
	for gpu := range o.set("failed").All() {
		c.GPUs = append(c.GPUs, api.GPUCondition{Index: gpu, Fault: "fallen off the bus"})
	}
	for gpu := range o.set("held").All() {
		c.GPUs = append(c.GPUs, api.GPUCondition{Index: gpu, Holder: "bob's python"})
	}
	if o["desktop-gb"] != "" {
		c.GPUs = append(c.GPUs, api.GPUCondition{Outside: api.MiB(o.number("desktop-gb") << 10)})
	}
	if _, paused := o["paused"]; paused {
		c.Closures = []api.Closure{{Kind: api.Paused, Reason: "paused by its owner"}}
	}
	return c
}

func (s *story) placedSubmission(o options) api.Submission {
	sub := s.submission(o)
	n := &sub.Spec.Need
	n.GPUMemory, n.TmpDisk, n.Resources, n.Reservation = api.MiB(o.number("gpumem-gb")<<10), api.MiB(o.number("tmp")), o["gres"], o["reservation"]
	n.TasksPerSocket, n.ThreadsPerCore = o.number("per-socket"), o.number("threads")
	_, n.SpreadCores = o["memory-bound"]
	return sub
}

func (o options) reservation(name string, now api.Time) api.Reservation {
	r := api.Reservation{Name: name, Start: now.Add(o.span("in")), Duration: o.span("for"), Users: o.list("users"), Accounts: o.list("accounts"), Licenses: o["licenses"],
		Extent: api.Extent{Nodes: o["nodes"], NodeCount: o.number("count"), GPUs: o.number("gpus")}}
	for _, count := range o.list("cores") {
		cores, _ := strconv.Atoi(count)
		r.Extent.Cores = append(r.Extent.Cores, cores)
	}
	for _, flag := range o.list("flags") {
		r.Flags = append(r.Flags, api.ReservationFlag(flag))
	}
	return r
}

func (s *story) why(id string) {
	ref, _ := api.ParseRef(id)
	e, err := Why(s.lend, ref, root, s.now, s.reachable)
	if err != nil {
		s.t.Fatal(err)
	}
	s.sayf("why %s: %s", id, e.Because)
	for _, o := range e.Obstacles {
		s.sayf("  %s: %s", hostlist.Fold(o.Nodes), o.Why)
	}
	for _, j := range e.Ahead {
		s.sayf("  behind %s", j.Ref())
	}
	if e.Start != 0 {
		s.sayf("  should start at %s", clock(e.Start))
	}
	for _, a := range e.Instead {
		s.sayf("  would start now on %s with %s", hostlist.Fold(a.Where), strings.Join(a.Options, " "))
	}
}
