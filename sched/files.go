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
)

// idKey finds a replica's id in its log. It is kept there so that a replica which
// has lost its log, and with it its promises, has lost its id too. It is written last.
var idKey = []byte("ReplicaID")

// Found makes in dir the only replica of a new cluster.
func Found(dir string, founding state.Founding, now api.Time) error {
	_, err := createReplica(dir, founding.Founder.Name, func(id string, log *store.Log) error {
		voters := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
		if err := raft.BootstrapCluster(raftConfig(id, nil), log, log, raft.NewDiscardSnapshotStore(), nil, voters); err != nil {
			return err
		}
		first := state.Command{Version: state.Version, Now: now, Found: &founding}
		return log.StoreLog(&raft.Log{Index: 2, Term: 1, Type: raft.LogCommand, Data: wire.Marshal(first)})
	})
	return err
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

// removeReplica takes the log first, so that one which is half removed is none.
func removeReplica(dir string) error {
	if err := os.Remove(filepath.Join(dir, logFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(dir)
}

// readID returns the id of the replica in dir, or "" if there is none.
func readID(dir string) (string, error) {
	path := filepath.Join(dir, logFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	log, err := store.OpenLog(path)
	if err != nil {
		return "", err
	}
	id, err := log.Get(idKey)
	return string(id), errors.Join(err, log.Close())
}

// setAside moves a damaged replica out of the way, and returns where to.
func setAside(dir string) (string, error) {
	aside := dir + ".damaged"
	if err := os.RemoveAll(aside); err != nil {
		return "", err
	}
	return aside, os.Rename(dir, aside)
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
