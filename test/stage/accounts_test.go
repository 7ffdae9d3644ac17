//go:build cluster

package stage

import (
	"fmt"
	"testing"

	"sitebox/test/lab"
)

func TestAUserIsOnePersonWhateverTheirNumbers(t *testing.T) {
	l, ash, _, _ := lab.Start(t)
	for i, m := range l.Machines {
		m.Login(lab.User).Run("hostname >where; hostname >/tmp/where")
		ash.Login(lab.User).Expect("srun -Q -w "+m.Name+" sh -c 'id -un; id -u; cat ~/where /tmp/where'", fmt.Sprintf("alice\n%d\n%s\n%[2]s", 2001+i, m.Name))
	}
	ash.KillAgent()
	ash.StartAgent()
}
