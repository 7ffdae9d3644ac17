package state

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

func (s *State) found(f *Founding) {
	s.Epoch, s.Owner, s.Authority, s.NextJob = 1, f.Owner, f.Authority, max(1, f.FirstJob)
	s.Config = api.Configuration{Settings: f.Settings, Revision: 1}
	s.Roster = api.Roster{Serial: f.Founder.Serial, Peers: []api.Peer{f.Founder}}
}

// Peer returns the member of that name.
func (s *State) Peer(name string) (api.Peer, bool) {
	i := slices.IndexFunc(s.Roster.Peers, func(p api.Peer) bool { return p.Name == name })
	if i < 0 {
		return api.Peer{}, false
	}
	return s.Roster.Peers[i], true
}

// CheckName refuses a name that belongs to a member with another key.
func (s *State) CheckName(name string, key []byte) *wire.Error {
	if known, ok := s.Peer(name); ok && !bytes.Equal(known.Key, key) {
		return wire.Errorf(wire.Conflict, "the cluster already has a node named %s, last seen at %s", name, known.Address).
			Hintf("give this machine another name with --node NAME")
	}
	return nil
}

func (s *State) join(p api.Peer) *wire.Error {
	if err := s.CheckName(p.Name, p.Key); err != nil {
		return err
	}
	if known, ok := s.Peer(p.Name); ok {
		p.Serial = known.Serial // its earlier try was admitted, but did not hear so
	} else {
		s.Roster.Serial++
		p.Serial = s.Roster.Serial
	}
	s.putPeer(p)
	return nil
}

func (s *State) putPeer(p api.Peer) {
	others := slices.DeleteFunc(slices.Clone(s.Roster.Peers), func(q api.Peer) bool { return q.Name == p.Name })
	at, _ := slices.BinarySearchFunc(others, p.Serial, func(q api.Peer, serial uint64) int { return int(q.Serial) - int(serial) })
	s.Roster.Peers = slices.Insert(others, at, p)
	s.effects.Site = true
}

func (s *State) configure(c *api.Configuration) *wire.Error {
	if c.Revision != s.Config.Revision {
		return wire.Errorf(wire.Conflict, "the settings have changed since they were read").Hintf("read them again, and repeat the change")
	}
	for _, old := range s.Config.Settings.Partitions {
		if c.Settings.Partition(old.Name) == nil && s.partitionInUse(old.Name) {
			return invalid("Resource is in use", "partition %s still has jobs: `squeue -p %[1]s` lists them", old.Name)
		}
	}
	s.Config = api.Configuration{Settings: c.Settings, Revision: c.Revision + 1}
	s.effects.Site = true
	return nil
}

func (s *State) partitionInUse(name string) bool {
	for _, r := range s.jobs {
		if !r.settled() && slices.Contains(partitionsOf(&r.Job), name) {
			return true
		}
	}
	return false
}

func (s *State) editCatalogue(edit *api.CatalogueEdit) *wire.Error {
	files := make(map[string][]byte, len(s.Catalogue.Files)+len(edit.Put))
	maps.Copy(files, s.Catalogue.Files)
	for _, name := range edit.Remove {
		delete(files, name)
	}
	maps.Copy(files, edit.Put)
	size := 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !filepath.IsLocal(name) || filepath.Clean(name) != name || name == "." {
			return wire.Errorf(wire.Invalid, "%q is not a path inside the catalogue", name)
		}
		for dir := filepath.Dir(name); dir != "."; dir = filepath.Dir(dir) {
			if _, clash := files[dir]; clash {
				return wire.Errorf(wire.Conflict, "%s cannot be a module beside %s", dir, name).Hintf("remove one of them first")
			}
		}
		size += len(name) + len(files[name])
	}
	if size > api.MaxCatalogue {
		return wire.Errorf(wire.Invalid, "the catalogue would hold %d MB, and its limit is %d", size>>20, api.MaxCatalogue>>20)
	}
	s.Catalogue = api.Catalogue{Revision: s.Catalogue.Revision + 1, Files: files}
	s.effects.Site = true
	return nil
}
