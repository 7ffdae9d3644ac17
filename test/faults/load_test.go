//go:build cluster

package faults

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"sync"
	"time"
)

// order is a job that was asked for. Its name is its own.
type order struct {
	name, user string
	// id is empty unless sbatch acknowledged it.
	id    string
	tasks int
	// status is what its script means to exit with.
	status    int
	noRequeue bool
	// after is the job that must have completed before it starts.
	after *order
	// cancelled means that scancel was tried, and cancelledAt is when it returned, if it succeeded.
	cancelled   bool
	cancelledAt time.Time
}

// load is people at the machines, who go on submitting whatever happens.
type load struct {
	c      *cluster
	enough chan struct{}
	people sync.WaitGroup

	mu     sync.Mutex
	orders []*order
}

func (c *cluster) startLoad(dice *rand.Rand) *load {
	c.rounds++
	if said, err := exec.Command("sh", "-c", `mkdir -m 777 "$0" && install testdata/job.sh "$0"`, c.marks()).CombinedOutput(); err != nil {
		c.t.Fatalf("%v: %s", err, said)
	}
	l := &load{c: c, enough: make(chan struct{})}
	for _, user := range []string{"root", "user1", "user2"} {
		dice := rand.New(rand.NewPCG(dice.Uint64(), 0))
		l.people.Go(func() {
			for {
				select {
				case <-l.enough:
					return
				case <-time.After(time.Duration(dice.IntN(2400)) * time.Millisecond):
					l.work(dice, user, c.machines[dice.IntN(len(c.machines))])
				}
			}
		})
	}
	return l
}

func (l *load) stop() []*order {
	close(l.enough)
	l.people.Wait()
	return l.orders
}

// work does one thing that a person might.
func (l *load) work(dice *rand.Rand, user string, m *machine) {
	seconds := []float64{0, 0, 0.2, 0.5, 1, 2, 4, 8}[dice.IntN(8)]
	status := []int{0, 0, 0, 3, 42}[dice.IntN(5)]
	run := fmt.Sprint(" job.sh $PWD ", seconds, " ", status)
	switch o := (&order{user: user, status: status, tasks: 1}); dice.IntN(8) {
	case 0:
		l.submit(m, o, fmt.Sprint("--gpus=", 1+dice.IntN(2), run))
	case 1:
		o.noRequeue = true
		l.submit(m, o, "-c2 --no-requeue"+run)
	case 2:
		o.tasks = 4
		l.submit(m, o, fmt.Sprint("--array=1-4 job.sh $PWD ", seconds/4, " ", status))
	case 3:
		if l.submit(m, o, run); o.id != "" {
			l.submit(m, &order{user: user, tasks: 1, after: o}, "--kill-on-invalid-dep=yes -d afterok:"+o.id+" job.sh $PWD 0 0")
		}
	case 4:
		l.submit(m, o, "-N2"+run+" steps")
	case 5:
		if l.submit(m, o, fmt.Sprint("job.sh $PWD 3 ", status)); o.id != "" {
			time.Sleep(time.Duration(dice.IntN(1000)) * time.Millisecond)
			o.cancelled = true
			if _, err := m.As(user).Try("timeout 30 sitebox scancel " + o.id); err == nil {
				o.cancelledAt = time.Now()
			}
		}
	default:
		l.submit(m, o, run)
	}
}

func (l *load) submit(m *machine, o *order, arguments string) {
	l.mu.Lock()
	o.name = fmt.Sprintf("r%dj%d", l.c.rounds, len(l.orders))
	l.orders = append(l.orders, o)
	l.mu.Unlock()
	// An acknowledgement counts even if sbatch is killed as it gives it.
	said, _ := m.As(o.user).Try(fmt.Sprintf("cd %s; umask 0; SUBMITTER=%s timeout 30 sitebox sbatch -J %s -C declared -o out.%%j --open-mode=append %s",
		l.c.marks(), o.user, o.name, arguments))
	if found := regexp.MustCompile(`Submitted batch job (\d+)\n?`).FindStringSubmatch(said); found != nil {
		o.id = found[1]
	}
}
