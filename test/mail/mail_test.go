//go:build cluster

package mail

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sitebox/test/site"
)

const quiet = "-o /dev/null "

func useServer(s *site.Site, address string) {
	s.Run("set -e; for pair in 'server " + address + "' 'user lab' 'password s3cret' 'domain lab.example'; do sitebox config set mail.$pair; done")
}

func mustHave(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestThroughAServer(t *testing.T) {
	smtp := newServer(t)
	smtp.start()
	s := site.Start(t)
	mustHave(t, s.Run("script -qec 'sbatch "+quiet+"--mail-type=BEGIN -H --wrap true' /dev/null"), "no mail will be sent", "mail.server")
	useServer(s, smtp.address)
	mustHave(t, s.Run("sitebox mail --try ada"), "mail, through "+smtp.address+": sent")
	s.Refuse("sitebox mail --try stranger", "not sent", "550")

	plain := s.Submit(quiet + "-J plain --mail-type=ALL --mail-user=ada,stranger,bo@elsewhere.example --wrap true")
	failing := s.Submit(quiet + "-J failing --mail-type=FAIL --mail-user=latecomer --wrap 'exit 3'")
	s.Submit(quiet + "-J orphan --mail-type=ALL -d afterok:" + failing + " --wrap true")
	s.Submit(quiet + "-J silent --mail-type=FAIL --wrap true")
	s.Submit(quiet + "-J unknown --mail-type=END --mail-user=stranger --wrap true")
	array := s.Submit(quiet + "-J sweep --mail-type=BEGIN,END -a 1-20 --wrap '[ $SLURM_ARRAY_TASK_ID != 7 ]'")
	s.Submit(quiet + "-J each --mail-type=END,ARRAY_TASKS -a 1-3 --wrap true")
	s.Submit(quiet + `--mail-type=END -J $'evil\r\nBcc: thief@evil.example\r\n\r\n.\r\nMAIL FROM:<x> =?utf-8?q?hidden?= ünï' --wrap true`)
	again := s.Submit(quiet + "-J again --mail-type=REQUEUE --wrap 'sleep 1000'")
	s.Await("squeue -h -o %T -j "+again, "RUNNING")
	s.Run("scontrol requeuehold " + again)

	smtp.await("Job_id=" + plain + " Name=plain Began")
	end := smtp.await("Job_id=" + plain + " Name=plain Ended")
	mustHave(t, end.subject, "COMPLETED, ExitCode 0")
	mustHave(t, end.text, s.Run("seff "+plain), "CPU Efficiency")
	if to := end.Get("X-RcptTo"); to != "ada@lab.example, bo@elsewhere.example" {
		t.Errorf("it went to %s", to)
	}
	mustHave(t, smtp.await("Name=failing Failed").subject, "FAILED, ExitCode 3")
	smtp.await("Name=orphan Invalid dependency")
	smtp.await("Name=again Requeued")
	mustHave(t, smtp.await("Job_id="+array+"_* ("+array+") Name=sweep Ended, 1 of 20").text, "Did not complete: 7")

	evil := smtp.await("Name=evil")
	mustHave(t, evil.subject, "Bcc: thief@evil.example", "=?utf-8?q?hidden?= ünï")
	if to := evil.Get("X-RcptTo"); evil.Get("Bcc") != "" || strings.Contains(to, "thief") || strings.Contains(evil.text, "\nBcc") {
		t.Errorf("the job's name has become more than text: %v\n%s", evil.Header, evil.text)
	}

	s.Await("squeue -h -n each; sitebox mail | head -1 | grep -o '[0-9]* waiting'", "0 waiting")
	for name, want := range map[string]int{"plain": 2, "failing": 1, "silent": 0, "unknown": 0, "sweep": 2, "each": 3, "orphan": 1, "again": 1} {
		if got := len(smtp.about("Name=" + name + " ")); got != want {
			t.Errorf("%s had %d mails, not %d", name, got, want)
		}
	}
}

func TestTheSecretsAreTheAdministrators(t *testing.T) {
	site.NeedUsers(t)
	s := site.Start(t)
	useServer(s, "127.0.0.1:1")
	s.Run("sitebox config set mail.webhook http://127.0.0.1:1/s3cret; sitebox config set operators user2")
	for _, user := range []string{"user1", "user2"} {
		s.As(user).Expect("{ sitebox config; sitebox status --json; scontrol show config; } | grep -c s3cret; true", "0")
		s.As(user).Refuse("sitebox config set mail.server 127.0.0.1:2", "administrator")
		s.As(user).Refuse("sitebox mail --try ada", "administrator")
	}
	s.As("user2").Run("scontrol update PartitionName=pg MaxTime=2:00:00")
	s.Expect("sitebox config get mail.password", "s3cret")
}

// The server at first takes connections and says nothing, and then is away while the scheduler dies.
func TestMailWaitsAndHoldsNothingUp(t *testing.T) {
	smtp := newServer(t)
	mute, err := net.Listen("tcp", smtp.address)
	if err != nil {
		t.Fatal(err)
	}
	s := site.Start(t)
	useServer(s, smtp.address)
	s.Run("for i in 1 2 3; do sbatch -Q --wait -J early --mail-type=END " + quiet + "--wrap true; done")
	mustHave(t, s.Run("sitebox mail"), "3 waiting")
	s.Kill(s.Status().Scheduler)
	mute.Close()
	s.Restart()
	s.Await("sitebox mail | grep -c '3 waiting: .*refused'", "1")
	smtp.start()
	s.Await("sitebox mail | head -1 | grep -o '[0-9]* waiting'", "0 waiting")
	if got := len(smtp.about("Name=early Ended")); got != 3 {
		t.Errorf("%d mails arrived", got)
	}
}

func TestThroughSendmailAndAWebhook(t *testing.T) {
	var mu sync.Mutex
	var posts []string
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var post struct{ Text string }
		err := json.NewDecoder(r.Body).Decode(&post)
		mu.Lock()
		defer mu.Unlock()
		if posts = append(posts, post.Text); err != nil || len(posts) == 1 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	}))
	defer hook.Close()
	s := site.Start(t)
	s.Run(`mkdir -m 755 bin; chmod 755 .; printf '#!/bin/sh\ncd %s; echo "$@" >arguments; cat >new; mv new letter\n' $PWD >bin/sendmail; chmod 777 bin/sendmail
		sitebox config set mail.sendmail $PWD/bin/sendmail; sitebox config set mail.from lab@lab.example`)
	s.Refuse("sitebox mail --try ada", "another user can change")
	s.Run("chmod 755 bin/sendmail; sitebox config set mail.webhook " + hook.URL)
	mustHave(t, s.Run("script -qec 'sbatch "+quiet+"--mail-type=END --mail-user=-oQ/tmp -H --wrap true' /dev/null"), "not a user's name or a mail address")

	s.Submit(quiet + "-J '<!channel> ``` & co' --mail-type=END --mail-user=ada --wrap true")
	s.Await("cat letter >/dev/null && cat arguments", "-i -f lab@lab.example -- ada")
	mustHave(t, read(t, filepath.Join(s.Work, "letter")).subject, "Name=<!channel> ``` & co Ended")
	s.Await("sitebox mail | grep -c ' 0 waiting$'", "2")
	mu.Lock()
	defer mu.Unlock()
	if len(posts) != 2 || strings.Count(posts[1], "```") != 2 {
		t.Fatalf("the webhook was posted %q", posts)
	}
	mustHave(t, posts[1], "Name=&lt;!channel&gt; ''' &amp; co Ended")
}
