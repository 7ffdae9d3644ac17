package wire

import "sync/atomic"

const (
	// MaxItems bounds the values in one request. A byte on the wire can stand for a whole struct in memory.
	MaxItems = 1 << 20
	// itemCost is the memory that a value is taken to need, beyond its bytes.
	itemCost = 48
	// MaxHeld is the memory beyond which a caller's further requests and replies are refused.
	MaxHeld = 96 << 20
)

// Ration counts the memory that one caller's requests and replies take up, over all of its connections. Nil has no limit.
type Ration struct{ held atomic.Int64 }

// tab is what one call has taken from a ration.
type tab struct {
	ration *Ration
	owed   int64
}

// charge fails if the ration was used up before. So one call may always be as large as its own limits allow.
func (t *tab) charge(size int) error {
	if t.ration == nil {
		return nil
	}
	others := t.ration.held.Add(int64(size)) - int64(size) - t.owed
	if t.owed += int64(size); others > MaxHeld {
		return Errorf(Unreachable, "Unable to contact slurm controller (connect failure)").
			Hintf("your other commands on this machine hold over %d MB of the agent's memory: wait for them, or end them", MaxHeld>>20)
	}
	return nil
}

func (t *tab) settle() {
	if t.ration != nil {
		t.ration.held.Add(-t.owed)
	}
	t.owed = 0
}
