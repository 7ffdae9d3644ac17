package api

import (
	"time"

	"sitebox/internal/settings"
	"sitebox/internal/wire"
)

// The calls about the site. The scheduler answers all but Status.
const (
	// Site describes the nodes, partitions and settings.
	Site wire.Method[wire.None, SiteInfo] = "site.info"
	// Configure replaces the settings, partitions included. It is for administrators.
	Configure wire.Method[Configuration, wire.None] = "site.configure"
	// UpdateNodes is for administrators.
	UpdateNodes wire.Method[NodeChange, wire.None] = "site.update-nodes"
	// Token makes a join token that lasts as long as asked. It is for the agent's owner.
	Token wire.Method[time.Duration, string] = "site.token"
	// Status is answered by the local agent, from gossip if there is no scheduler.
	Status wire.Method[wire.None, ClusterStatus] = "agent.status"
)

// TokenLifetime is how long a join token lasts, unless another time is asked for.
const TokenLifetime = 24 * time.Hour

// ForUsers names the scheduler's methods that anyone may call. Each decides for itself what its caller may do.
func ForUsers() []string {
	return []string{
		string(Submit), string(Jobs), string(History), string(Await), string(Control), string(Script),
		string(Site), string(Configure), string(UpdateNodes), string(Reserve), string(Why), string(Token),
		string(ReadCatalogue), string(EditCatalogue),
		string(RemoveNode), string(Verify),
		string(MailStatus), string(TryMail),
		string(ReadBook), string(WriteBook), string(UseReport),
	}
}

// SiteInfo is the site as the scheduler sees it.
type SiteInfo struct {
	Now       Time
	Scheduler string
	Configuration
	// Nodes are in the order of their names, with numbers compared as numbers.
	Nodes        []NodeStatus
	LicensesUsed map[string]int
	Reservations []Reservation `cbor:",omitempty"`
	Waiting      int
	Running      int
}

// Configuration is the settings, with the number of changes that they have seen.
// Configure fails with wire.Conflict unless Revision is the current one.
type Configuration struct {
	Settings settings.Settings
	Revision uint64
}

// NodeChange lists changes to nodes. Nil and empty leave a field as it is.
type NodeChange struct {
	Nodes []string
	State NodeAction `cbor:",omitempty"`
	// Reason is needed to drain a node or set it down.
	Reason   *string   `cbor:",omitempty"`
	Comment  *string   `cbor:",omitempty"`
	Features *[]string `cbor:",omitempty"`
	Weight   *int      `cbor:",omitempty"`
}

// NodeAction takes a node out of service or puts it back.
type NodeAction string

// UndrainNode lifts a drain, and ResumeNode a drain or a down.
const (
	DrainNode   NodeAction = "drain"
	DownNode    NodeAction = "down"
	UndrainNode NodeAction = "undrain"
	ResumeNode  NodeAction = "resume"
)

// ClusterStatus is the cluster as one agent sees it.
type ClusterStatus struct {
	Cluster string
	// Node is the one that answers, and Confinement how it holds jobs, in words.
	Node        string
	Confinement string
	Members     []Member
	// Site is nil if the scheduler cannot be reached, and Trouble then says why.
	Site    *SiteInfo
	Trouble string
}

// Member is a machine of the cluster, whether or not it runs jobs.
type Member struct {
	Name       string
	Address    string
	Alive      bool
	SubmitOnly bool
	// A Voter takes part in elections. A Copy holds the state without a vote.
	Voter, Copy bool
	Version     string
}
