package netns

import "fmt"

// GiveDisk gives the host a copy of /etc, and an empty /home, /srv, /mnt, /tmp and /dev/shm, that no
// other host sees. They are kept in the empty directory disk. The directory common stays in view at
// its own path, as a file server's would. What the host mounts from then on is its own too.
func (h *Host) GiveDisk(disk, common string) {
	h.t.Helper()
	h.disk = disk
	h.Run(fmt.Sprintf(`cd '%s'; common='%s'
		cp -a /etc etc; mkdir -m 755 home srv mnt; mkdir -m 1777 tmp
		mount -t tmpfs none /dev/shm
		umask 022; mkdir -p ".$common"; mount --bind "$common" ".$common"
		for dir in etc home srv mnt tmp; do mount --no-canonicalize --rbind $dir /$dir; done`, disk, common))
}

// Path returns the path by which the test reaches a file of the host's.
func (h *Host) Path(path string) string { return fmt.Sprintf("/proc/%d/root%s", h.pid, path) }

// AddUser makes an account, with a group of the same name and number and a home directory, on a host that has a disk.
func (h *Host) AddUser(name string, uid int) {
	h.t.Helper()
	if h.disk == "" {
		h.t.Fatalf("%s has no account files of its own", h.Name)
	}
	h.Run(fmt.Sprintf(`groupadd --gid %[2]d %[1]s
		useradd --no-log-init --uid %[2]d --gid %[2]d --no-create-home --home-dir /home/%[1]s --shell /bin/bash %[1]s
		install -d -o %[1]s -g %[1]s /home/%[1]s`, name, uid))
}
