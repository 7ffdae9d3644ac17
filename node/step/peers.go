package step

import (
	"context"
	"errors"
	"sync"

	"sitebox/internal/api"
)

// peers lets the servers that wire MPI ranks up reach the step's other hosts, by way of srun.
type peers struct {
	host *host

	mu      sync.Mutex
	rounds  map[string]int
	waiting map[round]chan [][]byte
}

type round struct {
	name   string
	number int
}

// Gather gives data to the hosts of the parts in among, or of all if that is nil, and returns
// the data of each in that order. Each of them must make the same calls under one name, in the same order.
func (p *peers) Gather(ctx context.Context, name string, among []int, data []byte) ([][]byte, error) {
	if among == nil {
		for part := range p.host.Layout.Parts {
			among = append(among, part)
		}
	}
	if len(among) == 1 {
		return [][]byte{data}, nil
	}
	outcome := make(chan [][]byte, 1)
	p.mu.Lock()
	if p.rounds == nil {
		p.rounds, p.waiting = map[string]int{}, map[round]chan [][]byte{}
	}
	p.rounds[name]++
	p.waiting[round{name, p.rounds[name]}] = outcome
	p.host.link.Send(api.FromHost{Gather: &api.Gather{Name: name, Round: p.rounds[name], Among: among, Data: data}})
	p.mu.Unlock()
	select {
	case all := <-outcome:
		if len(all) != len(among) {
			return nil, errors.New("the tasks on another node have ended")
		}
		return all, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *peers) deliver(g api.Gathered) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if outcome := p.waiting[round{g.Name, g.Round}]; outcome != nil {
		outcome <- g.Data
		delete(p.waiting, round{g.Name, g.Round})
	}
}

// Abort ends the whole step. Srun shows the message, and exits with the status.
func (p *peers) Abort(status int, message string) {
	p.Say(message)
	p.host.link.Send(api.FromHost{Abort: &status})
}

// Say puts a line on srun's standard error.
func (p *peers) Say(message string) {
	if message != "" {
		p.host.complain("%s", message)
	}
}

// Print puts text there as it is.
func (p *peers) Print(text string) { p.host.link.Send(api.FromHost{Stderr: []byte(text)}) }
