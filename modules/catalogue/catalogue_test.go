package catalogue

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

func install(t *testing.T, dir string, files Files) {
	t.Helper()
	if err := Install(dir, files); err != nil {
		t.Fatal(err)
	}
	if got, err := read(dir); err != nil || !maps.EqualFunc(got, files, bytes.Equal) {
		t.Fatalf("the copy has %q, %v; want %q", got, err, files)
	}
}

func TestInstallReplacesAndRepairs(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	dir := filepath.Join(t.TempDir(), "catalogue")
	for i := range 4 {
		install(t, dir, Files{"app/" + strconv.Itoa(i): []byte("text")})
	}
	if copies, _ := os.ReadDir(dir + ".copies"); len(copies) != 2 {
		t.Errorf("%d copies are kept, want 2", len(copies))
	}
	if err := os.Truncate(dir+"/app/3", 0); err != nil {
		t.Fatal(err)
	}
	install(t, dir, Files{"app/3": []byte("text")})
	for _, path := range []string{dir + ".copies", dir, dir + "/app", dir + "/app/3"} {
		if info, err := os.Stat(path); err != nil || info.Mode()&0o004 == 0 {
			t.Errorf("%s is not readable by all: %v", path, err)
		}
	}
	for _, bad := range []Files{{"../out": nil}, {"/abs": nil}, {"a": nil, "a/b": nil}} {
		if err := Install(dir, bad); err == nil || !slices.Equal(Present(dir), []string{"app/3"}) {
			t.Errorf("%q: got %v and %v, want an error and the old copy", bad, err, Present(dir))
		}
	}
}

func TestPresentFollowsTheDisk(t *testing.T) {
	top := t.TempDir()
	dir := top + "/catalogue"
	install(t, dir, Files{
		"cuda/12.4": nil, NeedsFile("cuda/12.4"): []byte(top + "\n" + top + "/cuda\n"), "cuda/.modulerc": nil,
		"settings/1.lua": nil,
	})
	if got := Present(dir); !slices.Equal(got, []string{"settings/1"}) {
		t.Errorf("without cuda: %v", got)
	}
	if err := os.Mkdir(top+"/cuda", 0o755); err != nil {
		t.Fatal(err)
	}
	if got := Present(dir); !slices.Equal(got, []string{"cuda/12.4", "settings/1"}) {
		t.Errorf("with cuda: %v", got)
	}
}

func TestDeadMountIsAskedOnce(t *testing.T) {
	top := t.TempDir()
	install(t, top+"/catalogue", Files{"app/1": nil, NeedsFile("app/1"): []byte(top)})
	revive := make(chan struct{})
	stuck := lookAt(top, func(string) (fs.FileInfo, error) { <-revive; return nil, nil })
	stuck.deadline = time.Now()
	if got := Present(top + "/catalogue"); len(got) > 0 {
		t.Errorf("while the mount is dead: %v", got)
	}
	close(revive)
	<-stuck.done
	if got := Present(top + "/catalogue"); len(got) != 1 {
		t.Errorf("once it is back: %v", got)
	}
}
