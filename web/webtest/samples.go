package webtest

import (
	"fmt"
	"math"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

const hour = time.Hour

// Empty is five machines that have never had a job.
func Empty() *Lab {
	l := New()
	instances := GPUs(2, "a100-3g.40gb", 40)
	instances[0].MIG, instances[1].MIG = true, true
	l.Add("ash", 64, 512, GPUs(4, "h100", 80)...)
	l.Add("birch", 48, 384, slices.Concat(GPUs(3, "a100", 80), instances)...)
	l.Add("cedar", 96, 768)
	l.Add("elm", 16, 128, GPUs(2, "rtx4090", 24)...)
	l.Add("fir", 32, 256)
	l.Board.Rooms = []api.Room{
		{Node: "ash", Partition: "main", CPUs: 64, Memory: 512 << 10, GPUs: 4, GPUType: "h100"},
		{Node: "birch", Partition: "main", CPUs: 48, Memory: 384 << 10, GPUs: 3, GPUType: "a100"},
		{Node: "cedar", Partition: "main", CPUs: 96, Memory: 768 << 10},
	}
	return l
}

// Busy is the same machines on a working day, with a shared GPU, an idle one, and one that is used outside the scheduler.
func Busy() *Lab {
	l := Empty()
	for _, w := range []Work{
		{4127, "user4", "notebook", "elm", 2, 16, ranges.Of(0), 8, 0.12, 18 * time.Minute, 4 * hour},
		{4125, "user3", "eval-small", "elm", 4, 24, ranges.Of(0), 12, 0.55, 41 * time.Minute, 2 * hour},
		{4119, "user3", "probe-layers", "birch", 6, 48, ranges.Of(3), 0, 0.71, 95 * time.Minute, 6 * hour},
		{4112, "user5", "align-reads", "cedar", 64, 400, nil, 0, 0.93, 3 * hour, 12 * hour},
		{4108, "user2", "debug-loader", "birch", 8, 64, ranges.Of(0), 0, 0, 5 * hour, 8 * hour},
		{4071, "user1", "pretrain-vit", "ash", 48, 400, ranges.Of(0, 1, 2, 3), 0, 0.98, 21 * hour, 24 * hour},
	} {
		l.Run(w)
	}
	l.Checkups["birch"].Readings.GPUs[0].Idle = 47 * time.Minute
	l.Checkups["elm"].Readings.GPUs[1] = api.GPUReading{Load: 64, Heat: 66, Memory: 9 << 10, Processes: []api.GPUProcess{{User: "user6", Program: "blender"}}}
	l.Status("elm").Condition.GPUs = []api.GPUCondition{{Index: 1, Holder: "user6"}}
	l.Wait(Work{ID: 4121, User: "user2", Name: "finetune-70b", CPUs: 32, Gigabytes: 256, GPUs: ranges.Of(0, 1, 2, 3)},
		"It is next in line, and what it needs is not free.", 3*hour)
	l.Wait(Work{ID: 4128, User: "user5", Name: "call-variants", CPUs: 16, Gigabytes: 64}, "It waits for job 4112 to succeed.", 310*time.Minute).Rough = true
	l.End(Work{4124, "user3", "eval-small", "elm", 4, 24, ranges.Of(0), 0, 0.81, 70 * time.Minute, 2 * hour}, api.Completed, 42*time.Minute)
	l.End(Work{4116, "user4", "tokenise", "fir", 32, 128, nil, 0, 0.09, 4 * hour, 8 * hour}, api.Completed, 80*time.Minute)
	l.End(Work{4110, "user5", "assemble", "cedar", 32, 200, nil, 0, 1, 6 * hour, 12 * hour}, api.OutOfMemory, 3*hour)
	l.End(Work{4093, "user2", "sweep-lr", "birch", 16, 128, ranges.Of(1, 2), 0, 0.88, 13 * hour, 8 * hour}, api.Timeout, 5*hour)
	l.Board.Rooms = []api.Room{{Node: "birch", Partition: "main", CPUs: 34, Memory: 272 << 10, GPUs: 2, GPUType: "a100"}, {Node: "cedar", Partition: "main", CPUs: 32, Memory: 368 << 10}}
	l.Board.Rooms = append(l.Board.Rooms, api.Room{Node: "birch", Partition: "main", CPUs: 34, Memory: 272 << 10, GPUs: 1, GPUType: "a100-3g.40gb"})
	for i := range l.Day.CPUs {
		wave := math.Sin(float64(i/4*4)/11) + math.Sin(float64(i/3*3)/4)/2
		l.Day.CPUs[i], l.Day.GPUs[i] = float32(135+55*wave), float32(math.Round(7+2.4*wave))
	}
	for i, hours := range [][2]float64{{1008, 84}, {412, 51}, {96, 17}, {130, 4}, {1590, 0}} {
		l.Day.Users = append(l.Day.Users, api.UserUse{
			Name: fmt.Sprint("user", i+1), CPUHours: hours[0], GPUHours: hours[1], Ended: 3 * i, EndedHours: float64(100 * i), BusyHours: float64(i * (95 - i*i*7%60)),
		})
	}
	return l
}

// Broken is the busy lab with a voter gone, a GPU failed, a clock wrong and a machine drained.
func Broken() *Lab {
	l := Busy()
	l.Lose("cedar")
	l.Checkups["elm"].Skew = 41 * time.Second
	failed := []api.GPUCondition{{Index: 2, Fault: "it has fallen off the bus, or no longer answers: restart the machine"}}
	l.Status("birch").Condition.GPUs, l.Checkups["birch"].Readings.Condition.GPUs = failed, failed
	l.Checkups["birch"].Readings.GPUs[2] = api.Unmeasured()
	l.Status("fir").Drain, l.Status("fir").Reason = true, "new power supply on Tuesday"
	l.Board.Rooms = []api.Room{{Node: "birch", Partition: "main", CPUs: 34, Memory: 272 << 10, GPUs: 1, GPUType: "a100", For: 3 * hour}}
	return l
}

// Leaderless is the busy lab without a majority.
func Leaderless() *Lab {
	l := Busy()
	l.Lose("birch")
	l.Lose("cedar")
	l.Site, l.Board = nil, api.Board{}
	l.Trouble = "a scheduler needs most of the voters (ash, birch, cedar), and birch, cedar cannot be reached: switch on 1 of them, or run `sitebox start` there"
	return l
}

// Large is 200 machines with eight GPUs each, most of them at work.
func Large() *Lab {
	l := New()
	for i := range 200 {
		name := fmt.Sprintf("g%03d", i+1)
		l.Add(name, 64, 512, GPUs(8, "h100", 80)...)
		if gpus := min(8, i*7%12); gpus > 0 {
			l.Run(Work{api.JobID(1000 + i), fmt.Sprint("user", i%9), "train", name, 8 * gpus, api.MiB(60 * gpus), ranges.Set{{Last: gpus - 1}}, 0, float32(i*3%10+1) / 10, hour, 24 * hour})
		}
	}
	l.Lose("g077")
	l.Board.Rooms = []api.Room{{Node: "g001", Partition: "main", CPUs: 64, Memory: 512 << 10, GPUs: 8, GPUType: "h100"}}
	return l
}

// traceOf has a job load its data, and then work, with a pause now and then.
func traceOf(w Work) api.Trace {
	trace := api.Trace{Every: w.Age / api.MaxSamples}
	for i := range api.MaxSamples {
		loaded, busy := min(1, float32(i+1)/6), w.Busy
		if i < 3 || i%13 == 12 {
			busy /= 3
		}
		trace.Samples = append(trace.Samples, api.Sample{
			CPUs: 0.9 * busy * float32(w.CPUs), Memory: api.MiB(loaded * (0.15 + 0.7*w.Busy) * float32(w.Gigabytes<<10)),
			GPUs: busy * float32(w.GPUs.Len()), GPUMemory: api.MiB(loaded * 20000 * float32(w.GPUs.Len())),
		})
	}
	return trace
}
