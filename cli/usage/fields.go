package usage

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"sitebox/cli/table"
	"sitebox/cli/view"
	"sitebox/internal/api"
	"sitebox/internal/binding"
	"sitebox/internal/units"
)

// Row is a step or, if Step is nil, its job.
type Row = view.Step

// measure is how one api.Measure is shown.
type measure struct {
	api.Measure
	write func(int64) string
}

// A figure is one way to sum a measure up over a step's tasks. It returns "" for what is not known.
type figure func(Row, measure) string

func extreme(most bool, show func(api.Extreme, measure) string) figure {
	return func(r Row, m measure) string {
		e, other, known := r.Extremes(m.Measure)
		if most {
			e = other
		}
		if !known {
			return ""
		}
		return show(e, m)
	}
}

// figures has each by the name that Slurm's columns give it.
func figures() map[string]figure {
	amount := func(e api.Extreme, m measure) string { return m.write(e.Amount) }
	node := func(e api.Extreme, _ measure) string { return e.Node }
	rank := func(e api.Extreme, _ measure) string { return strconv.Itoa(e.Rank) }
	total := func(divisor func(Row) int) figure {
		return func(r Row, m measure) string {
			if r.Usage.Tasks == 0 { // one task's total is on record as its extreme
				return extreme(true, amount)(r, m)
			}
			return m.write(r.Usage.Total[m.Measure] / int64(divisor(r)))
		}
	}
	return map[string]figure{
		"Max": extreme(true, amount), "MaxNode": extreme(true, node), "MaxTask": extreme(true, rank),
		"Min": extreme(false, amount), "MinNode": extreme(false, node), "MinTask": extreme(false, rank),
		"Ave": total(func(r Row) int { return r.Usage.Tasks }), "Tot": total(func(Row) int { return 1 }),
	}
}

func cpuTime(milliseconds int64) string {
	return units.FormatClock(time.Duration(milliseconds) * time.Millisecond)
}

func ofStep(name string, width int, help string, text func(Row) string) table.Field[Row] {
	return table.New(name, "", help, func(r Row) string {
		if r.Step == nil {
			return ""
		}
		return text(r)
	}).Wide(width)
}

// Fields returns the columns.
func (s *Sizes) Fields() table.Fields[Row] {
	return slices.Concat(s.taskFields(), s.resourceFields(), s.energyFields(), frequencyFields())
}

func (s *Sizes) taskFields() (fields table.Fields[Row]) {
	all := figures()
	// Widths are those of the extreme, its node, its task, and the average.
	add := func(end, name, what string, m measure, widths ...int) {
		whose := map[string]string{"Max": "highest", "Min": "lowest"}[end]
		for i, f := range [][3]string{
			{end + name, end, "the " + whose + " " + what + " of a step's tasks"},
			{end + name + "Node", end + "Node", "the node of that task"},
			{end + name + "Task", end + "Task", "the rank of that task"},
			{"Ave" + name, "Ave", "their average " + what},
		} {
			fields = append(fields, ofStep(f[0], widths[i], f[2], func(r Row) string {
				if text := all[f[1]](r, m); text != "" || f[0] != "MaxRSS" || r.Usage.MaxRSS == 0 {
					return text
				}
				return m.write(r.Usage.MaxRSS) // it is known even of tasks that were not measured one by one
			}))
		}
	}
	add("Min", "CPU", "CPU time", measure{api.CPUTime, cpuTime}, 10, 10, 10, 10)
	add("Max", "RSS", "peak of resident memory", measure{api.Resident, s.measured}, 10, 10, 10, 10)
	add("Max", "VMSize", "peak of virtual size", measure{api.Virtual, s.measured}, 10, 14, 14, 10)
	add("Max", "Pages", "count of major page faults", measure{api.MajorFaults, plain}, 8, 12, 14, 10)
	add("Max", "DiskRead", "count of bytes read", measure{api.BytesRead, s.moved}, 12, 15, 15, 14)
	add("Max", "DiskWrite", "count of bytes written", measure{api.BytesWritten, s.moved}, 12, 16, 16, 14)
	return fields
}

// resourceFields has the same figures in lists, with those of the GPUs.
func (s *Sizes) resourceFields() (fields table.Fields[Row]) {
	all := figures()
	for _, kind := range []string{"Ave", "Max", "MaxNode", "MaxTask", "Min", "MinNode", "MinTask", "Tot"} {
		width := 14 + len(kind) - len("Max")
		list := func(r Row, measures map[string]measure, more ...string) string {
			for name, m := range measures {
				if text := all[kind](r, m); text != "" {
					more = append(more, name+"="+text)
				}
			}
			slices.Sort(more)
			return strings.Join(more, ",")
		}
		fields = append(fields,
			ofStep("TRESUsageIn"+kind, width, "the "+kind+" of each thing that a step's tasks used", func(r Row) string {
				return list(r, map[string]measure{
					"cpu": {api.CPUTime, cpuTime}, "fs/disk": {api.BytesRead, plain}, "mem": {api.Resident, s.measured},
					"pages": {api.MajorFaults, plain}, "vmem": {api.Virtual, s.measured},
				}, s.deviceFigures(r, kind)...)
			}),
			ofStep("TRESUsageOut"+kind, width+1, "the "+kind+" of what they wrote", func(r Row) string {
				return list(r, map[string]measure{"fs/disk": {api.BytesWritten, plain}})
			}))
	}
	return fields
}

// deviceFigures sums up a step's energy, and its GPUs. Those go by GPU, where the rest go by task.
func (s *Sizes) deviceFigures(r Row, kind string) []string {
	sumUp := map[string]func([]int64) int64{
		"Max": slices.Max[[]int64], "Min": slices.Min[[]int64], "Tot": sum, "Ave": func(all []int64) int64 { return sum(all) / int64(len(all)) },
	}[kind]
	if sumUp == nil || r.Usage.Tasks == 0 {
		return nil
	}
	figures := []string{fmt.Sprintf("energy=%.0f", r.Usage.Joules)}
	var loads, memories []int64
	for _, gpu := range r.Usage.GPUs {
		if memories = append(memories, gpu.Memory<<20); gpu.Watched > 0 {
			loads = append(loads, int64(100*gpu.Busy.Seconds()/gpu.Watched.Seconds()+0.5))
		}
	}
	if len(memories) > 0 {
		figures = append(figures, "gres/gpumem="+s.measured(sumUp(memories)))
	}
	if len(loads) > 0 {
		figures = append(figures, "gres/gpuutil="+plain(sumUp(loads)))
	}
	return figures
}

func sum(numbers []int64) (total int64) {
	for _, n := range numbers {
		total += n
	}
	return total
}

func (s *Sizes) energyFields() table.Fields[Row] {
	field := func(name string, width int, help string, sizes *Sizes) table.Field[Row] {
		return table.New(name, "", help, func(r Row) (text string) {
			steps := []Row{r}
			if r.Step == nil {
				steps = r.Job.AllSteps()
			}
			var joules float64
			for _, step := range steps {
				if joules += step.Usage.Joules; step.Usage.Tasks > 0 {
					text = sizes.energy(joules)
				}
			}
			return text
		}).Wide(width)
	}
	return table.Fields[Row]{
		field("ConsumedEnergy", 14, "the joules that its share of the processors, and its GPUs, took; 0 where they are not measured", s),
		field("ConsumedEnergyRaw", 17, "ConsumedEnergy, as a plain number", &Sizes{raw: true}),
	}
}

func frequencyFields() table.Fields[Row] {
	field := func(name string, width int, help string, part func(binding.Frequency) string) table.Field[Row] {
		return table.New(name, "", help, func(r Row) string {
			asked, _ := binding.ParseFrequency(r.Job.Spec.CPUFreq) // it was checked at submission
			return cmp.Or(part(asked), "Unknown")
		}).Wide(width)
	}
	most := func(f binding.Frequency) string { return f.Most }
	return table.Fields[Row]{
		field("ReqCPUFreq", 10, "the same as ReqCPUFreqMax", most),
		field("ReqCPUFreqMax", 13, "the highest rate in the job's --cpu-freq", most),
		field("ReqCPUFreqMin", 13, "the lowest", func(f binding.Frequency) string { return f.Least }),
		field("ReqCPUFreqGov", 13, "its governor", func(f binding.Frequency) string { return f.Governor }),
		table.Fixed[Row]("AveCPUFreq", "", "").Wide(10),
	}
}
