package runner

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sitebox/internal/api"
	"sitebox/internal/settings"
)

func TestClockRatesAreSetForAJobAndPutBack(t *testing.T) {
	b := newBench(t)
	const dir = "devices/system/cpu/cpu0/cpufreq/"
	if err := os.MkdirAll(b.work+"/"+dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"scaling_governor": "powersave", "scaling_min_freq": "800000", "scaling_max_freq": "3000000", "related_cpus": "0",
		"cpuinfo_min_freq": "800000", "cpuinfo_max_freq": "3000000", "scaling_available_governors": "performance powersave",
	} {
		b.write(dir+name, []byte(text+"\n"))
	}
	const show = "for f in governor min_freq max_freq; do echo $(cat " + dir + "scaling_$f); done | xargs"
	for request, want := range map[string]string{
		"low-highm1:Performance": "performance 800000 2900000",
		"1234567":                "powersave 1200000 1200000",
		"medium":                 "powersave 1900000 1900000",
		"ondemand":               "slurmstepd: error: --cpu-freq has no effect on n1: the governors here are performance, powersave\npowersave 800000 3000000",
	} {
		b.sys = b.work
		b.Configure(settings.Settings{Confine: settings.Confine{Off: []string{"cores"}}}, api.Hardware{KernelCPUs: []int{0}})
		o := b.order(show + "; " + gate)
		o.Job.Spec.CPUFreq = request
		b.write("out", nil)
		b.start(o)
		b.Close() // the next agent puts them back
		b.open()
		got := b.read("out")
		b.change(o, api.Cancelled)
		b.awaitEnd(o)
		after := fmt.Sprint(b.read(dir+"scaling_governor"), " ", b.read(dir+"scaling_min_freq"), " ", b.read(dir+"scaling_max_freq"))
		if got != want+"\nup\n" || strings.Join(strings.Fields(after), " ") != "powersave 800000 3000000" {
			t.Errorf("%s: the job saw %q, and left %q", request, got, after)
		}
	}
}
