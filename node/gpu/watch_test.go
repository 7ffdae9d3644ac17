package gpu

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/node/gpu/driver"
)

// rig is a watch whose looks and clock the test supplies.
type rig struct {
	*Watch
	saved   Ledger
	tenants []Tenant
	now     time.Time
}

func newRig() *rig {
	r := &rig{now: time.Unix(1e9, 0)}
	r.restart("first boot")
	return r
}

func (r *rig) restart(boot string) {
	r.Watch = New(Config{
		Root: fstest.MapFS{}, Boot: boot, Ledger: r.saved, Log: slog.New(slog.DiscardHandler),
		Save: func(l Ledger) error { r.saved = l; return nil }, Tenants: func() []Tenant { return r.tenants },
		Aloof: func() bool { return false }, Changed: func() {},
	})
}

func (r *rig) look(report driver.Report) *View {
	r.now = r.now.Add(whileFree)
	r.take(map[string]driver.Report{driver.NVIDIA: report}, r.now)
	return r.View()
}

func holding(index int, pids ...int) []Tenant {
	return []Tenant{{Job: 7, Share: api.Share{GPUs: ranges.Of(index)}, PIDs: func() []int { return pids }}}
}

// cards reports one for each letter, which is its UUID.
func cards(letters string) (report driver.Report) {
	for _, letter := range letters {
		report.Cards = append(report.Cards, driver.Card{GPU: api.GPU{UUID: string(letter), PCI: string(letter)}})
	}
	return report
}

// letters shows the GPUs of a view, with those that are out of service in capitals.
func letters(v *View) (text string) {
	for i, g := range v.GPUs {
		if slices.ContainsFunc(v.Conditions, func(c api.GPUCondition) bool { return c.Index == i && c.Fault != "" }) {
			g.UUID = strings.ToUpper(g.UUID)
		}
		text += g.UUID
	}
	return text
}

func TestPlaces(t *testing.T) {
	r := newRig()
	expect := func(report driver.Report, want string) {
		t.Helper()
		if got := letters(r.look(report)); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	expect(cards("bc"), "bc")
	r.tenants = holding(1)
	expect(cards("c"), "Bc")
	expect(cards("bcd"), "bcd")
	expect(cards("abcd"), "bcd")
	r.tenants = nil
	expect(cards("abcd"), "BCD")
	expect(cards("abcd"), "abcd")

	failed := cards("abd")
	failed.Cards[0].Accident = "XID 48"
	expect(failed, "AbCd")
	r.restart("first boot")
	expect(cards("abd"), "AbCd")
	r.restart("second boot")
	expect(driver.Report{Down: true, Absent: true, Trouble: "not loaded"}, "ABCD")
	expect(cards("abd"), "abCD")
	expect(cards("abd"), "abd")

	removed := driver.Report{Down: true, Absent: true, Trouble: "not loaded"}
	expect(removed, "ABD")
	r.pardoned.Store(true)
	expect(removed, "ABD")
	expect(removed, "")
}

func TestAJobThatIsBeingTakenUpIsNoStray(t *testing.T) {
	sleep := exec.Command("sleep", "600")
	if err := sleep.Start(); err != nil {
		t.Fatal(err)
	}
	r, report := newRig(), cards("a")
	r.cfg.EndStrays, r.tenants = true, holding(0)
	report.Cards[0].Reading.Processes = []api.GPUProcess{{PID: sleep.Process.Pid}}
	for range 5 {
		r.look(report)
	}
	_ = sleep.Process.Signal(syscall.SIGUSR1) // the first fatal signal is the one that it dies of
	if err := sleep.Wait(); sleep.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGUSR1 {
		t.Errorf("it ended with %v", err)
	}
}

// A job may have been given any GPU that the last view had in service, and only then be listed.
func TestAnIndexKeepsItsMeaningWhileItMayBeHeld(t *testing.T) {
	for seed := range uint64(200) {
		dice, r := rand.New(rand.NewPCG(seed, 0)), newRig()
		for range 50 {
			report := cards(strings.Map(func(c rune) rune { return []rune{c, c, -1}[dice.IntN(3)] }, "abcd"))
			switch dice.IntN(8) {
			case 0:
				report = driver.Report{Down: true, Trouble: "hangs"}
			case 1:
				r.restart("first boot")
			case 2:
				r.pardoned.Store(true)
			case 3:
				r.tenants = holding(0)
			case 4, 5:
				r.tenants = nil
			}
			before := letters(r.View())
			after := strings.ToLower(letters(r.look(report)))
			for i, letter := range before {
				if (letter >= 'a' || r.tenants != nil) && (i >= len(after) || !strings.EqualFold(string(letter), after[i:i+1])) {
					t.Fatalf("seed %d: %s became %s", seed, before, after)
				}
			}
		}
	}
}

func TestWhoHoldsAGPU(t *testing.T) {
	const hidden = 1 << 30 // above any process id
	r, report, self := newRig(), cards("ab"), os.Getpid()
	holders := func() (text string) {
		for _, c := range r.look(report).Conditions {
			text += fmt.Sprintf("%d: %s;", c.Index, c.Holder)
		}
		return text
	}
	report.Cards[0].Reading.Processes = []api.GPUProcess{{PID: hidden}}
	if first, second := holders(), holders(); first != "" || second != "0: a process that the agent cannot see (pid 1073741824);" {
		t.Errorf("got %q, then %q", first, second)
	}
	report.Cards[0].Reading.Processes = []api.GPUProcess{{PID: self}}
	if r.tenants = holding(0, self); holders() != "" {
		t.Error("a job's own process counts as a stranger")
	}
	if r.tenants = holding(1, self); !strings.HasSuffix(holders(), "of job 7, which was not given it;") {
		t.Errorf("got %q", holders())
	}
}

func TestMemoryOutsideJobsSeldomChanges(t *testing.T) {
	r, report := newRig(), cards("a")
	var got []api.MiB
	for _, used := range []api.MiB{4, 9000, 4, 1000, 1000, 1030, 1030, 1000, 1030, 700, 10} {
		report.Cards[0].Reading.Memory = used
		got = append(got, append(r.look(report).Conditions, api.GPUCondition{})[0].Outside)
	}
	if want := []api.MiB{0, 0, 0, 0, 1024, 1024, 1536, 1536, 1536, 1024, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
