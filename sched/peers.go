package sched

import (
	"context"
	"net"
	"net/netip"
	"sync"

	"sitebox/gossip"
	"sitebox/internal/wire"
)

// Calls is the protocol on which agents call each other.
const Calls gossip.Protocol = "sitebox-calls/1"

// Peers is the mesh, with kept connections to each node.
type Peers struct {
	Mesh *gossip.Mesh

	mu      sync.Mutex
	clients map[string]*wire.Client
}

// Client returns the way to call a node.
func (p *Peers) Client(node string) *wire.Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients[node] == nil {
		if p.clients == nil {
			p.clients = map[string]*wire.Client{}
		}
		p.clients[node] = &wire.Client{Dial: func(ctx context.Context) (net.Conn, error) { return p.Mesh.Dial(ctx, node, Calls) }}
	}
	return p.clients[node]
}

// Address returns where a node is.
func (p *Peers) Address(node string) (netip.Addr, bool) {
	m, ok := p.Mesh.Member(node)
	return m.Address.Addr(), ok && m.Address.IsValid()
}

// Close closes the kept connections.
func (p *Peers) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.clients {
		c.Close()
	}
}
