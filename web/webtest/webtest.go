// Package webtest makes up clusters for the status page to show, in states that would take a real one a day to reach.
package webtest

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"testing"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
	"sitebox/internal/settings"
	"sitebox/internal/wire"
	"sitebox/web"
)

// Secret is the key of the link.
const Secret = "0123456789abcdef0123456789abcdef"

// Lab is all that the page would be told.
type Lab struct {
	api.Overview
	Found api.JobsFound
	Day   api.DayUse
}

// New returns a lab with no machines.
func New() *Lab {
	now := api.At(time.Now())
	l := &Lab{Found: api.JobsFound{Now: now}}
	l.Overview = api.Overview{
		ClusterStatus: api.ClusterStatus{Cluster: "vision-lab", Site: &api.SiteInfo{Now: now}},
		Now:           now, Checkups: map[string]*api.Checkup{},
		Board: api.Board{Jobs: map[string]int{}, Tenants: map[string][]api.Tenant{}},
	}
	l.Site.Settings = settings.Default(l.Cluster)
	l.Day = api.DayUse{From: now.Add(-24 * time.Hour), Every: 15 * time.Minute, CPUs: make([]float32, 96), GPUs: make([]float32, 96)}
	return l
}

// GPUs returns some of one type, with that many gigabytes each.
func GPUs(count int, kind string, gigabytes api.MiB) []api.GPU {
	return slices.Repeat([]api.GPU{{Type: kind, Model: "NVIDIA " + kind, Memory: gigabytes << 10}}, count)
}

// Add adds an idle machine. The first three vote, and the first schedules.
func (l *Lab) Add(name string, cores int, gigabytes api.MiB, gpus ...api.GPU) {
	hardware := api.Hardware{Sockets: 1, CoresPerSocket: cores, ThreadsPerCore: 1, Memory: gigabytes << 10, GPUs: gpus}
	if len(l.Members) == 0 {
		l.Node, l.Site.Scheduler = name, name
	}
	address := fmt.Sprintf("192.0.2.%d:7817", len(l.Members)+1)
	l.Members = append(l.Members, api.Member{Name: name, Address: address, Alive: true, Voter: len(l.Members) < 3, Version: "1.0.0"})
	l.Site.Nodes = append(l.Site.Nodes, api.NodeStatus{Node: api.Node{Name: name, Hardware: hardware}, Responding: true})
	c := &api.Checkup{PMIx: true, Root: true, Uptime: time.Hour}
	c.Readings.Hardware = hardware
	for i := range gpus {
		c.Readings.GPUs = append(c.Readings.GPUs, api.GPUReading{Heat: 31 + i%3, Power: 50})
	}
	l.Checkups[name] = c
}

// Status returns what the scheduler says of a node, for changing.
func (l *Lab) Status(node string) *api.NodeStatus {
	return &l.Site.Nodes[slices.IndexFunc(l.Site.Nodes, func(n api.NodeStatus) bool { return n.Name == node })]
}

// Lose makes a machine go away.
func (l *Lab) Lose(node string) {
	l.Members[slices.IndexFunc(l.Members, func(m api.Member) bool { return m.Name == node })].Alive = false
	l.Status(node).Responding = false
	delete(l.Checkups, node)
}

// Work describes a job.
type Work struct {
	ID               api.JobID
	User, Name, Node string
	CPUs             int
	Gigabytes        api.MiB
	GPUs             ranges.Set
	// Share is of one GPU, in gigabytes.
	Share api.MiB
	// Busy is the part of its resources that it uses, and Age how long ago it started.
	Busy       float32
	Age, Limit time.Duration
}

func (l *Lab) job(w Work, state api.State) api.Job {
	job := api.Job{
		ID: w.ID, User: api.User{Name: w.User}, State: state, TimeLimit: w.Limit, Partition: "main", Submitted: l.Now.Add(-w.Age - time.Minute),
		Spec: &api.Spec{Name: w.Name, Account: "root"}, SubmitLine: "sbatch --wrap 'secret script'",
		Forecast: api.Forecast{CPUs: w.CPUs, Memory: w.Gigabytes << 10, GPUs: w.GPUs.Len()},
	}
	if state == api.Pending {
		return job
	}
	node := l.Status(w.Node)
	first := node.UsedCPUs.Len()
	share := api.Share{Node: w.Node, CPUs: ranges.Set{{First: first, Last: first + w.CPUs - 1}}, Memory: w.Gigabytes << 10, GPUs: w.GPUs, GPUMemory: w.Share << 10}
	if len(w.GPUs) > 0 {
		share.GPUType = node.Hardware.GPUs[w.GPUs.Min()].Type
	}
	job.Started, job.Shares, job.Trace = l.Now.Add(-w.Age), []api.Share{share}, traceOf(w)
	return job
}

// Run starts a job.
func (l *Lab) Run(w Work) {
	job, node, readings := l.job(w, api.Running), l.Status(w.Node), &l.Checkups[w.Node].Readings
	share := job.Shares[0]
	node.UsedCPUs, node.UsedGPUs, node.UsedMemory = node.UsedCPUs.Union(share.CPUs), node.UsedGPUs.Union(share.GPUs), node.UsedMemory+share.Memory
	readings.Jobs = append(readings.Jobs, api.JobReading{Attempt: job.Attempt(), Sample: job.Trace.Samples[len(job.Trace.Samples)-1]})
	for i := range w.GPUs.All() {
		gpu, memory := &readings.GPUs[i], node.Hardware.GPUs[i].Memory
		if w.Share > 0 {
			memory = share.GPUMemory
		}
		gpu.Load = min(100, max(0, gpu.Load+int(100*w.Busy)-i%3))
		gpu.Heat, gpu.Memory = 33+gpu.Load*4/10+i%4, gpu.Memory+memory*api.MiB(40+50*w.Busy)/100
		gpu.Processes = append(gpu.Processes, api.GPUProcess{User: w.User, Job: w.ID})
	}
	l.Board.Jobs[w.Node]++
	l.Board.Tenants[w.Node] = append(l.Board.Tenants[w.Node], api.Tenant{ID: w.ID, Ref: job.Ref(), User: w.User, Name: w.Name, Share: share})
	user := l.user(w.User)
	user.Running, user.CPUs, user.GPUs = user.Running+1, user.CPUs+w.CPUs, user.GPUs+w.GPUs.Len()
	l.Site.Running++
	list(&l.Found.Running, api.FoundJob{Job: job})
}

// Wait queues a job that is expected to start after so long, if that is known. It returns the job, to be changed.
func (l *Lab) Wait(w Work, why string, after time.Duration) *api.FoundJob {
	job := l.job(w, api.Pending)
	if after > 0 {
		job.Forecast.Start = l.Now.Add(after)
	}
	l.user(w.User).Waiting++
	l.Site.Waiting++
	list(&l.Found.Waiting, api.FoundJob{Job: job, Why: why})
	return &l.Found.Waiting.Jobs[len(l.Found.Waiting.Jobs)-1]
}

// End records a job that ended so long ago.
func (l *Lab) End(w Work, state api.State, ago time.Duration) {
	job := l.job(w, state)
	job.Ended = l.Now.Add(-ago)
	wall := w.Age - ago
	usage := api.Usage{UserCPU: time.Duration(float32(wall) * w.Busy * float32(w.CPUs))}
	for i := range w.GPUs.All() {
		usage.GPUs = append(usage.GPUs, api.GPUUse{Node: w.Node, Index: i, Watched: wall, Busy: time.Duration(float32(wall) * w.Busy * 0.95)})
	}
	job.Steps = []api.Step{{Usage: usage}}
	list(&l.Found.Ended, api.FoundJob{Job: job})
}

func list(page *api.JobPage, job api.FoundJob) {
	page.Jobs = append(page.Jobs, job)
	page.Total++
}

func (l *Lab) user(name string) *api.UserLoad {
	i := slices.IndexFunc(l.Board.Users, func(u api.UserLoad) bool { return u.Name == name })
	if i < 0 {
		i, l.Board.Users = len(l.Board.Users), append(l.Board.Users, api.UserLoad{Name: name})
	}
	return &l.Board.Users[i]
}

// Call answers as the scheduler would. A search is paged, and not filtered.
func (l *Lab) Call(ctx context.Context, req wire.Request) (wire.Raw, error) {
	var mux wire.Mux
	api.ReadDay.Handle(&mux, func(context.Context, wire.Request, wire.None) (api.DayUse, error) { return l.Day, nil })
	api.SearchJobs.Handle(&mux, func(_ context.Context, _ wire.Request, q api.JobSearch) (api.JobsFound, error) {
		found := l.Found
		for _, page := range []*api.JobPage{&found.Waiting, &found.Running, &found.Ended} {
			n := len(page.Jobs)
			page.Jobs, page.More = page.Jobs[min(n, q.Skip):min(n, q.Skip+q.Limit)], n > q.Skip+q.Limit
		}
		return found, nil
	})
	api.ReadJob.Handle(&mux, func(_ context.Context, _ wire.Request, id api.JobID) (api.FoundJob, error) {
		for _, found := range slices.Concat(l.Found.Waiting.Jobs, l.Found.Running.Jobs, l.Found.Ended.Jobs) {
			if found.Job.ID == id {
				return found, nil
			}
		}
		return api.FoundJob{}, api.UnknownJob()
	})
	response, err := mux.Answer(ctx, req)
	return response.Body, err
}

// Source is the lab as the page reaches it.
func (l *Lab) Source() web.Source {
	return web.Source{Overview: func(context.Context) *api.Overview { return &l.Overview }, Scheduler: l, Node: func(string) wire.Caller { return l }}
}

// Loopback is where Serve listens.
func Loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// Config has the page on loopback, with the settings given.
func Config(with settings.Web) web.Config {
	return web.Config{Web: with, Address: Loopback(), Secret: Secret, OwnNames: []string{"ash"}}
}

// Serve serves the page of a source until the test ends, and returns its address. Its port is the usual one, or any if that is taken.
func Serve(t testing.TB, source web.Source, with settings.Web) (server *web.Server, address string) {
	server = web.New(source, slog.New(slog.DiscardHandler))
	t.Cleanup(server.Close)
	server.Configure(Config(with))
	return server, server.State(Loopback()).Address
}
