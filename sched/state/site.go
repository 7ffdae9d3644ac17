package state

import (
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
