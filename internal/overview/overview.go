// Package overview is the cluster as people are shown it.
//
// The status page, its JSON, /metrics and `sitebox status` are all made from these types, so they
// cannot disagree. The JSON keys are a promise to programs, and docs/page.md lists them. Nothing
// here has room for a job's script, command line, environment or output.
package overview

import (
	"cmp"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/findings"
)

// Cluster is the nodes, what is free, and what is wrong.
type Cluster struct {
	Name string `json:"cluster"`
	// Node is the one that was asked, and Page its status page, without the secret.
	Node string    `json:"node"`
	Page string    `json:"page"`
	Time time.Time `json:"time"`
	// Scheduler is empty if there is none, and Trouble then says why.
	Scheduler   string             `json:"scheduler"`
	Trouble     string             `json:"trouble,omitempty"`
	Voters      []string           `json:"voters"`
	Confinement string             `json:"confinement"`
	Running     int                `json:"running"`
	Waiting     int                `json:"waiting"`
	Cores       Amount             `json:"cores"`
	CPUs        Amount             `json:"cpus"`
	Memory      Amount             `json:"memory_mb"`
	Models      []Model            `json:"gpus"`
	Largest     []Room             `json:"largest"`
	Findings    []findings.Finding `json:"findings"`
	Nodes       []Node             `json:"nodes"`
	Users       []User             `json:"users"`
}

// Amount is how much there is of something. What is neither Free nor Allocated is out of service, or its owner's.
type Amount struct {
	Free      int64 `json:"free"`
	Allocated int64 `json:"allocated"`
	Total     int64 `json:"total"`
	// Used is what jobs really use now, where that is known.
	Used *float64 `json:"used,omitempty"`
}

func (a *Amount) add(more Amount) {
	a.Free, a.Allocated, a.Total = a.Free+more.Free, a.Allocated+more.Allocated, a.Total+more.Total
	if more.Used != nil {
		a.Used = new(*cmp.Or(a.Used, new(0.0)) + *more.Used)
	}
}

// Model is all the GPUs of one type.
type Model struct {
	Type string `json:"type"`
	// Memory is that of the smallest.
	Memory api.MiB `json:"memory_mb"`
	Amount
	// Nodes are those on which some are free.
	Nodes []string `json:"nodes"`
}

// Room is the largest job of one kind that could start now.
type Room struct {
	Node      string  `json:"node"`
	Partition string  `json:"partition"`
	CPUs      int     `json:"cpus"`
	Memory    api.MiB `json:"memory_mb"`
	GPUs      int     `json:"gpus"`
	GPUType   string  `json:"gpu_type,omitempty"`
	// Seconds is the longest time limit with which it would start, if something is booked after it.
	Seconds int64 `json:"seconds,omitempty"`
	// usual means that the partition is the default, and need not be named.
	usual bool
}

// User is what someone has in the queue now.
type User struct {
	Name    string `json:"name"`
	Running int    `json:"running"`
	Waiting int    `json:"waiting"`
	CPUs    int    `json:"cpus"`
	GPUs    int    `json:"gpus"`
}

// Of puts together what the scheduler and the nodes have said.
func Of(o *api.Overview) *Cluster {
	c := &Cluster{
		Name: o.Cluster, Node: o.Node, Time: instant(o.Now), Trouble: o.Trouble, Confinement: o.Confinement, Findings: findings.Of(o),
		Voters: []string{}, Models: []Model{}, Largest: []Room{}, Nodes: []Node{}, Users: []User{},
	}
	if own := o.Checkups[o.Node]; own != nil {
		c.Page = own.Page.Address
	}
	known := map[string]*api.NodeStatus{}
	if site := o.Site; site != nil {
		c.Scheduler, c.Running, c.Waiting = site.Scheduler, site.Running, site.Waiting
		for i := range site.Nodes {
			known[site.Nodes[i].Name] = &site.Nodes[i]
		}
	}
	for _, m := range o.Members {
		if c.add(nodeOf(m, known[m.Name], o)); m.Voter {
			c.Voters = append(c.Voters, m.Name)
		}
	}
	slices.SortFunc(c.Models, func(a, b Model) int { return cmp.Or(cmp.Compare(b.Memory, a.Memory), cmp.Compare(a.Type, b.Type)) })
	c.offer(o)
	for _, u := range o.Board.Users {
		c.Users = append(c.Users, User(u))
	}
	return c
}

func (c *Cluster) add(n Node) {
	c.Nodes = append(c.Nodes, n)
	c.CPUs.add(n.CPUs)
	c.Memory.add(n.Memory)
	threads := int64(max(1, n.ThreadsPerCore))
	c.Cores.add(Amount{Free: n.CPUs.Free / threads, Allocated: n.CPUs.Allocated / threads, Total: n.CPUs.Total / threads})
	for _, d := range n.Devices {
		i := slices.IndexFunc(c.Models, func(m Model) bool { return m.Type == d.Type })
		if i < 0 {
			i, c.Models = len(c.Models), append(c.Models, Model{Type: d.Type, Memory: d.Memory, Nodes: []string{}})
		}
		m := &c.Models[i]
		m.add(d.amount())
		if m.Memory = min(m.Memory, d.Memory); d.State == Free && !slices.Contains(m.Nodes, n.Name) {
			m.Nodes = append(m.Nodes, n.Name)
		}
	}
}

// offer lists the rooms in the order of the models. The one without GPUs comes last, unless another is as large.
func (c *Cluster) offer(o *api.Overview) {
	place := func(r api.Room) uint {
		return uint(slices.IndexFunc(c.Models, func(m Model) bool { return m.Type == r.GPUType }))
	}
	for _, r := range slices.SortedFunc(slices.Values(o.Board.Rooms), func(a, b api.Room) int { return cmp.Compare(place(a), place(b)) }) {
		usual := o.Site.Settings.DefaultPartition()
		room := Room{r.Node, r.Partition, r.CPUs, r.Memory, r.GPUs, r.GPUType, int64(r.For.Seconds()), usual != nil && usual.Name == r.Partition}
		if r.GPUs > 0 || !slices.ContainsFunc(c.Largest, func(other Room) bool {
			return other.CPUs >= room.CPUs && other.Memory >= room.Memory && other.Terms() == room.Terms()
		}) {
			c.Largest = append(c.Largest, room)
		}
	}
}

// Simulated names the nodes whose hardware is declared.
func (c *Cluster) Simulated() (names []string) {
	for _, n := range c.Nodes {
		if n.Simulated {
			names = append(names, n.Name)
		}
	}
	return names
}

// instant converts a time to whole seconds in the local zone, and keeps zero as zero.
func instant(t api.Time) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.Unix(t.Unix(), 0)
}
