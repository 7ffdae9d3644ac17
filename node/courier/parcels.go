package courier

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"sitebox/internal/api"
	"sitebox/internal/wire"
	"sitebox/node/deputy"
	"sitebox/scratch/stage"
)

// The calls by which one agent asks another about its own parcels.
const (
	listOwn wire.Method[api.ParcelQuery, []api.Parcel] = "stage.own-parcels"
	dropOwn wire.Method[api.ParcelQuery, []api.Parcel] = "stage.drop-own"
)

// askLimit is how long a node has to answer them.
const askLimit = 5 * time.Second

// Handle makes the agent answer commands on local, and other agents on cluster.
func (c *Courier) Handle(local, cluster *wire.Mux) {
	api.Parcels.Handle(local, func(ctx context.Context, req wire.Request, q api.ParcelQuery) (api.ParcelList, error) {
		return c.gather(ctx, listOwn, req.User, q), nil
	})
	api.DropParcels.Handle(local, func(ctx context.Context, req wire.Request, q api.ParcelQuery) (api.ParcelList, error) {
		if q.Job == 0 {
			return api.ParcelList{}, api.UnknownJob()
		}
		return c.gather(ctx, dropOwn, req.User, q), nil
	})
	listOwn.Handle(cluster, c.list)
	dropOwn.Handle(cluster, c.dropEnded)
	deputy.Relay(c.Deputies, cluster, stage.Append)
	deputy.RelayStream(c.Deputies, cluster, stage.Offer)
	deputy.RelayStream(c.Deputies, cluster, stage.Accept)
}

// gather makes a call of every node.
func (c *Courier) gather(ctx context.Context, method wire.Method[api.ParcelQuery, []api.Parcel], user api.User, q api.ParcelQuery) (list api.ParcelList) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	answers, silent := wire.Canvass(ctx, c.Peers.Names(), func(ctx context.Context, node string) ([]api.Parcel, error) {
		if !c.Peers.Alive(node) {
			return nil, os.ErrDeadlineExceeded
		}
		return method.Call(ctx, wire.As{Client: c.Peers.Client(node), User: user}, q)
	})
	for _, parcels := range answers {
		list.Parcels = append(list.Parcels, parcels...)
	}
	slices.SortFunc(list.Parcels, func(a, b api.Parcel) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Path, b.Path))
	})
	list.Silent = silent
	return list
}

func (to address) matches(user api.User, q api.ParcelQuery) bool {
	return user.May(to.User) && (q.Job == 0 || q.Job == to.Job || q.Job == to.Array)
}

func (c *Courier) parcel(to address, kind api.ParcelKind, path, homePath string, trouble error) api.Parcel {
	p := api.Parcel{Job: to.Job, User: to.User.Name, Kind: kind, Node: c.Node, Path: path, Home: to.Home, HomePath: homePath, Stuck: stuck(trouble)}
	if trouble != nil {
		p.Trouble = trouble.Error()
	}
	return p
}

// parcel needs c.mu.
func (f *feed) parcel() api.Parcel {
	p := f.c.parcel(f.To, api.OutputParcel, f.file(), f.shownPath, f.trouble)
	if info, err := os.Stat(f.file()); err == nil {
		p.Done, p.Total = f.sent, info.Size()
	}
	return p
}

// parcel needs c.mu. It returns false if nothing is on its way.
func (s *stagedCopy) parcel() (api.Parcel, bool) {
	kind := api.ResultParcel
	if !s.Ready {
		kind = api.InputParcel
	}
	return s.c.parcel(s.To, kind, s.place().Dir, s.To.Dir, s.trouble), s.Owed > s.Delivered || !s.Ready && len(s.Holders) > 0
}

func (c *Courier) list(ctx context.Context, req wire.Request, q api.ParcelQuery) (parcels []api.Parcel, _ error) {
	moving := map[int]*stagedCopy{}
	c.mu.Lock()
	for _, f := range c.feeds {
		if f.To.matches(req.User, q) && (f.ended || f.trouble != nil) {
			parcels = append(parcels, f.parcel())
		}
	}
	for _, s := range c.copies {
		if p, due := s.parcel(); due && s.To.matches(req.User, q) {
			if c.away[s.To.Home].IsZero() || c.Peers.Alive(s.To.Home) {
				moving[len(parcels)] = s
			}
			parcels = append(parcels, p)
		}
	}
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, askLimit/2)
	defer cancel()
	for i, s := range moving {
		progress, _ := stage.Ask.Call(ctx, c.Deputies.As(s.Account), s.place()) // without it, the size is not known
		if parcels[i].Done, parcels[i].Total = progress.Done, progress.Total; progress.Total > 0 && !parcels[i].Stuck {
			parcels[i].Trouble = ""
		}
	}
	return parcels, nil
}

func (c *Courier) dropEnded(_ context.Context, req wire.Request, q api.ParcelQuery) (dropped []api.Parcel, _ error) {
	defer c.changed.Changed()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.feeds {
		if f.To.matches(req.User, q) && f.ended {
			dropped = append(dropped, f.parcel())
			f.retire()
		}
	}
	for _, s := range c.copies {
		if p, due := s.parcel(); due && s.To.matches(req.User, q) && len(s.Holders) == 0 {
			dropped = append(dropped, p)
			s.retire()
		}
	}
	return dropped, nil
}
