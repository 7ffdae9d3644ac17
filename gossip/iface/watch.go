package iface

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Watch returns a channel that receives whenever [List] may have changed, until
// ctx ends. The kernel announces changes, so a quiet network costs nothing.
func Watch(ctx context.Context) (<-chan struct{}, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	const groups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV6_IFADDR | unix.RTMGRP_IPV4_ROUTE
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("bind", err)
	}
	events := os.NewFile(uintptr(fd), "netlink")
	context.AfterFunc(ctx, func() { events.Close() })

	changed := make(chan struct{}, 1)
	go func() {
		var head [unix.SizeofNlMsghdr]byte // that there was a message is all that matters
		for {
			if _, err := events.Read(head[:]); err != nil && !errors.Is(err, unix.ENOBUFS) {
				return
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}()
	return changed, nil
}
