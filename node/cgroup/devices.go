package cgroup

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Device is a character device.
type Device struct{ Major, Minor uint32 }

// DeviceAt returns the character device at a path, if there is one.
func DeviceAt(path string) (Device, bool) {
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR {
		return Device{}, false
	}
	return Device{Major: unix.Major(stat.Rdev), Minor: unix.Minor(stat.Rdev)}, true
}

// instruction is one of eBPF's, on a little-endian machine.
type instruction struct {
	code      uint8
	registers uint8 // the source in the high half, and the destination in the low
	offset    int16
	constant  uint32
}

// filter returns a program that refuses some devices. The second version of cgroups has no other way.
// The kernel passes it three words, the kind of access and of device, the major and the minor, and takes 1 for yes.
func filter(denied []Device) []instruction {
	const (
		load       = unix.BPF_LDX | unix.BPF_MEM | unix.BPF_W
		mask       = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		set        = unix.BPF_ALU | unix.BPF_MOV | unix.BPF_K
		skipUnless = unix.BPF_JMP | unix.BPF_JNE | unix.BPF_K
		exit       = unix.BPF_JMP | unix.BPF_EXIT
	)
	const answer, request, kind, major, minor = 0, 1 << 4, 2, 3, 4
	program := []instruction{
		{load, request | kind, 0, 0}, {mask, kind, 0, 0xffff}, {load, request | major, 4, 0}, {load, request | minor, 8, 0}, {set, answer, 0, 1},
	}
	for _, d := range denied {
		program = append(program, []instruction{
			{skipUnless, kind, 3, unix.BPF_DEVCG_DEV_CHAR}, {skipUnless, major, 2, d.Major}, {skipUnless, minor, 1, d.Minor}, {set, answer, 0, 0},
		}...)
	}
	return append(program, instruction{code: exit})
}

// attachFilter refuses devices to a group for as long as it exists, on top of what its parents refuse.
func attachFilter(dir string, denied []Device) error {
	group, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer group.Close()
	program, licence := filter(denied), []byte{0}
	var pinned runtime.Pinner
	defer pinned.Unpin()
	pinned.Pin(&program[0])
	pinned.Pin(&licence[0])
	fd, err := bpf(unix.BPF_PROG_LOAD, &struct {
		kind, length     uint32
		program, licence unsafe.Pointer
	}{unix.BPF_PROG_TYPE_CGROUP_DEVICE, uint32(len(program)), unsafe.Pointer(&program[0]), unsafe.Pointer(&licence[0])})
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = bpf(unix.BPF_PROG_ATTACH, &[4]uint32{uint32(group.Fd()), uint32(fd), unix.BPF_CGROUP_DEVICE, unix.BPF_F_ALLOW_MULTI})
	return err
}

func bpf[T any](command uintptr, operands *T) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_BPF, command, uintptr(unsafe.Pointer(operands)), unsafe.Sizeof(*operands))
		if errno == 0 {
			return int(result), nil
		} else if errno != unix.EAGAIN { // the verifier gives way to any signal
			return 0, os.NewSyscallError("bpf", errno)
		}
	}
}
