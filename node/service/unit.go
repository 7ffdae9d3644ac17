package service

import "fmt"

const (
	unitDir       = "/etc/systemd/system/"
	unitName      = "sitebox.service"
	unitPath      = unitDir + unitName
	sleepUnitName = "sitebox-sleep.service"
)

// agentUnit leaves the jobs alone when the agent stops, and lets the agent make cgroups for them.
// It never stops trying, so that an agent that a full disk keeps from starting is back when there is room.
const agentUnit = `[Unit]
Description=sitebox agent
Wants=network-online.target
After=network-online.target remote-fs.target nss-user-lookup.target
StartLimitIntervalSec=0

[Service]
ExecStart=%s agent
Restart=always
RestartSec=1
RestartPreventExitStatus=%d
Delegate=yes
KillMode=process
OOMPolicy=continue
TasksMax=infinity
LimitNOFILE=1048576
LimitMEMLOCK=infinity

[Install]
WantedBy=multi-user.target
`

// sleepUnit is started before the machine sleeps, and stopped when it has woken.
const sleepUnit = `[Unit]
Description=Pass on this machine's vote in the sitebox cluster while it sleeps
Before=sleep.target
StopWhenUnneeded=yes

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=-%s hand-over
ExecStop=-%[1]s hand-over --back

[Install]
WantedBy=sleep.target
`

// units returns systemd's files, by their paths.
func units(binary string) map[string][]byte {
	return map[string][]byte{
		unitPath:                fmt.Appendf(nil, agentUnit, binary, Ousted),
		unitDir + sleepUnitName: fmt.Appendf(nil, sleepUnit, binary),
	}
}
