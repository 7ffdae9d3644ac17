package stage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sitebox/internal/wire"
)

// metered is a connection that breaks once so many bytes have crossed it.
type metered struct {
	net.Conn
	left, moved int
}

func (m *metered) spend(p []byte, move func([]byte) (int, error)) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := move(p[:min(len(p), m.left)])
	if m.left, m.moved = m.left-n, m.moved+n; m.left == 0 {
		return n, errors.Join(io.ErrClosedPipe, m.Close())
	}
	return n, err
}

func (m *metered) Read(p []byte) (int, error)  { return m.spend(p, m.Conn.Read) }
func (m *metered) Write(p []byte) (int, error) { return m.spend(p, m.Conn.Write) }

const unbroken = 1 << 40

// trip is a directory at home, and its copy.
type trip struct {
	*testing.T
	home string
	Copy
}

func newTrip(t *testing.T) trip {
	node := t.TempDir()
	return trip{t, t.TempDir(), Copy{Dir: node + "/copy", Ledger: node + "/ledger", Strays: "above"}}
}

// exchange returns how many bytes it took, and whether it got to the end.
func (t trip) exchange(limit int, atHome func(io.ReadWriter), here func(Copy, io.ReadWriter, *meter) ([]string, error)) (int, bool) {
	far, near := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer far.Close()
		atHome(far)
	}()
	conn := &metered{Conn: near, left: limit}
	_, err := here(t.Copy, conn, &meter{})
	near.Close()
	<-done
	if _, failed := errors.AsType[failure](err); failed {
		t.Fatal(err)
	}
	return conn.moved, err == nil
}

func (t trip) out(limit int) (int, bool) {
	return t.exchange(limit, func(conn io.ReadWriter) { offer(t.home, "", conn) }, fetch)
}

func (t trip) back(limit int) (int, bool) {
	return t.exchange(limit, func(conn io.ReadWriter) { accept(Homecoming{Dir: t.home, Tag: "job"}, conn) }, giveBack)
}

func (t trip) write(path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func (t trip) read(dir string) map[string]string {
	files := map[string]string{}
	if err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			content, _ := os.ReadFile(path)
			files[strings.TrimPrefix(path, dir+"/")] = string(content)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return files
}

func TestNoEditIsLostHoweverTheExchangesAreCut(t *testing.T) {
	for seed := range uint64(6) {
		dice, trip := rand.New(rand.NewPCG(seed, 1)), newTrip(t)
		scribble := func(dir, who string) map[string]string {
			written := map[string]string{}
			for range 6 {
				name := fmt.Sprint([]string{"", "a/", "a/b/"}[dice.IntN(3)], dice.IntN(4))
				written[name] = strings.Repeat(who+name, dice.IntN(3)*30_000+1) + strings.Repeat("\x00", dice.IntN(2)*pieceSize)
				trip.write(dir+"/"+name, written[name])
			}
			return written
		}
		persist := func(exchange func(int) (int, bool)) {
			for limit, over := 0, false; !over; {
				limit += 1 + dice.IntN(300_000)
				_, over = exchange(limit)
			}
		}
		want := scribble(trip.home, "first")
		if persist(trip.out); !maps.Equal(trip.read(trip.Dir), want) {
			t.Fatalf("seed %d: the copy differs", seed)
		}
		edits, results := scribble(trip.home, "home."), scribble(trip.Dir, "node.")
		persist(trip.back)
		maps.Copy(want, edits)
		for name, content := range results {
			if _, edited := edits[name]; edited {
				name += ".job"
			}
			want[name] = content
		}
		if got := trip.read(trip.home); !maps.Equal(got, want) {
			t.Fatalf("seed %d: home has %d files, and not the %d that it should", seed, len(got), len(want))
		}
	}
}

func TestAnExchangeGoesOnWhereItWasCut(t *testing.T) {
	const size = 16 * pieceSize
	trip := newTrip(t)
	trip.write(trip.home+"/big", strings.Repeat("x", size))
	trip.out(size * 3 / 4)
	if moved, over := trip.out(unbroken); !over || moved > size/2 {
		t.Errorf("the second try moved %d bytes of %d, and ended: %v", moved, size, over)
	}
	if moved, over := trip.back(unbroken); !over || moved > 100 {
		t.Errorf("with no results, %d bytes were moved", moved)
	}
}

func TestAClosedDirectoryIsClosedAfterACut(t *testing.T) {
	trip := newTrip(t)
	trip.out(unbroken)
	trip.write(trip.Dir+"/big", strings.Repeat("x", pieceSize))
	if err := os.Mkdir(trip.Dir+"/closed", 0o500); err != nil {
		t.Fatal(err)
	}
	trip.back(pieceSize / 2)
	trip.back(unbroken)
	if info, err := os.Stat(trip.home + "/closed"); err != nil || info.Mode().Perm() != 0o500 {
		t.Errorf("it is %v, %v", info, err)
	}
}

func TestALaterResultReplacesAnEarlierOne(t *testing.T) {
	trip := newTrip(t)
	trip.out(unbroken)
	trip.write(trip.home+"/taken", "home")
	for _, content := range []string{"1", "2"} {
		trip.write(trip.Dir+"/free", content)
		trip.write(trip.Dir+"/taken", content)
		trip.back(unbroken)
	}
	if got, want := trip.read(trip.home), map[string]string{"free": "2", "taken": "home", "taken.job": "2"}; !maps.Equal(got, want) {
		t.Errorf("home has %v", got)
	}
}

func TestWhatAJobPutsBesideItsCopyComesHome(t *testing.T) {
	trip := newTrip(t)
	trip.write(trip.home+"/in", "in")
	trip.out(unbroken)
	trip.write(trip.Dir+"/../results/a", "dear")
	if err := errors.Join(os.Link(trip.Dir+"/../results/a", trip.Dir+"/../b"), os.Rename(trip.Dir, trip.Dir+"2")); err != nil {
		t.Fatal(err)
	}
	trip.back(unbroken)
	want := map[string]string{"in": "in", "above/results/a": "dear", "above/b": "dear", "above/copy2/in": "in"}
	if got := trip.read(trip.home); !maps.Equal(got, want) {
		t.Errorf("home has %v", got)
	}
}

func TestAPartOfOutputArrivesOnce(t *testing.T) {
	for _, c := range []struct {
		name, had string
		again     bool
		want      string
		added     Added
	}{
		{"the usual case", "12", false, "12abc", Added{Done: true, Size: 5}},
		{"it never arrived", "12", true, "12abc", Added{Done: true, Size: 5}},
		{"half arrived", "12a", true, "12abc", Added{Done: true, Size: 5}},
		{"it arrived, and then another's", "12abcXY", true, "12abcXY", Added{Done: true, Found: true, Size: 5}},
		{"another's came first", "12XY", true, "12XY", Added{Size: 4}},
		{"another wrote the same", "12abc", false, "12abc", Added{Size: 5}},
		{"the file was emptied", "", true, "", Added{}},
	} {
		trip := newTrip(t)
		trip.write(trip.home+"/out", c.had)
		added, err := new(appender).add(t.Context(), wire.Request{}, Addition{Path: trip.home + "/out", At: 2, Data: []byte("abc"), Again: c.again})
		if got := trip.read(trip.home)["out"]; err != nil || added != c.added || got != c.want {
			t.Errorf("%s: the file has %q, and the answer is %+v, %v", c.name, got, added, err)
		}
	}
}
