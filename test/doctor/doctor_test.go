//go:build cluster

// Package doctor provokes each of the doctor's findings, on machines that share only a network.
package doctor

import (
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sitebox/internal/findings"
	"sitebox/test/gpu/standin"
	"sitebox/test/lab"
	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// found runs a command that prints findings as JSON, and returns them a line each, as "level topic [nodes] cause cure".
func found(sh site.Shell, command string) (lines []string) {
	sh.T.Helper()
	said, _ := sh.Try(command)
	var report struct{ Findings []findings.Finding }
	if err := json.Unmarshal([]byte(said), &report); err != nil {
		sh.T.Fatalf("%s: %v\n%s", command, err, said)
	}
	for _, f := range report.Findings {
		lines = append(lines, fmt.Sprint(f.Level, " ", f.Topic, " ", f.Nodes, " ", f.Cause, " ", f.Cure))
	}
	return lines
}

const doctor, status = "sitebox doctor --json", "sitebox status --json"

// await runs the command until it has a finding that matches each pattern, and none for a pattern that begins with "no ". A star stands for any text.
func await(sh site.Shell, command string, patterns ...string) {
	sh.T.Helper()
	var lines []string
	done := false
	defer func() {
		if !done {
			sh.T.Logf("it last found:\n%s", strings.Join(lines, "\n"))
		}
	}()
	site.Eventually(sh.T, fmt.Sprintf("%s finds %q", command, patterns), func() bool {
		lines = found(sh, command)
		return !slices.ContainsFunc(patterns, func(pattern string) bool {
			pattern, absent := strings.CutPrefix(pattern, "no ")
			return absent == slices.ContainsFunc(lines, func(line string) bool { return matches(pattern, line) })
		})
	})
	done = true
}

func matches(pattern, line string) (ok bool) {
	for piece := range strings.SplitSeq(pattern, "*") {
		if _, line, ok = strings.Cut(line, piece); !ok {
			return false
		}
	}
	return true
}

func TestTheDemoIsHealthy(t *testing.T) {
	s := site.Start(t)
	s.Await("sitebox doctor | tail -n 1", "Nothing is wrong.")
	s.Expect("sitebox status | grep -E '^(Free now|Could start|FAULT|WARNING)' | tr -s ' '",
		"Free now: 2 of 2 a100, 12 of 12 cores, 12 of 12 GB\nCould start now: up to 2 × a100, 4 CPUs, 3.9 GB on n3")
	s.Refuse("sitebox doctor nowhere", "not a directory")

	s.Write("sbatch", "#!/bin/sh\n")
	s.Refuse("PATH=$PWD:$PATH sitebox doctor", "WARNING  Another Slurm", s.Work+"/sbatch", "export PATH=")

	s.Run(`echo 'port = = 1' >>"$SITEBOX_DIR/node.toml"`)
	s.Kill("n1")
	s.Refuse("sitebox doctor", "FAULT    This machine's agent cannot start", "node.toml", "ok       The disks have room", "Not checked")
	s.Run(`sed -i '$d' "$SITEBOX_DIR/node.toml"`)
	s.Refuse("SITEBOX_DIR=$PWD/none sitebox doctor", "in no cluster", "sitebox init")
}

func TestMachinesThatDisagree(t *testing.T) {
	site.Need(t, "ompi_info")
	_, ash, birch, cedar := lab.Start(t)
	await(ash.Shell, doctor, "no fault", "no ports [", "no names [", "no clocks [", "no versions [", "no pmix [", "no disks [", "no majority [")
	confined := !slices.ContainsFunc(found(ash.Shell, doctor), func(line string) bool { return matches("cgroups [*memory", line) })

	shared, alice := site.TempDir(t), ash.Login(lab.User)
	await(alice, doctor+" "+shared, "no directories [")
	await(alice, doctor, "note directories [birch cedar] /home/alice is not shared*--stage")

	other := filepath.Join(shared, "sitebox")
	if said, err := exec.Command("go", "build", "-ldflags=-X sitebox/internal/version.Number=99.0.0", "-o", other, "sitebox").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	ash.Host.AddUser("bob", 3000)
	birch.Run("sitebox stop && SITEBOX_CLOCK_OFFSET=-30s " + other + " start")
	birch.Host.Run(`echo 10.77.0.99 cedar >>/etc/hosts; mount --bind /dev/null "$(ldconfig -p | awk '/libpmix.so.2 / { print $NF }')"`)
	cedar.Run("sitebox stop")
	cedar.Host.Run("mount -t tmpfs none /sys/fs/cgroup")
	cedar.StartAgent()
	cedar.Host.Run(fmt.Sprintf("mkdir -p %s; mount -t tmpfs -o size=20m none %[1]s; cp /dev/zero %[1]s/ 2>/dev/null || :", lab.Dir+"/scratch"))
	wrong := []string{
		"note accounts [birch cedar] bob has no account*sitebox user add bob",
		"note accounts [*alice*2001 on ash; 2002 on birch; 2003 on cedar*usermod",
		"warning clocks [birch]*s behind*timedatectl",
		"warning versions [*99.0.0 on birch*sitebox restart",
		"warning names [birch]*cedar resolves to 10.77.0.99*10.77.0.3 cedar",
		"warning pmix [birch]*apt install libpmix2",
		"warning cgroups [*cedar]*memory*systemd",
		"fault disks [cedar]*scratch*is full*Clear",
	}
	if confined { // this machine has cgroups to lose
		wrong = append(wrong, "no cgroups [ash birch cedar]")
	}
	await(cedar.Shell, status, wrong...) // the same list from any node, though this one has never heard of bob
	await(ash.Shell, doctor, wrong...)
	ash.Refuse("sitebox doctor", "FAULT    On cedar", "WARNING  The clock of birch")
	ash.Await(`curl -sf "$(sitebox web)" | grep -o -m1 'On cedar, the disk'`, "On cedar, the disk")

	// With its agent down, a machine still finds what it can by itself.
	birch.KillAgent()
	await(birch.Shell, doctor, "fault agent [birch]*not running*sitebox start", "warning names [birch]", "warning pmix [birch]", "no fault nodes")
	await(ash.Shell, doctor, "warning majority [birch] One more failure*Bring birch back", "fault nodes [birch]*its agent is not running")
	cedar.KillAgent()
	await(cedar.Shell, doctor, "fault agent [cedar]", "warning cgroups [cedar]*memory controller is not mounted", "fault disks [cedar]")
	if confined {
		await(birch.Shell, doctor, "no cgroups [")
	}
}

func TestNodesThatTakeThemselvesOutOfService(t *testing.T) {
	s := site.Start(t)
	script := func(key, node string) {
		s.Write(key, "#!/bin/sh\n[ $SLURMD_NODENAME != "+node+" ] || { echo /data is gone; exit 1; }\n")
		s.Run(fmt.Sprintf("install %s %s; sitebox config set scripts.%[1]s %[2]s/%[1]s", key, t.TempDir())) // where no other user can change it
	}
	script("epilog", "n3")
	s.Run("srun -w n3 true")
	script("health_check", "n2")
	s.Run("scontrol update NodeName=n1 State=DRAIN Reason=dusting")
	await(s.Shell, doctor, "fault nodes [n2]*Health check error: /data is gone*once it passes", "fault nodes [n3]*Epilog error: /data is gone", "no nodes [n1")

	s.Run("sitebox config set scripts.health_check ''; eval \"$(sitebox doctor | grep -o 'scontrol update[^`]*')\"")
	await(s.Shell, doctor, "no nodes [")
}

func TestAPageThatCannotBeServedAsAsked(t *testing.T) {
	site.Need(t, "openssl", "curl")
	s := site.Start(t)
	s.Run("sitebox config set web.certificate $PWD/page.pem")
	await(s.Shell, doctor, "warning page [n1 n2 n3]*no status page*page.pem")
	s.Refuse("sitebox web", "certificate cannot be used")
	s.Run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=lab -addext subjectAltName=IP:127.0.0.1 -keyout key -out crt 2>&1; cat crt key >page.pem")
	s.Expect(`link=$(sitebox web); echo ${link%%:*}; curl -sf --cacert crt ${link}metrics | grep ^sitebox_scheduler_up`, "https\nsitebox_scheduler_up 1")

	rival, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer rival.Close()
	s.Run(fmt.Sprintf(`sed -i '/^page_port/d; 1i page_port = %d' "$SITEBOX_DIR/node.toml"`, rival.Addr().(*net.TCPAddr).Port))
	s.Kill("n1")
	s.Restart()
	await(s.Shell, doctor, "note page [n1*already in use*page_port")
	s.Expect(`curl -sf --cacert crt "$(sitebox web)" | grep -c 'Would my job start now'`, "1")
}

func TestABlockedPort(t *testing.T) {
	site.Need(t, "nft")
	_, ash, _, cedar := lab.Start(t)
	block := func(rule string) {
		cedar.Host.Run("nft flush ruleset; nft add table inet wall; nft add chain inet wall in '{ type filter hook input priority 0; }'; nft '" +
			"add rule inet wall in iifname eth0 " + rule + " drop'")
	}
	block("tcp dport 7817 tcp flags & (syn | ack) == syn")
	await(ash.Shell, doctor, "fault ports [cedar] Port 7817 of cedar is blocked: TCP from ash and birch", "no ports [ash]")
	block("udp dport 7817")
	await(cedar.Shell, doctor, "warning ports [cedar]*UDP from ash and birch*sudo nft insert rule inet wall in")

	// The doctor's own cure works.
	cedar.Run("PATH=$PATH:/usr/sbin; eval \"$(sitebox doctor | grep -o 'nft insert[^`]*')\"")
	await(ash.Shell, doctor, "no ports [")

	// Shut out altogether, a machine that is on is told from one that is off.
	cedar.KillAgent()
	block("meta l4proto { tcp, udp } th dport 7817")
	await(ash.Shell, doctor, "fault ports [cedar]*TCP and UDP*Open port 7817", "no fault nodes")
}

func TestADriverMismatch(t *testing.T) {
	site.Need(t, "cc")
	node := standin.New(t, standin.Machine{Init: standin.Mismatch, Cards: standin.A100s(2)}).Start("")
	const mismatch = "fault gpus [g1]*version mismatch*Restart the machine."
	await(node.Shell, doctor, mismatch)
	node.Run("sitebox stop")
	await(node.Shell, doctor, mismatch, "fault agent [g1]")
	node.Change(func(m *standin.Machine) { m.Init = 0 })
	node.Run("sitebox start")
	await(node.Shell, doctor, "no gpus [")
}
