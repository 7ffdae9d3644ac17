package voters

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// cluster carries out moves as Raft and the seats would.
type cluster struct {
	t *testing.T
	Situation
	serial int
}

func found(t *testing.T, nodes int) *cluster {
	c := &cluster{t: t, Situation: Situation{Leader: "a", Voters: 3, Servers: []Server{{"a/0", "a", true}}, Nodes: []Node{{Name: "a", Replica: "a/0", Alive: true}}}}
	for range nodes - 1 {
		c.join()
	}
	return c
}

func (c *cluster) join() {
	c.Nodes = append(c.Nodes, Node{Name: string(rune('a' + len(c.Nodes))), Alive: true})
	c.settle()
}

func (c *cluster) node(name string) *Node {
	return &c.Nodes[slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Name == name })]
}

// count returns how many votes there are, and how many of them can be cast.
func (c *cluster) count() (votes, live int) {
	for _, s := range c.Servers {
		if n := c.node(s.Node); s.Voter {
			if votes++; n.Alive && n.Replica == s.ID {
				live++
			}
		}
	}
	return votes, live
}

func (c *cluster) settle() {
	for range 100 {
		move := Next(c.Situation)
		at := slices.Index(c.Servers, move.Server)
		switch move.Kind {
		case None:
			return
		case Enlist:
			c.serial++
			n := c.node(move.Server.Node)
			n.Replica = fmt.Sprint(n.Name, "/", c.serial)
			c.Servers = append(c.Servers, Server{ID: n.Replica, Node: n.Name})
		case Promote, Demote:
			c.Servers[at].Voter = move.Kind == Promote
		case Remove:
			c.Servers = slices.Delete(c.Servers, at, at+1)
		case Discharge:
			c.node(move.Server.Node).Replica = ""
		case HandOver:
			c.Leader = move.Server.Node
		}
		if votes, live := c.count(); live <= votes/2 {
			c.t.Fatalf("%+v lost the majority: %+v", move, c.Situation)
		}
	}
	c.t.Fatalf("the moves never end: %+v", c.Situation)
}

// expect checks the holders, written with the voters in capitals.
func (c *cluster) expect(want string) {
	c.t.Helper()
	c.settle()
	var got []string
	for _, n := range c.Nodes {
		for _, s := range c.Servers {
			if s.Node == n.Name && s.Voter {
				got = append(got, strings.ToUpper(n.Name))
			} else if s.Node == n.Name {
				got = append(got, n.Name)
			}
		}
	}
	if strings.Join(got, "") != want {
		c.t.Errorf("the holders are %s; want %s", strings.Join(got, ""), want)
	}
}

func TestGrowth(t *testing.T) {
	for nodes, want := range map[int]string{1: "A", 2: "Ab", 3: "ABC", 5: "ABC"} {
		found(t, nodes).expect(want)
	}
	c := found(t, 4)
	c.Voters = 5
	c.expect("ABC")
	c.join()
	c.expect("ABCDE")
	c.Voters = 1
	c.expect("Ade")
}

func TestAVoterThatStaysAwayIsReplacedButNeverDropped(t *testing.T) {
	c := found(t, 3)
	c.node("b").Alive = false
	c.expect("ABC")
	c.node("b").Gone = true
	c.expect("ABC")
	c.join()
	c.expect("ACD")
	c.node("b").Alive, c.node("b").Gone = true, false
	if c.expect("ACD"); c.node("b").Replica != "" {
		t.Error("b has kept a replica that was dropped")
	}
}

func TestAWipedVoterReturnsUnderANewID(t *testing.T) {
	c := found(t, 4)
	old := c.node("c").Replica
	c.node("c").Replica = ""
	c.expect("ABC")
	if slices.ContainsFunc(c.Servers, func(s Server) bool { return s.ID == old }) {
		t.Errorf("%s still counts", old)
	}
}

func TestALeaderThatLeavesPassesOnWhatItCan(t *testing.T) {
	for nodes, want := range map[int]string{2: "aB", 3: "ABC", 4: "BCD"} {
		c := found(t, nodes)
		c.node("a").Gone = true
		if c.expect(want); c.Leader == "a" {
			t.Errorf("with %d nodes, a still leads", nodes)
		}
	}
}

func TestPinning(t *testing.T) {
	c := found(t, 4)
	c.node("d").Alive = false
	c.Pinned = []string{"d"}
	c.expect("ABC") // until d is there to take over
	c.node("d").Alive = true
	if c.expect("bcD"); c.Leader != "d" {
		t.Errorf("%s leads", c.Leader)
	}
}

// Whatever comes and goes, the moves end, none loses the majority, and three voters become fewer only by pinning.
func TestRandomComingsAndGoings(t *testing.T) {
	for seed := range uint64(300) {
		dice := rand.New(rand.NewPCG(seed, 0))
		c := found(t, 1+dice.IntN(6))
		for range 40 {
			n := &c.Nodes[dice.IntN(len(c.Nodes))]
			before := *n
			switch dice.IntN(4) {
			case 0:
				n.Alive, n.Gone = false, dice.IntN(2) == 0
			case 1:
				n.Alive, n.Gone = true, false
			case 2:
				n.Alive, n.Gone = true, true
			case 3:
				n.Alive, n.Replica = true, ""
			}
			votes, live := c.count()
			if leader := c.node(c.Leader); live <= votes/2 || !leader.Alive || leader.Replica == "" {
				*n = before // there would be nobody to make a move
				continue
			}
			if seed%2 == 1 && dice.IntN(4) == 0 {
				c.Pinned = []string{c.Nodes[dice.IntN(len(c.Nodes))].Name}
			}
			c.settle()
			if after, _ := c.count(); c.Pinned == nil && (after < min(votes, 3) || after > 3) {
				t.Fatalf("seed %d: %d voters became %d: %+v", seed, votes, after, c.Situation)
			}
		}
	}
}
