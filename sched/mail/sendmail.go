package mail

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"sitebox/internal/trust"
)

// Sendmail hands an envelope to this machine's mail program.
func Sendmail(ctx context.Context, program string, e Envelope) error {
	if err := trust.Check(program); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, append([]string{"-i", "-f", e.From, "--"}, e.To...)...)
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
