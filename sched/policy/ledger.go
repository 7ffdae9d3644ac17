package policy

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/book"
)

const (
	// steps is how many times use fades in a half-life.
	steps = 1024
	// stepFactor is 2^(-1/steps), as a fraction of 2^64.
	stepFactor = 0xffd3a751c0f7e10b
	// forgotten is the number of half-lives after which an entry is dropped.
	forgotten = 20
	// maxInvented bounds the accounts of one user that the site has not defined. Use of any more is charged to root.
	maxInvented = 64
)

// Ledger holds what ended jobs have used. Every replica keeps it, so it is worked in whole numbers.
type Ledger map[api.Payer]Entry

// Entry is one payer's use, as it had faded by a certain time.
type Entry struct {
	Payer api.Payer
	Used  api.Use
	At    api.Time
}

// Entries lists the ledger in a fixed order, for a snapshot.
func (l Ledger) Entries() []Entry {
	return slices.SortedFunc(maps.Values(l), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Payer.User, b.Payer.User), cmp.Compare(a.Payer.Account, b.Payer.Account), cmp.Compare(a.Payer.QOS, b.Payer.QOS))
	})
}

// Reset forgets the use of the payers that match.
func (l Ledger) Reset(match func(api.Payer) bool) {
	maps.DeleteFunc(l, func(p api.Payer, _ Entry) bool { return match(p) })
}

// Charge enters a job that has ended in the ledger: for its user in its account, and for its QOS and its partition's.
func (j *Judge) Charge(job *api.Job) {
	if job.Started == 0 {
		return
	}
	payers := []api.Payer{j.payerOf(job), {QOS: job.Spec.QOS}}
	if lent := j.partition(job.Partition).QOS; lent != "" && lent != job.Spec.QOS {
		payers = append(payers, api.Payer{QOS: lent})
	}
	for _, p := range payers {
		j.Ledger[p] = Entry{p, j.past(p).Plus(j.usedBy(askOf(job), p)), max(j.now, j.Ledger[p].At)}
	}
}

// Bequeath adds each user's use of an account that is going to their use of its heir, if it has one.
// Otherwise a coordinator could refill a budget by deleting the sub-account that had spent it.
func (j *Judge) Bequeath(heir func(account string) string) {
	for _, e := range j.Ledger.Entries() {
		if to := (api.Payer{User: e.Payer.User, Account: heir(e.Payer.Account)}); e.Payer.QOS == "" && to.Account != "" {
			j.Ledger[to] = Entry{to, j.past(to).Plus(j.past(e.Payer)), max(j.now, j.Ledger[to].At)}
		}
	}
}

// payerOf returns who pays for a job. A payer who is new makes room, since only new ones grow the ledger.
func (j *Judge) payerOf(job *api.Job) api.Payer {
	payer := api.Payer{User: job.User.Name, Account: job.Spec.Account}
	if _, known := j.Ledger[payer]; known {
		return payer
	}
	invented := 0
	for p, e := range j.Ledger {
		if life := j.halfLife(p); life > 0 && j.now.Sub(e.At)/forgotten > life {
			delete(j.Ledger, p)
		} else if p.User == payer.User && j.Book.Accounts.Get(p.Account) == nil {
			invented++
		}
	}
	if invented >= maxInvented {
		payer.Account = j.Book.Charged(payer.Account)
	}
	return payer
}

func (j *Judge) halfLife(p api.Payer) time.Duration {
	if p.QOS != "" && j.qos(p.QOS).Has(book.NoDecay) {
		return 0
	}
	return j.weights.HalfLife.Std()
}

// past returns what is left by now of a payer's entry.
func (j *Judge) past(p api.Payer) api.Use {
	e := j.Ledger[p]
	return fade(e.Used, e.At, j.now, j.halfLife(p))
}

// usedBy returns what a job has cost a payer so far. All of it counts as used in the middle of its run.
func (j *Judge) usedBy(a Ask, p api.Payer) api.Use {
	length := ran(a.Job, j.now)
	return fade(j.over(a, length), j.now.Add(-length/2), j.now, j.halfLife(p))
}

// over returns what a job is charged for a length of time.
func (j *Judge) over(a Ask, length time.Duration) api.Use {
	charged := times(length.Milliseconds(), int64(j.qos(a.Job.Spec.QOS).Thousandths())) / 1000
	return a.rate(j.weights).Map(func(n int64) int64 { return times(n, charged) })
}

// times multiplies two counts, and stops at the largest that can be stored.
func times(a, b int64) int64 {
	if high, low := bits.Mul64(uint64(a), uint64(b)); high == 0 && low <= math.MaxInt64 {
		return int64(low)
	}
	return math.MaxInt64
}

// fade lets use decay from one time to another. Steps fall at fixed instants, so fading twice is the same as fading once.
func fade(u api.Use, from, to api.Time, halfLife time.Duration) api.Use {
	step := api.Time(halfLife.Milliseconds() / steps)
	if step == 0 || to/step <= from/step {
		return u
	}
	count := uint64(to/step - from/step)
	factor, square := uint64(math.MaxUint64), uint64(stepFactor)
	for rest := count % steps; rest > 0; rest >>= 1 {
		if rest&1 != 0 {
			factor, _ = bits.Mul64(factor, square)
		}
		square, _ = bits.Mul64(square, square)
	}
	return u.Map(func(n int64) int64 {
		high, low := bits.Mul64(uint64(n), factor)
		return int64((high + low>>63) >> (count / steps))
	})
}
