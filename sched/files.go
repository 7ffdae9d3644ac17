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

// The files of a replica. It exists from the writing of its id to the removal of it.
const (
	idFile      = "id"
	logFile     = "log.db"
	historyFile = "history.db"
	blobsDir    = "blobs"
)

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
	if err := errors.Join(err, log.Close(), atomicfile.SyncDir(filepath.Dir(dir))); err != nil {
		return "", err
	}
	return id, atomicfile.Write(filepath.Join(dir, idFile), []byte(id+"\n"), 0o600)
}

func removeReplica(dir string) error {
	if err := os.Remove(filepath.Join(dir, idFile)); err == nil {
		if err := atomicfile.SyncDir(dir); err != nil {
			return err
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(dir)
}

// readID returns the id of the replica in dir. One whose log is gone has
// forgotten its promises, so it counts as no replica, and returns under a new id.
func readID(dir string) (string, error) {
	if _, err := os.Stat(filepath.Join(dir, logFile)); err != nil {
		return "", err
	}
	id, err := os.ReadFile(filepath.Join(dir, idFile))
	return strings.TrimSpace(string(id)), err
}

// NodeOf returns the node that a replica is on.
func NodeOf[ID ~string](id ID) string {
	node, _, _ := strings.Cut(string(id), "/")
	return node
}
