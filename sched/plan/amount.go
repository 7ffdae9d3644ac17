package plan

import (
	"cmp"
	"math/bits"

	"sitebox/internal/api"
	"sitebox/internal/ranges"
)

// MaxGPUs is how many GPUs of one node can be given out.
const MaxGPUs = 64

// amount is some of a node: a number of CPUs, memory, scratch space, and a bit for each particular GPU.
type amount struct {
	cpus        int
	memory, tmp api.MiB
	gpus        uint64
}

func (a amount) minus(b amount) amount {
	return amount{a.cpus - b.cpus, a.memory - b.memory, a.tmp - b.tmp, a.gpus &^ b.gpus}
}

// room is what one demand could have of a node.
type room struct {
	amount
	// whole is what the node would have with nothing on it.
	whole amount
	// shared marks the GPUs that jobs already share, and that have memory left for the demand's share.
	shared uint64
	// tasks is the most that the sockets can take, or 0 if a counted resource is short.
	tasks int
}

// meet returns what two rooms on one node have in common.
func (r room) meet(other room) room {
	usable := (r.gpus | r.shared) & (other.gpus | other.shared)
	r.amount = amount{min(r.cpus, other.cpus), min(r.memory, other.memory), min(r.tmp, other.tmp), r.gpus & other.gpus}
	r.shared, r.tasks = usable&^r.gpus, min(r.tasks, other.tasks)
	return r
}

// capacity is what a node lends when all is well with it: its hardware, less what its owner keeps.
func (n *Node) capacity() amount {
	h, kept := &n.Hardware, &n.Condition.Kept
	all := amount{h.CPUs(), max(0, h.Memory-kept.Memory), max(h.TmpDisk, n.Condition.TmpRoom), 1<<min(len(h.GPUs), MaxGPUs) - 1}
	if len(kept.CPUs) > 0 {
		all.cpus = n.lentCPUs().Len()
	}
	all.gpus &^= maskOf(kept.GPUs)
	return all
}

// usable is what a node lends as things are: no GPU that has failed or is held, and the scratch space that is really free.
func (n *Node) usable() amount {
	all := n.capacity()
	all.tmp = cmp.Or(n.Condition.TmpRoom, all.tmp)
	for _, gpu := range n.Condition.GPUs {
		if gpu.Fault != "" || gpu.Holder != "" {
			all.gpus &^= bit(gpu.Index)
		}
	}
	return all
}

func (n *Node) threads() int { return max(1, n.Hardware.ThreadsPerCore) }

// lentCPUs lists the CPUs of the cores of which the owner keeps nothing.
func (n *Node) lentCPUs() ranges.Set {
	threads := n.threads()
	var kept ranges.Set
	for _, r := range n.Condition.Kept.CPUs {
		kept = append(kept, ranges.Range{First: r.First / threads * threads, Last: r.Last/threads*threads + threads - 1})
	}
	return span(0, n.Hardware.CPUs()).Minus(kept.Union(nil))
}

func (n *Node) socket(i int) ranges.Set {
	size := n.Hardware.CoresPerSocket * n.threads()
	return span(i*size, size)
}

// gpuRoom returns the memory that jobs may have of a GPU.
func (n *Node) gpuRoom(index int) api.MiB {
	memory := n.Hardware.GPUs[index].Memory
	for _, gpu := range n.Condition.GPUs {
		if gpu.Index == index {
			memory -= gpu.Outside
		}
	}
	return memory
}

// gpus lists the GPUs of a mask, and their type if they have but one.
func (n *Node) gpus(mask uint64) (set ranges.Set, kind string) {
	for i := range eachBit(mask) {
		last := len(set) - 1
		if this := n.Hardware.GPUs[i].Type; last < 0 {
			kind = this
		} else if this != kind {
			kind = ""
		}
		if last >= 0 && set[last].Last == i-1 {
			set[last].Last = i
		} else {
			set = append(set, ranges.Range{First: i, Last: i})
		}
	}
	return set, kind
}

func span(first, count int) ranges.Set {
	if count <= 0 {
		return nil
	}
	return ranges.Set{{First: first, Last: first + count - 1}}
}

// bit returns the mask of one GPU, which is empty for an index that is out of range.
func bit(index int) uint64 { return 1 << uint(index) }

func maskOf(set ranges.Set) (mask uint64) {
	for _, r := range set {
		mask |= bit(r.Last+1) - bit(r.First)
	}
	return mask
}

func ones(mask uint64) int { return bits.OnesCount64(mask) }

func eachBit(mask uint64) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for left := mask; left != 0 && yield(bits.TrailingZeros64(left)); {
			left &= left - 1
		}
	}
}

// lowest keeps the lowest bits of a mask, as many as count.
func lowest(mask uint64, count int) uint64 {
	rest := mask
	for ; count > 0 && rest != 0; count-- {
		rest &= rest - 1
	}
	return mask &^ rest
}
