package people

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"sitebox/internal/api"
	"sitebox/internal/atomicfile"
	"sitebox/node/account"
	"sitebox/scratch"
)

// maxKeyFile bounds the authorized_keys that is edited.
const maxKeyFile = 1 << 20

// replaceKeys takes some lines out of a user's authorized_keys and puts others in, with that user's rights. The rest stays.
func replaceKeys(name string, out, in []string) error {
	if len(out)+len(in) == 0 {
		return nil
	}
	who, err := account.Find(api.User{Name: name}, "")
	if err != nil {
		return err
	}
	path := filepath.Join(who.Home, ".ssh", "authorized_keys")
	return scratch.Owner{UID: who.UID, GID: who.GID, Groups: who.Groups}.Do(func() error {
		old, err := readLines(path)
		if err != nil {
			return err
		}
		lines := slices.DeleteFunc(slices.Clone(old), func(line string) bool { return slices.Contains(out, line) && !slices.Contains(in, line) })
		for _, key := range in {
			if !slices.Contains(lines, key) {
				lines = append(lines, key)
			}
		}
		if slices.Equal(lines, old) {
			return nil
		}
		if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		return atomicfile.Write(path, []byte(strings.Join(append(lines, ""), "\n")), 0o600)
	})
}

func readLines(path string) (lines []string, err error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxKeyFile {
		return nil, fmt.Errorf("%s is not a plain file of up to %d MB", path, maxKeyFile>>20)
	}
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFile))
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines, err
}
