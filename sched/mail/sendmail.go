package mail

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// ErrNoProgram means that the machine has no sendmail.
var ErrNoProgram = errors.New("there is no sendmail")

// CheckProgram refuses a sendmail that is missing, or that another user could replace: the agent runs it with its own rights.
func CheckProgram(program string) (real string, err error) {
	if real, err = filepath.EvalSymlinks(program); errors.Is(err, fs.ErrNotExist) {
		return "", ErrNoProgram
	}
	for path := real; err == nil && path != "/"; path = filepath.Dir(path) {
		var info fs.FileInfo
		if info, err = os.Stat(path); err != nil {
			break
		}
		owner := int(info.Sys().(*syscall.Stat_t).Uid)
		if owner != 0 && owner != os.Geteuid() || info.Mode()&0o022 != 0 && info.Mode()&fs.ModeSticky == 0 {
			err = fmt.Errorf("%s is not run, because others can change %s", program, path)
		}
	}
	return real, err
}

// Sendmail hands an envelope to this machine's mail program.
func Sendmail(ctx context.Context, program string, e Envelope) error {
	real, err := CheckProgram(program)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, real, append([]string{"-i", "-f", e.From, "--"}, e.To...)...)
	cmd.Args[0] = program // one binary may serve under several names
	cmd.Stdin, cmd.WaitDelay = bytes.NewReader(bytes.ReplaceAll(e.Data, []byte("\r\n"), []byte("\n"))), time.Second
	said, err := cmd.CombinedOutput()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) { // it may have left a child to deliver
		return nil
	}
	err = fmt.Errorf("%s: %w: %.200s", program, err, strings.TrimSpace(string(said)))
	const badData, noUser, noHost = 65, 67, 68 // of sysexits.h
	if slices.Contains([]int{badData, noUser, noHost}, cmd.ProcessState.ExitCode()) {
		return Refuse(err)
	}
	return err
}
