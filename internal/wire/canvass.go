package wire

import (
	"context"
	"slices"
	"sync"
)

// Canvass asks several nodes at once. It returns the answers by node, and in order the nodes that gave none.
func Canvass[Out any](ctx context.Context, nodes []string, ask func(ctx context.Context, node string) (Out, error)) (answers map[string]Out, silent []string) {
	answers = map[string]Out{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range nodes {
		asking.Go(func() {
			if answer, err := ask(ctx, node); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers[node] = answer
			}
		})
	}
	asking.Wait()
	return answers, slices.DeleteFunc(slices.Clone(nodes), func(node string) bool {
		_, answered := answers[node]
		return answered
	})
}

// As makes another agent's calls on behalf of a user. It is a Caller and a Streamer.
type As struct {
	Client *Client
	User   User
}

// Call makes a call.
func (a As) Call(ctx context.Context, req Request) (Raw, error) {
	req.User = a.User
	return a.Client.Call(ctx, req)
}

// Stream opens a stream.
func (a As) Stream(ctx context.Context, req Request) (*Conn, error) {
	req.User = a.User
	return a.Client.Stream(ctx, req)
}
