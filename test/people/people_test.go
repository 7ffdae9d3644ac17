//go:build cluster

package people

import (
	"strings"
	"testing"

	"sitebox/test/lab"
	"sitebox/test/site"
)

const accountFiles = "cat /etc/passwd /etc/group /etc/shadow | cksum; ls /home"

// matches returns a script that prints whether the system's own crypt takes a password for a user's.
func matches(user, password string) string {
	return `perl -e '$hash = (getpwnam shift)[1]; print crypt(shift, $hash) eq $hash ? "yes" : "no"' ` + user + " " + password
}

func TestAccounts(t *testing.T) {
	site.Need(t, "perl", "ssh-keygen", "script")
	l, ash, birch, cedar := lab.Start(t)
	everywhere := func(script, want string) {
		t.Helper()
		for _, m := range l.Machines {
			m.Expect(script, want)
		}
	}
	pictures := func() (all string) {
		for _, m := range l.Machines {
			all += m.Run(accountFiles)
		}
		return all + ash.Run("sitebox user list")
	}
	key := ash.Run("ssh-keygen -q -t ed25519 -N '' -C laptop -f key; cat key.pub")

	ash.Part("one uid that is free on every node, with a key", func() {
		cedar.Host.AddUser("squatter", 70000)
		ash.Run("sitebox user add --key key.pub --full-name 'Bo Ödegård' bo")
		everywhere("getent passwd bo; stat -c '%U %a' /home/bo/.ssh/authorized_keys; cat /home/bo/.ssh/authorized_keys",
			"bo:x:70001:70001:Bo Ödegård:/home/bo:/bin/bash\nbo 600\n"+key)
		ash.Login("bo").Expect("srun -Q -N3 id -u | uniq", "70001")
	})
	ash.Part("a first password works, and is nowhere in clear", func() {
		birch.Run("printf 'open-%s\n' sesame | sitebox user add --password cy")
		invented := ash.Run("sitebox user add di 2>/dev/null | awk '/^di/ {print $3}'")
		everywhere(matches("cy", "open-sesame")+";"+matches("cy", "other")+";"+matches("di", invented)+"; getent shadow cy | cut -d: -f3", "yesnoyes0")
		everywhere("grep -rlsF -e open-sesame -e "+invented+" --devices=skip --exclude-dir=bin /srv /etc; true", "")
	})
	ash.Part("a password is asked for on a terminal, which Ctrl-C leaves as it was", func() {
		typing := func(keys string) string {
			return `rm -f shown; { until grep -qs password: shown; do sleep 0.05; done; printf '` + keys + `'; } |
				script -qfc 'sitebox user add --password --uid 5000 typist; stty -a' shown >/dev/null; `
		}
		ash.Expect(typing(`half\003`)+"grep -c -e 'no password was given' -e ' echo ' shown", "2")
		ash.Expect(typing(`hidden\rhidden\r`)+"tail -n +2 shown | grep -c hidden || true;"+matches("typist", "hidden"), "0\nyes")
	})
	ash.Part("a clash changes nothing", func() {
		birch.Run("groupadd lab7; mkdir /home/ghost")
		before := pictures()
		ash.Refuse("sitebox user add eve squatter", "squatter on cedar: there is an account of that name already, with uid 70000", "--existing")
		ash.Refuse("sitebox user add --uid 2002 eve", "eve on birch: uid 2002 belongs to alice")
		ash.Refuse("sitebox user add lab7 ghost", "group of that name", "/home/ghost is there already")
		ash.Refuse("sitebox user add bo", "has that account already")
		ash.Refuse("sitebox user add --existing root daemon", "root on ash: it is the name of a system account", "daemon on ash")
		ash.Refuse("sitebox user add 'x:0:0'", "cannot be a user's name")
		ash.Refuse("sitebox user add --key key eve", "private key")
		ash.Refuse("sitebox user remove bo alice", "did not make an account named \"alice\"")
		ash.Login(lab.User).Refuse("sitebox user add eve", "only root")
		ash.Run("sitebox user add --dry-run eve")
		if after := pictures(); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
	})
	ash.Part("an account of one node is given to the others", func() {
		ash.Host.AddUser("flo", 3000)
		ash.Run("sitebox user add --existing flo alice")
		everywhere("id -u flo", "3000")
		cedar.Expect("id -u alice", "2003")
	})
	ash.Part("a roster", func() {
		ash.Write("/srv/class.csv", "Physics 101;;\r\n;;\r\nName;E-Mail;Password\r\n\"M\xfcller, Gus\";GMueller@uni.example;first-one\r\n\r\nBo;bo@uni.example;\r\nHal Li;hli@uni.example;\r\n")
		before := pictures()
		ash.Expect("sitebox user import --dry-run class.csv 2>/dev/null | tr -s ' '",
			"USER UID LOGIN FULL NAME\ngmueller 70004 password Gus Müller\nhli 70005 a new password Hal Li\nbo 70001 (there already) Bo Ödegård")
		if pictures() != before {
			t.Error("the dry run changed something")
		}
		ash.Run("sitebox user import class.csv")
		everywhere("getent passwd gmueller hli | cut -d: -f1,3,5;"+matches("gmueller", "first-one"), "gmueller:70004:Gus Müller\nhli:70005:Hal Li\nyes")
		ash.Expect("sitebox user import class.csv 2>/dev/null | grep -c 'there already'", "3")
	})
	ash.Part("a node that was off, or joins, catches up, and keeps a changed password", func() {
		cedar.Run("echo cy:changed | chpasswd; sitebox stop")
		if said := ash.Run("sitebox user add ivy"); !strings.Contains(said, "Not done on cedar for ivy: it cannot be reached") {
			t.Errorf("it said:\n%s", said)
		}
		cedar.StartAgent()
		cedar.Await("id -u ivy;"+matches("cy", "changed"), "70006\nyes")
		dogwood := l.Add("dogwood")
		dogwood.Host.AddUser("di", 4000)
		dogwood.Join(ash)
		dogwood.Await("id -u bo ivy di; cat /home/bo/.ssh/authorized_keys", "70001\n70006\n4000\n"+key)
		ash.Await("sitebox user list 2>&1 | grep 'Not done'", "Not done on dogwood for di: there is an account of that name already, with uid 4000")
	})
	ash.Part("remove locks, keys too, and keeps the files", func() {
		bo := ash.Login("bo")
		job := bo.Run("touch thesis; sbatch --parsable --begin=now+1hour --wrap true")
		ash.Run("sitebox user remove bo cy")
		everywhere("getent shadow bo cy | awk -F: '{print substr($2, 1, 1), $8}'; cat /home/bo/.ssh/authorized_keys; su bo -c true 2>&1 | grep -c expired", "! 1\n! 1\n1")
		ash.Expect("ls /home/bo/thesis; squeue -h -o %r -j "+job, "/home/bo/thesis\nJobHeldAdmin")
		bo.Refuse("srun true", "locked")
		ash.Refuse("sitebox user add bo", "locked account")
		ash.Run("sitebox user add --existing bo cy")
		everywhere("su bo -c 'cat ~/.ssh/authorized_keys'", key)
		ash.Expect(matches("cy", "open-sesame"), "yes")
		ash.Expect("sitebox user add --existing --key key.pub cy >/dev/null; su cy -c 'cat ~/.ssh/authorized_keys'", key)
	})
}

// The test's own copy of /etc is all that is at stake here.
func TestTheDemoLeavesAccountsAlone(t *testing.T) {
	site.NeedUsers(t)
	s := site.Start(t)
	before := s.Run(accountFiles)
	s.Refuse("sitebox user add bob", "no node can make accounts", "demo")
	s.Expect(accountFiles, before)
}
