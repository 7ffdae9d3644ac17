//go:build cluster

package mpi

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sitebox/test/site"
)

func TestSSH(t *testing.T) {
	site.Need(t, "ssh", "scp", "sftp", "ssh-agent")
	s := site.Start(t)
	for name, test := range map[string]func(site.Shell){
		"lands inside the job":       landsInsideTheJob,
		"leaves the rest alone":      leavesTheRestAlone,
		"streams and statuses":       passesStreamsAndStatuses,
		"dies with the job":          diesWithTheJob,
		"the key is the job's alone": keepsTheKeyToItsJob,
		"from outside":               letsTheOwnerIn,
		"terminal":                   givesATerminal,
		"files":                      copiesFiles,
		"ports":                      forwardsPorts,
	} {
		t.Run(name, func(t *testing.T) { test(within(s.Shell, t).As("user1")) })
	}
	t.Run("keys outlast an agent", func(t *testing.T) {
		sh := within(s.Shell, t)
		id := hold(sh, "-w n2,n3")
		sh.Expect("sitebox ssh "+id+" ssh n3 printenv SLURMD_NODENAME", "n3")
		s.Kill("n2")
		s.Restart()
		sh.Await("sitebox ssh "+id+" ssh n3 printenv SLURMD_NODENAME", "n3")
	})
}

func landsInsideTheJob(sh site.Shell) {
	sh.Write("where", "#!/bin/sh\necho $(id -un) $SLURM_JOB_ID $SLURMD_NODENAME $TMPDIR $CUDA_VISIBLE_DEVICES $(sed -E 's,/(main|step0)$,,' /proc/self/cgroup)\n")
	said := strings.Split(inJob(sh, "-w n3 --gpus=1", "set -e; srun ./where; ssh n3 $PWD/where; env -i /usr/bin/ssh n3 $PWD/where"), "\n")
	if len(said) != 3 || said[0] != said[1] || said[0] != said[2] || !strings.HasPrefix(said[0], "user1 ") {
		sh.T.Errorf("a task, ssh and /usr/bin/ssh should find the same:\n%s", strings.Join(said, "\n"))
	}
	expectInJob(sh, "-w n1,n2", "ssh n2 pwd; ssh n1 'ssh n2 type -t module'; ls -A ~ | grep -c ssh; true", "/home/user1\nfunction\n0")
	expectInJob(sh, "-w n1,n2", "ulimit -S -s 4321 -n 321; ssh n2 'ulimit -s; ulimit -n'", "4321\n321")
	expectInJob(sh, "-w n1,n2", "for i in $(seq 12); do ssh n2 echo in & done | uniq -c | xargs", "12 in")
}

func leavesTheRestAlone(sh site.Shell) {
	sh.T.Cleanup(func() { sh.Run("rm -r ~/.ssh") })
	sh.Run(`mkdir -m 700 ~/.ssh; cd ~/.ssh; ssh-keygen -q -t ed25519 -N secret -f mine; echo "n2 $(cat mine.pub)" >known_hosts
		printf 'Host far\n Port 2200\nHost *\n IdentityFile ~/.ssh/mine\n ControlMaster auto\n ControlPersist 60\n ControlPath ~/.ssh/%%h\n' >config; chmod 600 config`)
	// With -G, ssh prints its settings and connects to nothing.
	const elsewhere, files = "for to in far n3 git@n2; do $ssh -T -G $to; done | cksum", "ls -l --full-time ~/.ssh"
	outside, before := sh.Run("ssh=ssh; "+elsewhere), sh.Run(files)
	expectInJob(sh, "-w n1,n2", "for ssh in ssh /usr/bin/ssh; do "+elsewhere+"; done; ssh n2 echo in", outside+"\n"+outside+"\nin")
	sh.Expect(files, before)
}

func passesStreamsAndStatuses(sh site.Shell) {
	ssh := "sitebox ssh " + hold(sh, "")
	sh.Expect(ssh+" 'echo out; echo err >&2; exit 3' 2>err; echo $?; cat err", "out\n3\nerr")
	sh.Expect(ssh+" 'kill -9 $$'; echo $?", "255")
	sh.Expect("seq 2000000 | "+ssh+" cat | cksum", sh.Run("seq 2000000 | cksum"))
	sh.Expect(ssh+" yes | head -1", "y")
	sh.Expect("ssh-keygen -q -t ed25519 -N '' -C own -f key; ssh-agent sh -c 'ssh-add -q key; "+ssh+" -A ssh-add -l; ssh-agent -k >/dev/null' | cut -d' ' -f3", "own")
}

func diesWithTheJob(sh site.Shell) {
	id := sh.Submit(`-w n1,n2 -o out --wrap "ssh n2 'setsid sleep 1000 </dev/null >/dev/null 2>&1 & echo \$!' >left; ssh n2 'echo \$\$; exec sleep 1000' >held"`)
	sh.Await("cat held | wc -l", "1")
	var left, held int
	if _, err := fmt.Sscan(sh.Run("cat left held"), &left, &held); err != nil || !site.Alive(left) || !site.Alive(held) {
		sh.T.Fatalf("processes %d and %d should both run while the job does (%v)", left, held, err)
	}
	sh.Await("scancel "+id+"; squeue -h -j "+id, "")
	if site.Alive(left) || site.Alive(held) {
		sh.T.Errorf("process %d or %d has outlived its job", left, held)
	}
}

func keepsTheKeyToItsJob(sh site.Shell) {
	id := hold(sh, "-w n1,n2")
	sh.Run("sitebox ssh " + id + " 'ssh n2 true && cat $TMPDIR/.ssh_key' >key")
	// login offers a copy of the key on the way that ssh takes inside a job.
	login := func(user, job, node string) string {
		return fmt.Sprintf(`install -m 600 key $USER.key; /usr/bin/ssh -F /dev/null -i $USER.key -o BatchMode=yes -o LogLevel=error `+
			`-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o "ProxyCommand=sitebox _ssh connect $SITEBOX_DIR %s %%h" %s@%s echo in`, job, user, node)
	}
	sh.Run("chmod 644 key")
	sh.Expect(login("user1", id, "n2"), "in")
	sh.Refuse(login("user1", id, "n3"), "not a node of job")
	sh.Refuse(login("user2", id, "n2"), "Permission denied (publickey)")
	other := sh.As("user2")
	other.Refuse(login("user1", id, "n2"), "is user1's")
	other.Refuse("sitebox ssh "+id+" true", "is user1's")
	other.Refuse("sitebox ssh --proxy "+id+" </dev/null", "is user1's")

	next := hold(sh, "-w n2,n3")
	sh.Refuse(login("user1", next, "n2"), "Permission denied (publickey)")
	kept := "ls $SITEBOX_DIR/spool/" + id + "/ssh_keys $SITEBOX_DIR/scratch/jobs/" + id + "/.ssh_key 2>/dev/null | wc -l"
	sh.Expect(kept, "2")
	sh.Await("scancel "+id+"; squeue -h -j "+id, "")
	sh.Refuse(login("user1", id, "n2"), "is not running")
	sh.Await(kept, "0")
}

// proxied are the options of a client that knows nothing of the job but its ProxyCommand.
func proxied(job string) string {
	return " -F /dev/null -o LogLevel=error -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o 'ProxyCommand=sitebox ssh --proxy " + job + "' "
}

func letsTheOwnerIn(sh site.Shell) {
	id := hold(sh, "-w n2,n3 -J notebook")
	const where = " printenv SLURM_JOB_ID SLURMD_NODENAME | xargs"
	sh.Expect("sitebox ssh "+id+where, id+" n2")
	sh.Expect("sitebox ssh -w n3 notebook"+where, id+" n3")
	sh.Expect("ssh"+proxied("notebook")+"anyone@anything"+where, id+" n2")
	sh.Refuse("sitebox ssh -w n1 "+id, "not a node of job", "n[2-3]")
	sh.Refuse("sitebox ssh nonesuch", "no running job named")
	sh.Refuse("sitebox ssh 99", "there is no job 99")
	held := sh.Submit("--hold --wrap true")
	sh.Refuse("sitebox ssh "+held, "PENDING")
	sh.Run("scancel " + held)
	hold(sh, "-J notebook")
	sh.Refuse("sitebox ssh notebook", "2 running jobs", id)
}

func givesATerminal(sh site.Shell) {
	site.Need(sh.T, "expect")
	sh.Write("drive", `set timeout 90
		proc see {text} { expect -ex $text {} default { exit 1 } }
		set stty_init "rows 31 cols 97"
		spawn sitebox ssh `+hold(sh, "")+`
		send "stty size\r"; see "31 97"
		exec stty rows 40 cols 120 <$spawn_out(slave,name)
		send "until stty size | grep -x '40 120' | tr ' ' x | grep x; do sleep 0.1; done\r"; see "40x120"
		send "sh -c 'echo \$((6*7))begun; exec sleep 1000'\r"; see "42begun"
		send "\003"; see "^C"
		send "sleep 1000 & exit 5\r"; expect eof
		exit [expr {[lindex [wait] 3] != 5}]`)
	sh.Run("expect drive")
}

func copiesFiles(sh site.Shell) {
	id := hold(sh, "-w n1,n2")
	tmp := sh.Run("sitebox ssh -w n2 " + id + " printenv TMPDIR")
	sh.Run("seq 300000 >data")
	sh.Run(fmt.Sprintf("sitebox ssh %s scp $PWD/data n2:%s/sent", id, tmp))
	sh.Run("echo get " + tmp + "/sent back | sftp -b -" + proxied("-w n2 "+id) + "job && cmp data back")
	sh.Refuse("scp"+proxied(id)+"job:/etc/shadow .", "ermission denied")
}

func forwardsPorts(sh site.Shell) {
	site.Need(sh.T, "python3", "curl")
	sh.Write("page", "from inside")
	id := sh.Submit("-w n2 -o log --wrap 'exec python3 -u -m http.server --bind 127.0.0.1 0'")
	sh.T.Cleanup(func() { sh.Await("scancel "+id+"; squeue -h -j "+id, "") })
	sh.Await("grep -c 'port [0-9]' log", "1")
	background(sh, "exec sitebox ssh -N -L $PWD/socket:127.0.0.1:$(grep -oP 'port \\K[0-9]+' log) "+id)
	sh.Await("curl -s --noproxy '*' --unix-socket socket http://localhost/page", "from inside")

	outside := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "from outside") }))
	defer outside.Close()
	background(sh, fmt.Sprintf("exec sitebox ssh -N -R 0:%s %s 2>said", outside.Listener.Addr(), id))
	sh.Await("grep -c 'Allocated port' said", "1")
	sh.Expect("sitebox ssh "+id+` "curl -s --noproxy '*' 127.0.0.1:$(grep -oP 'Allocated port \K[0-9]+' said)"`, "from outside")
}
