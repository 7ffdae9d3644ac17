//go:build cluster

package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"sitebox/test/gpu/standin"
	"sitebox/test/site"
)

// One page stays open through all that happens to the cluster, and is never loaded again.
func TestThePageFollowsTheCluster(t *testing.T) {
	s, b := site.Start(t), newBrowser(t)
	if status := b.open(s.Run("sitebox web")); status != http.StatusOK {
		t.Fatalf("the demo's page is not open: %d", status)
	}
	b.ask("window.loadedOnce = true")
	b.await("#pulse", "Live")
	b.await("#answer", "Yes, with up to 2 × a100, 4 CPUs, 3.9 GB on n3", "2 of 2 free", "Cores 12 free")
	b.await("#node-n1", "idle")
	b.awaitNone("#banner")

	const tag = `<img src=x onerror=window.injected=1>`
	first := s.Submit(fmt.Sprintf("-J '%s' --gpus=2 -t 30 -o /dev/null --wrap '%s; : hunter2'", tag, s.Gate("finish")))
	second := s.Submit("-J next --gpus=1 -o /dev/null --wrap true")
	b.await("#running-"+first, tag, "2 × a100", "n3")
	b.await("#node-n3 .device", "held", first)
	b.await("#waiting-"+second, "next", "next in line", "in 2")
	third := s.Submit("-J later --gpus=2 -o /dev/null --wrap true")
	b.await("#waiting-"+third, "ahead of it", "in 7d") // the second has the partition's limit
	b.await("#answer", "0 of 2 free")
	if b.ask(`window.injected || document.querySelector("main img")`) != "null" {
		t.Error("a job's name has become markup")
	}
	s.Write("broken.sh", "#!/no/hunter2\n")
	broken := s.Submit("-o /dev/null --export=ALL,TOKEN=hunter2 broken.sh")
	b.await("#ended", broken, "failed")
	for _, path := range []string{"", "job/" + first, "job/" + broken, "api/v1/jobs", "api/v1/jobs/" + first, "api/v1/cluster", "metrics"} {
		s.Expect(fmt.Sprintf(`curl -sf "$(sitebox web)%s" >page && grep -c hunter2 page || :`, path), "0")
	}

	// What the reader is doing is not disturbed.
	do(b, chromedp.SendKeys("input[name=q]", "nex"))
	b.ask(`document.querySelector("#node-n1 a").focus()`)
	s.Write("finish", "")
	b.await("#ended", tag, "next", "later", "completed")
	b.awaitNone("#running, #waiting")
	b.await("#day", "GPUs allocated", "CPU hours")
	if state := b.ask(`[document.activeElement.innerText, document.querySelector("input").value]`); state != "n1,nex" {
		t.Errorf("the focus and the filter are now %s", state)
	}

	s.Kill("n3")
	b.await("#banner", "n3 does not answer", "sitebox start", "One more failure")
	b.await("#node-n3", "away")
	s.Kill("n2")
	b.await("#banner", "There is no scheduler")
	b.await("#nodes", "n1 voter up", "n2 voter away", "n3 voter away")
	s.Kill("n1")
	b.await("#contact", "Lost contact with n1")
	s.Restart()
	b.awaitNone("#contact, #banner")
	if b.ask("window.loadedOnce") != "true" {
		t.Error("the page was loaded again")
	}

	// A filter goes into the address, by keyboard alone.
	do(b, chromedp.SendKeys("input[name=q]", kb.Enter))
	b.until("the filter is in the address", func() bool {
		address, _ := chromedp.Run(b.ctx, chromedp.Location()) // it fails while the page changes
		return strings.HasSuffix(address, "/?q=nex#jobs")
	})
	if b.await("#ended", second); strings.Contains(b.text("#ended"), first) {
		t.Errorf("the filter lets job %s through", first)
	}
}

func TestAJobsPageDrawsItsUse(t *testing.T) {
	s, b := site.Start(t), newBrowser(t)
	id := s.Submit("-J spin -c 2 -o /dev/null --wrap 'until [ -e finish ]; do timeout 0.1 yes; sleep 0.1; done'")
	b.open(s.On("n2").Run("sitebox web") + "job/" + id)
	b.await("#job", "spin", "running", "2 CPUs", "CPU efficiency")
	b.await("#trace", "CPUs busy", "Memory")
	s.Write("finish", "")
	b.await("#job", "completed", "Exit status 0", "Memory efficiency")

	array := s.Submit("--wait --array=1-2 -o /dev/null --wrap true")
	b.open(s.Run("sitebox web") + "job/" + array + "_1")
	b.await("#job", array+"_1", "completed")

	// The metrics of a cluster that has a job on a GPU satisfy Prometheus's own linter.
	promtool := filepath.Join(os.Getenv("SITEBOX_TEST_PREFIX"), "bin", "promtool")
	site.Need(t, promtool, "curl")
	s.Submit("--gpus=1 -o /dev/null --wrap '" + s.Gate("never") + "'")
	s.Await(`curl -sf "$(sitebox web)metrics" >metrics; grep '^sitebox_free_gpus' metrics`, `sitebox_free_gpus{type="a100"} 1`)
	s.Expect(promtool+" check metrics <metrics; grep -vcE '^(# (HELP|TYPE) )?sitebox_' metrics || :", "0")
}

func TestEachGPUHasARowFromItsDriver(t *testing.T) {
	site.Need(t, "cc")
	cards := standin.A100s(3)
	cards[0].Load, cards[0].Heat = 87, 64
	cards[1].Processes = []standin.Process{{PID: os.Getpid(), Memory: 2048, Kind: "C"}}
	cards[2].Split(1, 2)
	node, b := standin.New(t, standin.Machine{Cards: cards}).Start(""), newBrowser(t)
	b.open(node.Run("sitebox web"))
	b.await(".device", "87%", "64°C", "foreign", "web.test outside the scheduler", "MIG 3")
	id := node.Submit("--gres=gpumem:2G -o /dev/null --wrap '" + node.Gate("never") + "'")
	b.await(".device", "shared", id+" 2 GB")
}

func TestAVisitorNeedsTheLink(t *testing.T) {
	s, b := site.Start(t), newBrowser(t)
	pages := map[string]string{}
	s.Run("sitebox config set web.access link")
	for _, node := range site.Nodes() {
		var status struct{ Page string }
		if err := json.Unmarshal([]byte(s.On(node).Run("sitebox status --json")), &status); err != nil {
			t.Fatal(err)
		}
		pages[node] = status.Page
		s.On(node).Await("sitebox web | cut -d= -f1", status.Page+"?key")
	}
	link, _ := url.Parse(s.Run("sitebox web"))
	if status := b.open(pages["n1"]); status != http.StatusUnauthorized || strings.Contains(b.text("body"), "classroom") {
		t.Errorf("a visitor without the link gets %d: %s", status, b.text("body"))
	}
	b.await("main", "needs its link", "sitebox web")

	// The key is the same on every node, needs no majority, and is soon gone from the address.
	s.Kill("n1", "n2")
	b.open(pages["n3"] + "?" + link.RawQuery)
	b.await("#nodes", "n1 voter away")
	b.until("the key has left the address", func() bool { return b.ask("location.href") == pages["n3"] })
	s.Restart()
	s.Expect("sitebox web", link.String())
	b.awaitNone("#banner")
	s.Expect(fmt.Sprintf("cat %s/*/agent.log | grep -c %s || :", s.Dir, link.Query().Get("key")), "0")

	s.Run("sitebox config set web.link 1")
	b.await("#contact", "needs its link")
	s.Run("sitebox config set web.access off")
	b.await("#contact", "Lost contact with n3")
	s.On("n3").Refuse("sitebox web", "turned off", "web.access")
}
