package run

import (
	"bytes"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAStreamMayBeMadeNonBlockingUnderSrun(t *testing.T) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	reader, writer := os.NewFile(uintptr(ends[0]), "reader"), os.NewFile(uintptr(ends[1]), "writer")
	defer reader.Close()
	if err := unix.SetNonblock(ends[1], true); err != nil {
		t.Fatal(err)
	}
	sent, written := bytes.Repeat([]byte("0123456789"), 1<<18), make(chan error, 1)
	go func() {
		defer writer.Close()
		written <- new(streams).write(writer, sent)
	}()
	got, _ := io.ReadAll(reader)
	if err := <-written; err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d of %d bytes: %v", len(got), len(sent), err)
	}
}
