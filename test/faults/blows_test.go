//go:build cluster

package faults

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"
)

// A kind of fault. Its function brings it about, and returns the one that undoes it.
type kind struct {
	name string
	// victims is how many machines it needs to itself.
	victims int
	// harsh marks one that may cost a job its attempt, however long the cluster waits for a silent node.
	harsh bool
	bring func(c *cluster, b blow) (undo func())
}

// blow is one fault, as it was drawn.
type blow struct {
	kind
	number int
	// order ranks the machines. The first are its victims, or one side of a partition.
	order []int
	// With scheduler, the first is whichever machine that is at the time.
	scheduler bool
	// size is from 1 to 4, and means something of its own to each kind.
	size       int
	wait, last time.Duration
}

func kinds() []kind {
	return []kind{
		{"agent killed", 1, false, killAgents},
		{"all agents killed", 5, false, killAgents},
		{"node killed", 1, true, killNode},
		{"agent stopped", 1, false, stopAgent},
		{"partition", 0, false, func(c *cluster, b blow) func() { return partition(c, b, true) }},
		{"one-way partition", 0, false, func(c *cluster, b blow) func() { return partition(c, b, false) }},
		{"packet loss", 0, false, losePackets},
		{"full disk", 1, true, fillDisk},
		{"wrong clock", 1, false, skewClock},
		{"new address", 1, false, moveAddress},
		{"leave and join", 1, true, leaveAndJoin},
	}
}

// draw deals the kinds like cards, so that a short run has them all too.
func draw(dice *rand.Rand, kinds []kind, count int) (blows []blow) {
	for len(blows) < count {
		for _, i := range dice.Perm(len(kinds)) {
			blows = append(blows, blow{
				kind: kinds[i], number: len(blows), order: dice.Perm(5), scheduler: dice.IntN(3) == 0, size: 1 + dice.IntN(4),
				wait: time.Duration(dice.IntN(3000)) * time.Millisecond, last: time.Duration(100<<dice.IntN(8)) * time.Millisecond,
			})
		}
	}
	return blows[:count]
}

// strike brings the blows about, up to three at a time, and returns when all have been undone.
func (c *cluster) strike(blows []blow, total tally) {
	var lasting sync.WaitGroup
	defer lasting.Wait()
	room := make(chan struct{}, 3)
	for _, b := range blows {
		time.Sleep(b.wait)
		room <- struct{}{}
		if c.t.Failed() {
			return
		}
		c.aim(&b)
		for _, m := range c.victims(b) {
			m.busy.Lock()
		}
		total["faults"]++
		total["fault: "+b.name]++
		lasting.Go(func() {
			c.note("%d: %s, size %d, of %v, for %v", b.number, b.name, b.size, names(c.ranked(b)), b.last)
			undo := b.bring(c, b)
			time.Sleep(b.last)
			undo()
			c.note("%d: undone", b.number)
			for _, m := range c.victims(b) {
				m.busy.Unlock()
			}
			<-room
		})
	}
}

// aim puts the scheduler first, if the blow is for it and the last machine knows of one.
func (c *cluster) aim(b *blow) {
	if !b.scheduler {
		return
	}
	status, _ := c.ranked(*b)[4].Try("timeout 1 sitebox status --json | tr -d ' '")
	for i, m := range c.ranked(*b) {
		if strings.Contains(status, `"scheduler":"`+m.Name+`"`) {
			b.order[0], b.order[i] = b.order[i], b.order[0]
			return
		}
	}
}

func (c *cluster) ranked(b blow) (machines []*machine) {
	for _, i := range b.order {
		machines = append(machines, c.machines[i])
	}
	return machines
}

func (c *cluster) victims(b blow) []*machine { return c.ranked(b)[:b.victims] }

func names(machines []*machine) (list []string) {
	for _, m := range machines {
		list = append(list, m.Name)
	}
	return list
}

func each(machines []*machine, do func(*machine)) {
	var all sync.WaitGroup
	for _, m := range machines {
		all.Go(func() { do(m) })
	}
	all.Wait()
}

func killAgents(c *cluster, b blow) func() {
	each(c.victims(b), (*machine).killAgent)
	return func() { each(c.victims(b), func(m *machine) { m.start("") }) }
}

// killNode ends every process of a machine, which comes back with a new boot id.
func killNode(c *cluster, b blow) func() {
	m := c.victims(b)[0]
	m.Host.Kill()
	return func() {
		m.must(newBootID)
		m.start("")
	}
}

func stopAgent(c *cluster, b blow) func() {
	m := c.victims(b)[0]
	m.signal("STOP")
	return func() { m.signal("CONT") }
}

// filter has some machines drop the packets that match a rule.
func filter(b blow, machines []*machine, rule string) func() {
	table := fmt.Sprint("table inet fault", b.number)
	each(machines, func(m *machine) {
		m.must(fmt.Sprintf("echo '%s { chain in { type filter hook input priority 0; iifname eth0 %s drop; }; }' | nft -f -", table, rule))
	})
	return func() {
		each(machines, func(m *machine) { m.must("nft destroy " + table + " 2>/dev/null || nft delete " + table) })
	}
}

// partition keeps what the first machines send from the others and, if it is both ways, the reverse too.
func partition(c *cluster, b blow, bothWays bool) func() {
	deafen := func(to, from []*machine) func() {
		var cards []string
		for _, m := range from {
			cards = append(cards, m.hardware)
		}
		return filter(b, to, "ether saddr { "+strings.Join(cards, ", ")+" }")
	}
	near, far := c.ranked(b)[:b.size], c.ranked(b)[b.size:]
	mendFar, mendNear := deafen(far, near), func() {}
	if bothWays {
		mendNear = deafen(near, far)
	}
	return func() {
		mendFar()
		mendNear()
	}
}

func losePackets(c *cluster, b blow) func() {
	return filter(b, c.ranked(b)[:b.size], fmt.Sprint("numgen random mod 100 < ", 50/b.size))
}

// fillDisk keeps taking whatever room comes free. At the greatest size, the agent is killed meanwhile.
func fillDisk(c *cluster, b blow) func() {
	m, enough := c.victims(b)[0], make(chan struct{})
	var filling sync.WaitGroup
	filling.Go(func() {
		for {
			m.try("cat /dev/zero >>$SITEBOX_DIR/ballast 2>/dev/null; true")
			select {
			case <-enough:
				return
			case <-time.After(500 * time.Millisecond):
			}
		}
	})
	return func() {
		close(enough)
		filling.Wait()
		if b.size == 4 {
			m.killAgent()
			m.try("timeout --foreground 2 sitebox start")
		}
		m.must("rm -f $SITEBOX_DIR/ballast")
		if b.size == 4 {
			m.start("")
		}
	}
}

func skewClock(c *cluster, b blow) func() {
	m := c.victims(b)[0]
	m.killAgent()
	m.start("SITEBOX_CLOCK_OFFSET=" + []string{"-9h", "-2h", "3h", "12h"}[b.size-1])
	return func() {
		m.killAgent()
		m.start("")
	}
}

// moveAddress gives a machine another for good, as a DHCP server may: while its agent runs, or while it is off.
func moveAddress(c *cluster, b blow) func() {
	m, off := c.victims(b)[0], b.size%2 == 0
	if off {
		m.killAgent()
	}
	var last int
	_, _ = fmt.Sscanf(m.address, "10.77.0.%d", &last)
	m.address = fmt.Sprint("10.77.0.", (last+4)%250+1) // each machine keeps its remainder by five
	m.must("ip address flush dev eth0; ip address add " + m.address + "/24 dev eth0")
	return func() {
		if off {
			m.start("")
		}
	}
}

func leaveAndJoin(c *cluster, b blow) func() {
	m, others := c.victims(b)[0], c.ranked(b)[1:]
	c.leaving.Lock()
	m.must("sitebox leave --jobs")
	return func() {
		defer c.leaving.Unlock()
		turn := 0
		m.insist(func() string {
			turn++
			token, _ := others[turn%len(others)].Try("timeout 15 sitebox token 2>/dev/null")
			return "[ -e $SITEBOX_DIR/node.toml ] || timeout --foreground 60 sitebox join " + token
		})
		m.must(declare)
		m.start("")
	}
}
