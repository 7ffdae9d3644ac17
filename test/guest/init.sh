#!/bin/busybox sh
# shellcheck shell=sh
# The first process of the quick guest.
/bin/busybox mkdir -p /proc /sys /dev /run /tmp /root /etc /sbin /usr/bin /usr/sbin /home/user1 /home/user2
/bin/busybox --install -s
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mkdir /dev/pts && mount -t devpts pts /dev/pts
ln -s /proc/self/fd /dev/fd
ip link set lo up
hostname guest
echo 127.0.0.1 localhost guest >/etc/hosts
printf '%s\n' root:x:0:0::/root:/bin/bash user1:x:1000:1000::/home/user1:/bin/bash user2:x:1001:1001::/home/user2:/bin/bash >/etc/passwd
printf '%s\n' root:x:0: user1:x:1000: user2:x:1001: >/etc/group
chmod 1777 /tmp
chown user1: /home/user1
chown user2: /home/user2
until head -c 65536 /dev/nvme0n2 | tar -xC /run && [ -e /run/answer.sh ]; do sleep 0.1; done
sh /run/answer.sh
