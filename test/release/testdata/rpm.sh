#!/bin/bash
# Usage: rpm.sh SYSROOT, where dist has the release, as the first process in namespaces of its own.
#
# Makes a root that has only that glibc and busybox. There it installs the .rpm, runs jobs, upgrades it and erases it.
set -euo pipefail
root=$PWD/old
mkdir "$root" && mount -t tmpfs -o mode=755 old "$root"
mkdir -p "$root"/{bin,dev,etc/profile.d,proc,root,run,sbin,tmp,usr/{bin,sbin,local/bin},var/{lib,tmp}}
chmod 1777 "$root/tmp"
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
ip link set lo up
echo root:x:0:0::/root:/bin/sh >"$root/etc/passwd"
echo root:x:0: >"$root/etc/group"
cp "$(type -P busybox)" "$root/bin"

inside() { env -i PATH=/usr/local/bin:/usr/bin:/bin HOME=/root "$(type -P chroot)" "$root" /bin/sh -ec "cd /tmp; $1"; }
# package makes NAME.rpm from the rest of a configuration for nfpm.
package() { nfpm package -f <(echo "name: $1" && cat) -p rpm -t "$1.rpm" >/dev/null; }
# change shows what rpm and the scriptlets said only if one of them failed.
change() { if ! rpm --root "$root" "$@" >said 2>&1 || grep -qiE 'scriptlet|not started' said; then cat said && false; fi; }

chroot "$root" /bin/busybox --install -s
{ change -i dist/*.rpm || true; } | grep -o 'glibc.* is needed'
package glibc <<END
version: "2.28"
version_schema: none
provides: [/bin/sh]
contents: [{src: $1/lib64, dst: /lib64, type: tree}]
END
change -i glibc.rpm dist/*.rpm
inside 'sitebox init --node old --address 127.0.0.1 >init.log 2>&1 || cat init.log'
agent() { echo "$root/proc/$(cat "$root/var/lib/sitebox/agent.pid")"; }
grep -om1 'libc-.*' "$(agent)/maps"
inside "sbatch -QW --mem=50 -o out --wrap 'srun echo a job and its step ran'; cat out"

inside "sbatch -Q --mem=50 -o long --wrap 'srun sh -c \"echo began; until [ -e go ]; do sleep 0.1; done; echo ended\"'
  until grep -qs began long; do sleep 0.1; done"
# The next release is this one, with a longer binary and the same scriptlets.
cat "$root/usr/bin/sitebox" - <<<"a later release" >later && chmod 755 later
rpm -qp --qf '%{POSTIN}' dist/*.rpm >postin && rpm -qp --qf '%{PREUN}' dist/*.rpm >preun
package sitebox <<END
version: 999.0.0
contents: [{src: later, dst: /usr/bin/sitebox}]
scripts: {postinstall: postin, preremove: preun}
END
change -U sitebox.rpm
cmp later "$(agent)/exe" && echo the agent is the new binary
inside "touch go; while squeue -h | grep -q .; do sleep 0.1; done; sacct -nPXD -j 2 -o State | cat - long | xargs"

change -e sitebox
find "$root"/{etc,usr} \( -name '*sitebox*' -o -name sbatch \) -printf 'left: %P\n'
grep -las 'sitebox.agent' "$root"/proc/[0-9]*/cmdline || true
inside 'ls /var/lib/sitebox/node.toml'
