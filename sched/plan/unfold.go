package plan

import "container/heap"

// first returns the turn that is next, or nil.
func (l *line) first() *turn {
	for l.lanes.Len() > 0 {
		t := l.lanes.items[0].turns.items[0]
		if t.family == nil && t.rest.rack == nil {
			return t
		}
		worth := func(*size) bool { return true }
		if l.screened {
			worth = l.pass.screenFor(t.class).worth
		}
		if t.family != nil {
			l.unfoldFamily(t, worth)
		} else {
			l.unfoldRack(t, worth)
		}
		l.lanes.settle(t.lane.turns.Len() > 0)
	}
	return nil
}

// unfoldFamily puts, in the first turn's place, one for each of its family's racks that is worth a try.
func (l *line) unfoldFamily(t *turn, worth func(*size) bool) {
	heap.Pop(&t.lane.turns)
	f, hopeful := t.family, worth(&t.family.floor)
	for i := 0; hopeful && i < len(f.racks); i++ {
		if worth(&f.racks[i].floor) {
			l.follow(t, cursor{rack: &f.racks[i]})
		}
	}
	l.leaveOut(f.oldest(func(r *rack) bool { return !hopeful || !worth(&r.floor) }))
}

// unfoldRack leaves the first turn to its own class, if that is worth a try, and gives the rest of its rack another.
func (l *line) unfoldRack(t *turn, worth func(*size) bool) {
	rest := t.rest.seek(worth)
	t.rest = cursor{}
	stays := rest.class() == t.class
	if stays {
		rest = rest.next()
	} else {
		l.leaveOut(t.class)
	}
	if !stays || t.class == l.pass.queue.Without {
		heap.Pop(&t.lane.turns)
	}
	l.follow(t, rest)
}

func (l *line) follow(t *turn, rest cursor) {
	if class := rest.class(); class != nil {
		next := l.pass.newTurn(class)
		next.lane, next.rest = t.lane, rest
		heap.Push(&t.lane.turns, next)
	}
}

func (l *line) leaveOut(first *Class) {
	if first != nil {
		l.pass.Waits.partial, l.pass.leftOut = true, append(l.pass.leftOut, first)
	}
}
