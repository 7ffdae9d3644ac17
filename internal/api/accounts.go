package api

import (
	"math"

	"sitebox/internal/book"
	"sitebox/internal/wire"
)

// The calls about accounts, all answered by the scheduler.
const (
	// ReadBook returns the accounts, users and QOS, with what each has used. Anyone may read them.
	ReadBook wire.Method[wire.None, BookInfo] = "book.read"
	// WriteBook replaces them. It fails with wire.Conflict unless the book's Revision is the current one.
	WriteBook wire.Method[BookEdit, wire.None] = "book.write"
	// UseReport sums the history up, by user, account and size of job.
	UseReport wire.Method[Period, PeriodUse] = "book.report"
)

// BookInfo is the book, and where everyone stands in fair share.
type BookInfo struct {
	Cluster string
	Book    book.Book
	// AccountRequired is the site's rule, on which default accounts depend.
	AccountRequired bool
	// Caller names the user who asked.
	Caller string
	// Standings cover the book's members, the caller, and whoever has jobs or has had some lately.
	Standings []Standing
	// Newcomer is the FairShare of anyone else in the account root.
	Newcomer float64
}

// Standing is a user's use of one account.
type Standing struct {
	User, Account string
	// Used has faded with time, and includes what running jobs have had so far. Promised is what those have left.
	Used, Promised Use
	// FairShare is from 0 to 1, and is 0.5 for one who has had just their share.
	FairShare float64
}

// Use is resources multiplied by the milliseconds for which they were held.
type Use struct {
	_                               struct{} `cbor:",toarray"`
	Jobs, CPUs, Memory, Nodes, GPUs int64
	// Cost weighs them all in CPUs, as fair share does.
	Cost int64
}

// Map returns the use with a function applied to each of its amounts.
func (u Use) Map(f func(int64) int64) Use {
	return Use{Jobs: f(u.Jobs), CPUs: f(u.CPUs), Memory: f(u.Memory), Nodes: f(u.Nodes), GPUs: f(u.GPUs), Cost: f(u.Cost)}
}

// Plus adds two uses. A sum stops at the largest that can be stored.
func (u Use) Plus(v Use) Use {
	add := func(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
	return Use{Jobs: add(u.Jobs, v.Jobs), CPUs: add(u.CPUs, v.CPUs), Memory: add(u.Memory, v.Memory),
		Nodes: add(u.Nodes, v.Nodes), GPUs: add(u.GPUs, v.GPUs), Cost: add(u.Cost, v.Cost)}
}

// Of returns the amount of a resource that limits name, or of jobs for no name.
func (u Use) Of(resource string) int64 {
	switch resource {
	case "":
		return u.Jobs
	case book.CPUs, book.Billing:
		return u.CPUs
	case book.Memory:
		return u.Memory
	case book.Nodes:
		return u.Nodes
	case book.GPUs:
		return u.GPUs
	}
	return 0
}

// BookEdit is a new book.
type BookEdit struct {
	Book book.Book
	// Reset lists those whose past use is forgotten. An account with no user stands for all that lies in it.
	Reset []Payer `cbor:",omitempty"`
}

// Payer is who is charged for use: a user in an account, or else a QOS.
type Payer struct {
	User    string `cbor:",omitempty"`
	Account string `cbor:",omitempty"`
	QOS     string `cbor:",omitempty"`
}

// Period is the time from From up to To.
type Period struct{ From, To Time }

// PeriodUse is what jobs held within a period.
type PeriodUse struct {
	Rows []ReportRow
}

// ReportRow sums up the jobs of one user, account and number of CPUs.
type ReportRow struct {
	User, Account string
	CPUs, Jobs    int64
	Used          Use
}
