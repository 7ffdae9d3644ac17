package state

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"sitebox/internal/api"
)

func TestTimeWarningsComeOnceEach(t *testing.T) {
	s := simulate(t)
	s.addMachine("n1", api.Hardware{Sockets: 1, CoresPerSocket: 4, ThreadsPerCore: 1, Memory: 4000})
	spec := api.Spec{Comment: "2h", TimeLimit: 100 * time.Minute, MailType: []string{"END", "TIME_LIMIT", "TIME_LIMIT_90", "TIME_LIMIT_50"}}
	for _, array := range []string{"", "1-3"} {
		if _, err := s.sbatch(api.User{Name: "ada"}, api.Submission{Spec: spec, Array: array}); err != nil {
			t.Fatal(err)
		}
	}
	for range 120 {
		s.advance(time.Minute, func() {})
		due, _ := s.TimeWarnings(s.now)
		s.commit(Command{Post: &Post{Warnings: due}})
	}
	var got []string
	for _, letter := range s.Letters() {
		got = append(got, fmt.Sprint(letter.At.Sub(epoch).Minutes(), " ", letter.Event, " ", letter.WholeArray))
	}
	slices.Sort(got)
	want := []string{
		"100 END false", "100 END true", "100 TIME_LIMIT false", "100 TIME_LIMIT true",
		"50 TIME_LIMIT_50 false", "50 TIME_LIMIT_50 true", "90 TIME_LIMIT_90 false", "90 TIME_LIMIT_90 true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheOutboxIsBoundedAndEachChannelEmptiesItsOwn(t *testing.T) {
	s := simulate(t)
	s.set("mail.webhook", "https://chat.example/hook")
	for range MaxLetters + 2 {
		s.commit(Command{Post: &Post{Notice: &api.Notice{To: "ada"}}})
	}
	s.commit(Command{Post: &Post{Done: []uint64{3, 4}, Channel: ByMail}})
	s.commit(Command{Post: &Post{Done: []uint64{3}, Channel: ByWebhook}})
	if left := s.Letters(); len(left) != MaxLetters-1 || left[0].Serial != 4 || left[0].Due != ByWebhook || left[1].Due != ByMail|ByWebhook {
		t.Errorf("%d are left, and the first two are %+v", len(left), left[:2])
	}
}
