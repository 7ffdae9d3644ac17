package node

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

var errOff = errors.New("it cannot be reached")

// answer is one node's.
type answer[Out any] struct {
	node string
	out  Out
	err  error
}

// canvass makes one call of some nodes at once, and returns their answers in order. One that is off, or has not answered within the limit, has errOff.
func canvass[In, Out any](ctx context.Context, a *agent, nodes []string, limit time.Duration, method wire.Method[In, Out], in In) (answers []answer[Out]) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	heard, _ := wire.Canvass(ctx, nodes, func(ctx context.Context, node string) (answer[Out], error) {
		if m, _ := a.mesh.Member(node); m.Alive {
			if out, err := method.Call(ctx, a.peers.Client(node), in); err == nil || wire.Answered(err) {
				return answer[Out]{node, out, err}, nil
			}
		}
		return answer[Out]{node: node, err: errOff}, nil
	})
	for _, node := range nodes {
		answers = append(answers, heard[node])
	}
	return answers
}

func (a *agent) memberNames() (names []string) {
	for _, m := range a.members() {
		names = append(names, m.Name)
	}
	return names
}

// onBehalf makes one request of the scheduler, in a user's name and with a key.
type onBehalf struct {
	user      api.User
	scheduler wire.Caller
}

func (o onBehalf) Call(ctx context.Context, req wire.Request) (wire.Raw, error) {
	req.User, req.Key = o.user, rand.Text()
	return o.scheduler.Call(ctx, req)
}

// asItself calls the scheduler as the agent's owner.
func (a *agent) asItself(scheduler wire.Caller) wire.Caller {
	return onBehalf{api.User{Name: ownerName(), Node: a.name, Admin: true}, scheduler}
}

// rest returns after a time, or once wake fires or ctx ends.
func rest(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-wake:
	case <-timer.C:
	}
}
