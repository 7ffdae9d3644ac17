package inspect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/sitedir"
)

// noticeLimit is how long the agent may take to see a job's process on its GPU.
const noticeLimit = 30 * time.Second

// trial is a job that holds one GPU until its input is closed.
type trial struct {
	srun  *exec.Cmd
	input io.Closer
	testimony
}

// tryJobs runs a job on each free GPU. No option picks a GPU by its number, so each job stays until all have begun.
func (v *verdicts) tryJobs(r api.Readings) error {
	var files []string
	for _, g := range r.Hardware.GPUs {
		files = append(files, g.Devices...)
	}
	tried := map[int]bool{}
	for i, g := range r.Hardware.GPUs {
		if g.Vendor == api.AMD || withheld(r, i) != "" || len(r.GPUs[i].Jobs) > 0 {
			continue
		}
		t, err := startTrial(r.Node, g.Type, files)
		if err != nil && len(tried) == 0 {
			return err
		} else if err != nil {
			skip("%v", err)
			break
		}
		defer t.end()
		tried[v.examine(r, t.testimony)] = true
	}
	for i := range r.Hardware.GPUs {
		if !tried[i] {
			skip("no job ran on GPU %d: %s", i, stateOf(r, i))
		}
	}
	if len(tried) == 0 {
		return errors.New("no GPU is free for a job: try again when one is")
	}
	return nil
}

func startTrial(node, kind string, files []string) (*trial, error) {
	binary := sitedir.Find().Binary()
	t := &trial{srun: exec.Command(binary, "srun", "--quiet", "--job-name=gpu-check", "--nodelist="+node, "--gres=gpu:"+kind+":1",
		"--time=10", "--immediate=20", "--chdir=/", binary, "gpus", witnessAction)}
	var complaint bytes.Buffer
	t.srun.Env, t.srun.Stderr = append(os.Environ(), filesVariable+"="+strings.Join(files, " ")), &complaint
	input, inputErr := t.srun.StdinPipe()
	output, outputErr := t.srun.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, t.srun.Start()); err != nil {
		return nil, err
	}
	t.input = input
	if err := json.NewDecoder(output).Decode(&t.testimony); err != nil {
		t.end()
		return nil, fmt.Errorf("a job for one %s did not run: %s", kind, bytes.TrimSpace(complaint.Bytes()))
	}
	return t, nil
}

func (t *trial) end() {
	t.input.Close()
	_ = t.srun.Wait() // it has said all that matters
	// Whoever looks next, as another check would, should find the GPU free.
	for deadline := time.Now().Add(noticeLimit); t.Job != 0 && time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		r, _ := ask(api.ReadGPUs)
		if !slices.ContainsFunc(r.GPUs, func(g api.GPUReading) bool { return slices.Contains(g.Jobs, t.Job) }) {
			return
		}
	}
}

// examine holds what a job saw against what is recorded for it, and returns the index of its GPU.
func (v *verdicts) examine(r api.Readings, t testimony) int {
	index, watched := awaitProcess(t)
	if index < 0 || index >= len(r.Hardware.GPUs) {
		v.judge(false, "job %d holds no GPU", t.Job)
		return -1
	}
	g := r.Hardware.GPUs[index]
	job := fmt.Sprintf("job %d has GPU %d", t.Job, index)
	if t.Trouble != "" {
		v.judge(false, "%s, and %s", job, t.Trouble)
		return index
	}
	_, id, _ := strings.Cut(g.UUID, "-")
	v.judge(slices.Equal(t.CUDA, []string{id}), "%s, %s, and CUDA shows it %s", job, g.UUID, strings.Join(t.CUDA, " and "))
	v.judge(watched, "%s, where the agent should see its process %d", job, t.PID)
	switch others := slices.DeleteFunc(slices.Clone(t.Open), func(file string) bool { return slices.Contains(g.Devices, file) }); {
	case len(t.Open) == 0:
		skip("%s, and there are no device files to try", job)
	case len(others) == 0:
		v.judge(true, "%s, and can open no other", job)
	case t.Rootless:
		skip("%s, and can open the others: only an agent that is root can prevent that", job)
	default:
		v.judge(false, "%s, and can open %s too", job, strings.Join(others, " "))
	}
	return index
}

// awaitProcess returns the GPU that a job holds, and whether the agent sees the job's process there.
func awaitProcess(t testimony) (index int, seen bool) {
	index = -1
	for deadline := time.Now().Add(noticeLimit); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		r, _ := ask(api.ReadGPUs) // if the agent does not answer, it has seen nothing
		index = slices.IndexFunc(r.GPUs, func(g api.GPUReading) bool { return slices.Contains(g.Jobs, t.Job) })
		on := slices.IndexFunc(r.GPUs, func(g api.GPUReading) bool {
			return slices.ContainsFunc(g.Processes, func(p api.GPUProcess) bool { return p.PID == t.PID && p.Job == t.Job })
		})
		if index >= 0 && (on >= 0 || t.Trouble != "") {
			return index, on == index
		}
	}
	return index, false
}
