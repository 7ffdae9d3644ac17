//go:build cluster

package mpi

import (
	"testing"

	"sitebox/test/site"
)

func TestAnXClientReachesTheUsersDisplay(t *testing.T) {
	site.Need(t, "Xvfb", "xauth", "xdpyinfo", "ssh")
	// The nodes are other hosts, where the display's name leads nowhere: it has no socket among the files that they share.
	sh := lab(t).As("user1")
	sh.Run("xauth -q -f authority add :7 . 00112233445566778899aabbccddeeff 2>/dev/null")
	background(sh, "exec Xvfb :7 -auth authority -screen 0 321x123x24 -noreset -nolock -listen tcp -nolisten unix")
	sh.Refuse("env -u DISPLAY srun --x11 true", "DISPLAY is not set")
	sh.Refuse("DISPLAY=:8 salloc --x11 true", "cannot reach the display")
	sh.Refuse("DISPLAY=screen srun --x11 true", "HOST:NUMBER")

	sh.Setup += "\nexport DISPLAY=:7 XAUTHORITY=$PWD/authority"
	sh.Write("size", "#!/bin/sh\nxdpyinfo 2>/dev/null | grep -m1 -o 321x123 || echo none\n")
	sh.Await("./size", "321x123")
	sh.Expect("srun -Q -w n2 ./size", "none")
	sh.Expect("srun -Q --x11 -w n2,n3 ./size", "321x123\n321x123")
	sh.Expect("srun -Q --x11=last -l -w n2,n3 ./size | sort", "0: none\n1: 321x123")
	sh.Expect("salloc -Q --x11 -w n2,n3 srun ./size", "321x123\n321x123")
	sh.Expect("echo './size; srun -N1 -n1 -w n3 ./size' | salloc -Q --x11 -w n2,n3", "321x123\n321x123")
	sh.Expect("DISPLAY=localhost:7 srun -Q --x11 -w n2 ./size", "321x123") // as after ssh -X
	sh.Expect("DISPLAY=localhost:7 sitebox ssh "+hold(sh, "-w n2")+" -Y $PWD/size", "321x123")

	// The job has a cookie of its own, and nothing else will do there.
	sh.Expect("srun -Q --x11 -w n2 sh -c 'xauth list | wc -l; xauth list | grep -c 00112233; XAUTHORITY=/dev/null ./size'", "1\n0\nnone")
}
