package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"sitebox/internal/api"
	"sitebox/internal/cbor"
	"sitebox/internal/jobenv"
	"sitebox/internal/rawfile"
	"sitebox/internal/wire"
	"sitebox/node/account"
	"sitebox/node/cgroup"
	"sitebox/node/supervisor"
)

const (
	// spoolVersion covers all the files in a job's directory.
	spoolVersion = 1
	recordName   = "record"
	// longestRecord is the size at which its file is begun afresh.
	longestRecord = 64 << 10
)

// record is what a later agent needs to carry a job on with no word from the
// scheduler. It holds nothing of the user's environment.
//
// It is not synced: it has to survive the agent, and a job does not survive the machine.
type record struct {
	Version int
	Job     api.Job
	Boot    string

	Account account.Account
	Binds   []supervisor.Bind
	Local   jobenv.Local
	// Stderr is where the script's errors go, and Started when the aides had done their part.
	Stderr  string
	Started api.Time

	// Hardware is the node's when the job started, and Share what the job may use of it.
	Hardware    api.Hardware
	Share       api.Share
	Cgroup      cgroup.Group
	Limits      cgroup.Limits
	SwapPercent int
	Pinned      bool
	// Notice is a line for the job's user, about what the node could not do for it.
	Notice string

	KillWait time.Duration
	Clock    stopwatch
	// WarnedOf is the time limit that the job has been warned of.
	WarnedOf time.Duration

	Ending *ending
	// End is set here only for a job that never had a process, or that is Stuck: it has one that does not die.
	End   *api.End
	Stuck bool
	// LastSteps go with Stuck.
	LastSteps []api.Step
}

func (j *job) path(name string) string { return filepath.Join(j.dir, name) }

// save adds the record to its file, in which the last whole one counts. To replace a file each time would have ext4 write it out.
func (j *job) save() (err error) {
	j.Version = spoolVersion
	data, path, before := wire.Marshal(&j.record), j.path(recordName), j.recordSize
	if before > 0 && before < longestRecord {
		err = rawfile.Append(path, data)
	} else if before = 0; unix.Access(path, unix.F_OK) != nil {
		err = rawfile.Write(path, data, 0o600)
	} else if err = rawfile.Write(path+".new", data, 0o600); err == nil {
		err = os.Rename(path+".new", path)
	}
	if j.recordSize = before + len(data); err != nil {
		j.recordSize = 0 // half a record would hide all that follow
	}
	return err
}

// removeDir removes the job's directory, once its record has gone.
func (j *job) removeDir() error {
	for _, usual := range []string{scriptFile, scriptName + statusSuffix, hostsCopy, sshConfig, systemSSHCopy} {
		_ = unix.Unlink(j.path(usual)) // which is quicker than to look
	}
	return os.RemoveAll(j.path(""))
}

// update saves a change that holds whether or not it can be saved.
func (j *job) update() {
	if err := j.save(); err != nil {
		j.warn("cannot save a job's record", err)
	}
}

func (j *job) warn(what string, err error) { j.r.cfg.Log.Warn(what, "job", j.name, "error", err) }

// makeDir makes a directory that users can pass through but not list, whatever the umask.
func makeDir(path string) error {
	if unix.Mkdir(path, 0o711) != nil {
		if err := os.MkdirAll(path, 0o711); err != nil {
			return err
		}
	}
	return os.Chmod(path, 0o711)
}

// adopt fills r.jobs from the spool.
func (r *Runner) adopt() error {
	spool := r.cfg.Dir.Spool()
	if err := makeDir(spool); err != nil {
		return err
	}
	entries, err := os.ReadDir(spool)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		dir := filepath.Join(spool, entry.Name())
		err := r.adoptJob(dir)
		if errors.Is(err, errNotBegun) {
			err = os.RemoveAll(dir)
		}
		if err != nil {
			return fmt.Errorf("adopt the job in %s: %w", dir, err)
		}
	}
	return nil
}

// errNotBegun marks a directory that was left half made. The scheduler, hearing nothing of the job, deals with it.
var errNotBegun = errors.New("the job was never begun")

func (r *Runner) adoptJob(dir string) error {
	data, err := os.ReadFile(filepath.Join(dir, recordName))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return errNotBegun
	} else if err != nil {
		return err
	}
	data = cbor.Last(data)
	var head struct{ Version int }
	if wire.Unmarshal(data, &head) == nil && head.Version > spoolVersion {
		return errors.New("it is from a later release of sitebox: run that one")
	}
	var saved record
	if wire.Unmarshal(data, &saved) != nil || saved.Job.Spec == nil { // the power failed
		return errNotBegun
	}
	j := r.newJob(saved)
	if err := j.crew.adopt(); err != nil {
		return err
	}
	if begun := j.Started != 0 && (!j.runsScript() || j.crew.find(scriptName) != nil); !begun && j.End == nil && j.Boot == r.boot {
		delete(r.jobs, j.attempt)
		j.Cgroup.Kill() // a login shell, at most
		_ = j.Cgroup.Remove()
		j.untune(mainGroup)
		return errNotBegun
	}
	return nil
}
