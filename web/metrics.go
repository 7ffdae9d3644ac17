package web

import (
	"bytes"
	"strconv"
	"strings"

	"sitebox/internal/findings"
	"sitebox/internal/overview"
)

const mebibyte = 1 << 20

// exposition writes Prometheus's text format. Its own library would cost every command a millisecond.
type exposition struct {
	bytes.Buffer
	escape *strings.Replacer
	// name is the family that samples go into.
	name string
}

func (e *exposition) gauge(name, help string) {
	e.name = "sitebox_" + name
	e.WriteString("# HELP " + e.name + " " + help + "\n# TYPE " + e.name + " gauge\n")
}

// sample takes labels as names and values in turn.
func (e *exposition) sample(value float64, labels ...string) {
	e.WriteString(e.name)
	for i, before := 0, "{"; i < len(labels); i, before = i+2, "," {
		e.WriteString(before + labels[i] + `="` + e.escape.Replace(strings.ToValidUTF8(labels[i+1], "\uFFFD")) + `"`)
	}
	if len(labels) > 0 {
		e.WriteByte('}')
	}
	e.WriteString(" " + strconv.FormatFloat(value, 'f', -1, 64) + "\n")
}

// known leaves out a measurement that there is not, since zero would be a lie.
func (e *exposition) known(value *float64, scale float64, labels ...string) {
	if value != nil {
		e.sample(*value*scale, labels...)
	}
}

func flag(on bool) float64 {
	if on {
		return 1
	}
	return 0
}

func metrics(c *overview.Cluster) answer {
	e := &exposition{escape: strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)}
	e.cluster(c)
	if c.Scheduler != "" {
		e.queue(c)
	}
	e.nodes(c)
	e.devices(c)
	return answer{"text/plain; version=0.0.4; charset=utf-8", e.Bytes()}
}

func (e *exposition) cluster(c *overview.Cluster) {
	e.gauge("scheduler_up", "Whether this node can reach a scheduler.")
	e.sample(flag(c.Scheduler != ""))
	e.gauge("findings", "Things that are wrong, as sitebox doctor lists them.")
	for _, level := range findings.Levels() {
		count := 0.0
		for _, f := range c.Findings {
			count += flag(f.Level == level)
		}
		e.sample(count, "level", string(level))
	}
}

func (e *exposition) queue(c *overview.Cluster) {
	e.gauge("jobs", "Jobs in the queue, an array by its tasks.")
	e.sample(float64(c.Running), "state", "running")
	e.sample(float64(c.Waiting), "state", "waiting")
	e.gauge("user_jobs", "Jobs that a user has in the queue.")
	for _, u := range c.Users {
		e.sample(float64(u.Running), "user", u.Name, "state", "running")
		e.sample(float64(u.Waiting), "user", u.Name, "state", "waiting")
	}
	e.gauge("user_cpus", "CPUs that a user's jobs hold.")
	for _, u := range c.Users {
		e.sample(float64(u.CPUs), "user", u.Name)
	}
	e.gauge("user_gpus", "GPUs that a user's jobs hold.")
	for _, u := range c.Users {
		e.sample(float64(u.GPUs), "user", u.Name)
	}
	e.gauge("free_gpus", "GPUs that a job could be given, by type.")
	for _, m := range c.Models {
		e.sample(float64(m.Free), "type", m.Type)
	}
}

func (e *exposition) nodes(c *overview.Cluster) {
	each := func(name, help string, sample func(*overview.Node)) {
		e.gauge("node_"+name, help)
		for i := range c.Nodes {
			sample(&c.Nodes[i])
		}
	}
	each("info", "A node's role and release.", func(n *overview.Node) { e.sample(1, "node", n.Name, "role", n.Role, "version", n.Version) })
	each("up", "Whether a node is there.", func(n *overview.Node) { e.sample(flag(n.Alive && n.State != "away"), "node", n.Name) })
	each("state", "A node's state: 1 for the one that it is in.", func(n *overview.Node) {
		for _, state := range overview.NodeStates() {
			e.sample(flag(n.State == state), "node", n.Name, "state", state)
		}
	})
	each("load1", "The machine's load over a minute, jobs or not.", func(n *overview.Node) { e.known(n.Load, 1, "node", n.Name) })
	for _, r := range []struct {
		name, unit, words string
		scale             float64
		of                func(*overview.Node) overview.Amount
	}{
		{"cpus", "", "CPUs", 1, func(n *overview.Node) overview.Amount { return n.CPUs }},
		{"memory", "_bytes", "Memory", mebibyte, func(n *overview.Node) overview.Amount { return n.Memory }},
		{"gpus", "", "GPUs", 1, func(n *overview.Node) overview.Amount { return n.GPUs }},
	} {
		each(r.name+r.unit, r.words+" that a node has for jobs.", func(n *overview.Node) { e.sample(float64(r.of(n).Total)*r.scale, "node", n.Name) })
		if c.Scheduler != "" {
			each(r.name+"_allocated"+r.unit, r.words+" that jobs hold.", func(n *overview.Node) { e.sample(float64(r.of(n).Allocated)*r.scale, "node", n.Name) })
			each(r.name+"_free"+r.unit, r.words+" that a job could be given.", func(n *overview.Node) { e.sample(float64(r.of(n).Free)*r.scale, "node", n.Name) })
		}
		if r.name != "gpus" {
			each(r.name+"_used"+r.unit, r.words+" that jobs really use.", func(n *overview.Node) { e.known(r.of(n).Used, r.scale, "node", n.Name) })
		}
	}
}

func (e *exposition) devices(c *overview.Cluster) {
	each := func(name, help string, scale float64, of func(*overview.Device) *float64) {
		e.gauge("gpu_"+name, help)
		for _, n := range c.Nodes {
			for i := range n.Devices {
				e.known(of(&n.Devices[i]), scale, "node", n.Name, "gpu", strconv.Itoa(i), "type", n.Devices[i].Type)
			}
		}
	}
	each("utilization_ratio", "How busy a GPU is.", 1, func(d *overview.Device) *float64 {
		if d.Load == nil {
			return nil
		}
		return new(*d.Load / 100)
	})
	each("memory_bytes", "A GPU's memory.", mebibyte, func(d *overview.Device) *float64 { return new(float64(d.Memory)) })
	each("memory_used_bytes", "How much of a GPU's memory is in use.", mebibyte, func(d *overview.Device) *float64 { return d.UsedMemory })
	each("temperature_celsius", "A GPU's temperature.", 1, func(d *overview.Device) *float64 { return d.Heat })
	each("power_watts", "What a GPU draws.", 1, func(d *overview.Device) *float64 { return d.Power })
	each("jobs", "Jobs that hold a GPU.", 1, func(d *overview.Device) *float64 { return new(float64(len(d.Jobs))) })
	each("foreign_processes", "Processes that compute on a GPU outside the scheduler.", 1, func(d *overview.Device) *float64 { return new(float64(len(d.Foreign))) })
	each("idle_seconds", "How long jobs have held a GPU without using it, from ten minutes up.", 1, func(d *overview.Device) *float64 { return new(float64(d.Idle)) })
	each("failed", "Whether a GPU has failed.", 1, func(d *overview.Device) *float64 { return new(flag(d.State == overview.Failed)) })
}
