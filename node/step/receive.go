package step

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"sitebox/internal/api"
	"sitebox/internal/wire"
)

// receive is [api.ReceiveService]. The file appears whole or not at all.
func receive() error {
	answer := func(err error) error {
		text := ""
		if err != nil {
			text = err.Error()
		}
		return wire.WriteFrame(os.Stdout, text)
	}
	in := bufio.NewReader(os.Stdin)
	var d api.Delivery
	if err := wire.ReadFrame(in, wire.MaxRequest, &d); err != nil {
		return err
	}
	if d.InTmpDir {
		d.Path = os.TempDir() + "/" + d.Path
	}
	if info, err := os.Stat(d.Path); err == nil && info.IsDir() {
		d.Path = filepath.Join(d.Path, d.Name)
	}
	if info, err := os.Lstat(d.Path); err == nil && !d.Force {
		return answer(fmt.Errorf("%s: File exists", d.Path))
	} else if err == nil && !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink {
		return answer(fmt.Errorf("%s is not a plain file", d.Path))
	}
	temp, err := os.CreateTemp(filepath.Dir(d.Path), ".sbcast.*")
	if err != nil {
		return answer(fmt.Errorf("%s: %s", d.Path, strerror(errors.Unwrap(err))))
	}
	defer os.Remove(temp.Name())
	if err := answer(nil); err != nil {
		return err
	}
	if err := errors.Join(copyFrames(temp, in), temp.Chmod(d.Mode.Perm()), temp.Close()); err != nil {
		return answer(err)
	}
	if d.Modified != 0 {
		if err := os.Chtimes(temp.Name(), d.Modified.Std(), d.Modified.Std()); err != nil {
			return answer(err)
		}
	}
	return answer(os.Rename(temp.Name(), d.Path))
}

// copyFrames reads to the end even if it cannot write, so that the sender gets to hear why.
func copyFrames(to io.Writer, from io.Reader) (failure error) {
	for {
		var data []byte
		if err := wire.ReadFrame(from, wire.MaxRequest, &data); err != nil {
			return err
		}
		if len(data) == 0 {
			return failure
		}
		if failure == nil {
			_, failure = to.Write(data)
		}
	}
}
