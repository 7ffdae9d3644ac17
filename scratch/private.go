package scratch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	tmp, shm = "/tmp", "/dev/shm"
	// HostTmp is where a job with a /tmp of its own finds the machine's, if it needs something there.
	HostTmp = tmp + "/" + hostName

	hostName  = ".host"
	shmSuffix = ".shm"
)

// Mount shows the directory From in place of To.
type Mount struct{ From, To string }

// PrivateTmp makes a job a /tmp of its own, which goes with its directory, and returns what to mount in order.
// The paths that it needs stay in view, by way of links into [HostTmp].
//
// Root mounts these again for each step, while the job runs. So no path among them is one that the user can change.
func (a *Area) PrivateTmp(name string, needed []string) ([]Mount, error) {
	dir := filepath.Join(a.private, name)
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o777|fs.ModeSticky)); err != nil {
		return nil, err
	}
	mounts, tops := []Mount{{dir, tmp}}, topsWithin(tmp, needed)
	if len(tops) == 0 {
		return mounts, nil
	}
	errs := []error{os.Mkdir(filepath.Join(dir, hostName), 0o755)}
	for _, top := range tops {
		if top != "" && top != hostName {
			errs = append(errs, os.Symlink(filepath.Join(hostName, top), filepath.Join(dir, top)))
		}
	}
	return append([]Mount{{tmp, filepath.Join(dir, hostName)}}, mounts...), errors.Join(errs...)
}

// PrivateShm does the same for /dev/shm, after PrivateTmp. It leaves the machine's in place if the job needs something there.
func (a *Area) PrivateShm(name string, owner Owner, needed []string) ([]Mount, error) {
	if len(topsWithin(shm, needed)) > 0 {
		return nil, nil
	}
	holder, err := os.MkdirTemp(shm, "sitebox-")
	if err != nil {
		return nil, err
	}
	if err := os.Symlink(holder, filepath.Join(a.private, name+shmSuffix)); err != nil {
		return nil, errors.Join(err, os.Remove(holder))
	}
	dir := filepath.Join(holder, "shm")
	err = errors.Join(os.Mkdir(dir, 0o700), os.Chmod(dir, 0o777|fs.ModeSticky), os.Lchown(dir, int(owner.UID), int(owner.GID)))
	return []Mount{{dir, shm}}, err
}

// topsWithin returns the first name beneath dir of each path that leads there, and "" for dir itself.
func topsWithin(dir string, paths []string) (tops []string) {
	for _, path := range paths {
		if rest, within := strings.CutPrefix(filepath.Clean(path)+"/", dir+"/"); within {
			top, _, _ := strings.Cut(rest, "/")
			tops = append(tops, top)
		}
	}
	slices.Sort(tops)
	return slices.Compact(tops)
}

// discardPrivate comes while the job's directory is still there to say whose they are.
func (a *Area) discardPrivate(name string) {
	dir := filepath.Join(a.private, name)
	var stat unix.Stat_t
	if unix.Lstat(dir, &stat) != nil {
		return
	}
	a.discard(dir + shmSuffix)
	if unix.Lstat(a.Path(name), &stat) == nil {
		_ = os.Lchown(dir, int(stat.Uid), int(stat.Gid)) // so that it is emptied with that user's rights
	}
	a.discard(dir)
}

// removeShm removes a job's /dev/shm, and the link that remembers it. After a reboot, anyone may have taken its name.
func removeShm(ctx context.Context, link string) error {
	holder, err := os.Readlink(link)
	var stat unix.Stat_t
	if err == nil && unix.Lstat(holder, &stat) == nil && stat.Mode == unix.S_IFDIR|0o700 && int(stat.Uid) == os.Geteuid() {
		if err = removeAsOwner(ctx, filepath.Join(holder, "shm")); err == nil || errors.Is(err, fs.ErrNotExist) {
			err = os.Remove(holder)
		}
	}
	if err != nil {
		return err
	}
	return os.Remove(link)
}
