package web

import (
	"bytes"
	"cmp"
	"html/template"
	"net/http"
	"slices"
	"sync"
	"time"

	"sitebox/internal/findings"
	"sitebox/internal/overview"
)

const (
	// maxRows is how many rows of nodes and GPUs the front page has before it shows each node as a tile.
	maxRows = 80
	// dayLag is how long the front page waits for the last day, once it has the rest. A new scheduler must first read all of the day's jobs.
	dayLag = time.Second
)

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(helpers()).ParseFS(files, "templates/*.html"))
})

func render(name string, view any) (answer, error) {
	var page bytes.Buffer
	err := templates().ExecuteTemplate(&page, name, view)
	return answer{"text/html; charset=utf-8", page.Bytes()}, err
}

// frame is what every page of a cluster has.
type frame struct {
	*overview.Cluster
	Title string
	// Home leads to the front page, and is empty on it.
	Home string
}

// Alarms are the findings for the banner.
func (f frame) Alarms() []findings.Finding { return findings.Alarming(f.Findings) }

// homeView has no Queue or Day if the scheduler does not answer in time.
type homeView struct {
	frame
	Filter filter
	Queue  *overview.Queue
	Day    *overview.Day
}

func (h *handler) home(r *http.Request) (answer, error) {
	f, err := parseFilter(r.URL.Query())
	if err != nil {
		return answer{}, err
	}
	m, limit := h.moment(), fullPage
	if f.Phase == "" {
		f.Page, limit = 1, shortPage
	}
	view := homeView{frame: frame{Cluster: m.cluster, Title: m.cluster.Name}, Filter: f}
	day := make(chan *overview.Day, 1)
	go func() {
		sums, _ := h.day(m)
		day <- sums
	}()
	view.Queue, _ = h.queue(m, f.search(limit))
	select {
	case view.Day = <-day:
	case <-time.After(dayLag):
	}
	return render("home", view)
}

// Shown returns the node that the filter names, or else all.
func (v homeView) Shown() []overview.Node {
	if i := slices.IndexFunc(v.Nodes, func(n overview.Node) bool { return n.Name == v.Filter.Node }); i >= 0 {
		return v.Nodes[i : i+1]
	}
	return v.Nodes
}

// Many reports whether the nodes' rows would not fit a screen or two.
func (v homeView) Many() bool {
	shown := v.Shown()
	rows := len(shown)
	for _, n := range shown {
		rows += len(n.Devices)
	}
	return len(shown) > 1 && rows > maxRows
}

// person is a row of the table of use by user.
type person struct {
	overview.Use
	Now overview.User
	// GPUPart and CPUPart are of the heaviest user's.
	GPUPart, CPUPart float64
}

// People lists those who have used the cluster in the last day, and then those who only wait.
func (v homeView) People() (people []person) {
	at := map[string]int{}
	var mostGPU, mostCPU float64
	for _, use := range v.Day.Users {
		mostGPU, mostCPU = max(mostGPU, use.GPUHours), max(mostCPU, use.CPUHours)
	}
	for i, use := range v.Day.Users {
		at[use.Name] = i
		people = append(people, person{Use: use, GPUPart: use.GPUHours / cmp.Or(mostGPU, 1), CPUPart: use.CPUHours / cmp.Or(mostCPU, 1)})
	}
	for _, user := range v.Users {
		if i, ok := at[user.Name]; ok {
			people[i].Now = user
		} else {
			people = append(people, person{Use: overview.Use{Name: user.Name}, Now: user})
		}
	}
	return people
}

// Charts draws the last day.
func (v homeView) Charts() []chart {
	ticks := []string{"24h ago", "18h", "12h", "6h", "now"}
	var gpus int64
	for _, m := range v.Models {
		gpus += m.Total
	}
	charts := []chart{newChart("CPUs allocated", v.Day.CPUs, float64(v.CPUs.Total), overview.Number, ticks)}
	if gpus > 0 {
		charts = slices.Insert(charts, 0, newChart("GPUs allocated", v.Day.GPUs, float64(gpus), overview.Number, ticks))
	}
	return charts
}

type jobView struct {
	frame
	Job *overview.Job
}

func (h *handler) jobPage(r *http.Request) (answer, error) {
	job, err := h.oneJob(r)
	if err != nil {
		return answer{}, err
	}
	c := h.moment().cluster
	return render("job", jobView{frame{c, job.Ref + " " + job.Name + " · " + c.Name, "/"}, job})
}

// Charts draws the job's use against what it holds.
func (v jobView) Charts() []chart {
	job, trace := v.Job, v.Job.Trace
	if len(trace.CPUs) == 0 {
		return nil
	}
	whole := int64(trace.Every * float64(len(trace.CPUs)))
	ticks := []string{"start", overview.Span(whole / 2), overview.Span(whole)}
	charts := []chart{
		newChart("CPUs busy", trace.CPUs, float64(job.CPUs), overview.Number, ticks),
		newChart("Memory", trace.Memory, float64(job.Memory), overview.Memory, ticks),
	}
	if job.GPUs > 0 && slices.Max(trace.GPUs)+slices.Max(trace.GPUMemory) > 0 {
		charts = append(charts,
			newChart("GPUs busy", trace.GPUs, float64(job.GPUs), overview.Number, ticks),
			newChart("GPU memory", trace.GPUMemory, float64(job.Share), overview.Memory, ticks))
	}
	return charts
}
