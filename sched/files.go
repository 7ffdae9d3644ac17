package sched

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/raft"

	"sitebox/internal/api"
	"sitebox/internal/atomicfile"
	"sitebox/internal/wire"
	"sitebox/sched/state"
	"sitebox/sched/store"
)

// The files of a replica.
const (
	logFile     = "log.db"
	historyFile = "history.db"
	blobsDir    = "blobs"
	// A damaged history has the first name until it has been replaced, and the second if part of it could not be.
	damagedHistory, lostHistory = "history.damaged.db", "history.lost.db"
)

// What is added to the name of a replica that is set aside.
const (
	damagedSuffix    = ".damaged"
	supersededSuffix = ".superseded"
)

// idKey finds a replica's id in its log. It is kept there so that a replica which
// has lost its log, and with it its promises, has lost its id too. It is written last.
var idKey = []byte("ReplicaID")

// snapshotKey finds the index of the snapshot for which entries were last deleted.
var snapshotKey = []byte("Snapshot")

// Found makes in dir the only replica of a new cluster.
func Found(dir string, founding state.Founding, now api.Time) error {
	_, err := createReplica(dir, founding.Founder.Name, func(id string, log *store.Log) error {
		if err := raft.BootstrapCluster(raftConfig(id, nil), log, log, raft.NewDiscardSnapshotStore(), nil, soleVoter(id)); err != nil {
			return err
		}
		first := state.Command{Version: state.Version, Now: now, Found: &founding}
		return log.StoreLog(&raft.Log{Index: 2, Term: 1, Type: raft.LogCommand, Data: wire.Marshal(first)})
	})
	return err
}

func soleVoter(id string) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
}

func createReplica(dir, node string, seed func(id string, log *store.Log) error) (id string, err error) {
	id = node + "/" + strings.ToLower(rand.Text()[:12])
	if err := errors.Join(removeReplica(dir), os.Mkdir(dir, 0o700)); err != nil {
		return "", err
	}
	log, err := store.OpenLog(filepath.Join(dir, logFile))
	if err != nil {
		return "", err
	}
	if seed != nil {
		err = seed(id, log)
	}
	if err == nil {
		err = log.Set(idKey, []byte(id))
	}
	return id, errors.Join(err, log.Close(), atomicfile.SyncDir(dir), atomicfile.SyncDir(filepath.Dir(dir)))
}

// removeReplica renames it first, so that one which is half removed is none.
func removeReplica(dir string) error {
	doomed := dir + ".removed"
	if err := os.RemoveAll(doomed); err != nil {
		return err
	}
	if err := os.Rename(dir, doomed); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(doomed)
}

// readID returns the id of the replica in dir, or "" if there is none.
func readID(dir string) (string, error) {
	var id []byte
	if path := filepath.Join(dir, logFile); exists(path) {
		log, err := store.OpenLog(path)
		if err != nil {
			return "", err
		}
		id, err = log.Get(idKey)
		if err := errors.Join(err, log.Close()); err != nil {
			return "", err
		}
	}
	if len(id) == 0 && exists(filepath.Join(dir, historyFile)) { // so it is not one that was being made
		return "", store.Damage("%s has lost its log", dir)
	}
	return string(id), nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// setAside moves a replica out of the way, and returns where to. One that was set aside
// before is obsolete, since only a scheduler with a majority can have made its successor.
func setAside(dir, suffix string) (string, error) {
	aside := dir + suffix
	if err := os.RemoveAll(aside); err != nil {
		return "", err
	}
	return aside, errors.Join(os.Rename(dir, aside), atomicfile.SyncDir(filepath.Dir(dir)))
}

func openSnapshots(dir string) (raft.SnapshotStore, error) {
	return raft.NewFileSnapshotStoreWithLogger(dir, 1, raftLogger(nil))
}

// dropUnfinishedSnapshots removes those that a crash cut short, since they hold environments.
func dropUnfinishedSnapshots(dir string) error {
	dir = filepath.Join(dir, "snapshots")
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".tmp") {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// NodeOf returns the node that a replica is on.
func NodeOf[ID ~string](id ID) string {
	node, _, _ := strings.Cut(string(id), "/")
	return node
}
