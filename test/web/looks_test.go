//go:build cluster

package web

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"sitebox/internal/api"
	"sitebox/internal/settings"
	"sitebox/web/webtest"
)

var pictures = flag.String("pictures", "", "a directory for a screenshot of each sample page")

// overflowing lists the text that reaches beyond the window, or runs out of its table cell into the next.
const overflowing = `[...document.querySelectorAll("tbody td, .stock > div, main, .masthead")]
	.filter(e => e.scrollWidth > e.clientWidth + 1 && getComputedStyle(e).overflowX == "visible" || e.getBoundingClientRect().right > innerWidth)
	.map(e => e.innerText.slice(0, 60)).join(" | ")`

func TestEveryPageFitsADeskAndAPhone(t *testing.T) {
	b := newBrowser(t)
	for _, sample := range []struct {
		name, path string
		lab        *webtest.Lab
	}{
		{"empty", "", webtest.Empty()}, {"busy", "", webtest.Busy()}, {"broken", "", webtest.Broken()},
		{"leaderless", "", webtest.Leaderless()}, {"large", "", webtest.Large()}, {"job", "job/4071", webtest.Busy()}, {"lost", "job/1", webtest.Busy()},
	} {
		_, address := webtest.Serve(t, sample.lab.Source(), settings.Web{Access: settings.ToAll})
		b.open(address + sample.path)
		b.fits(sample.name)
	}
	b.prefer("light")
	light := b.ask("getComputedStyle(document.body).backgroundColor")
	if b.prefer("dark"); b.ask("getComputedStyle(document.body).backgroundColor") == light {
		t.Errorf("the page is %s in the dark too", light)
	}
}

func TestEachWaitingJobHasAStartOrAWordForWhyNot(t *testing.T) {
	lab := webtest.Empty()
	wait := func(id api.JobID, why string, after time.Duration) *api.FoundJob {
		return lab.Wait(webtest.Work{ID: id, User: "user1", Name: "sweep", CPUs: 4, Gigabytes: 8}, why, after)
	}
	const behind = "Other jobs are ahead of it for the nodes that it could use."
	wait(1, "It is next in line, and what it needs is not free.", 125*time.Minute)
	wait(2, behind, 80*time.Hour).Rough = true
	wait(3, behind, 365*24*time.Hour).Job.Forecast.Where = []string{"ash"}
	wait(4, behind, 730*24*time.Hour).Rough = true
	wait(5, "It is held: `scontrol release 5` lets it go.", 0).Job.Reason = "JobHeldUser"
	wait(6, "It will never start.", 0).Job.Reason = "DependencyNeverSatisfied"
	wait(7, "Partition main is DOWN.", 0).Job.Reason = "PartitionDown"
	b := newBrowser(t)
	_, address := webtest.Serve(t, lab.Source(), settings.Web{Access: settings.ToAll})
	b.open(address)
	for i, want := range []string{"in 2h", "in about 3d", "open-ended", "open-ended", "once released", "never", "not in sight"} {
		if got := b.text(fmt.Sprintf("#waiting-%d .when", i+1)); !strings.HasPrefix(got, want) {
			t.Errorf("job %d is expected %q, want %q", i+1, got, want)
		}
	}
	b.fits("waiting")
	for id, want := range map[int]string{2: "in about 3d, if the jobs before it", 3: "not all have a time limit", 5: "once released"} {
		if b.open(fmt.Sprint(address, "job/", id)); !strings.Contains(b.text("dd"), want) {
			t.Errorf("the page of job %d says %q, want %q", id, b.text("dd"), want)
		}
	}
}

// fits checks the page at each width.
func (b browser) fits(name string) {
	b.t.Helper()
	for _, width := range []int64{1360, 1024, 360} {
		do(b, chromedp.EmulateViewport(width, 800))
		if spilt := b.ask(overflowing); spilt != "" {
			b.t.Errorf("the %s page does not fit %d pixels: %s", name, width, spilt)
		}
		if *pictures != "" {
			b.photograph(fmt.Sprintf("%s-%d", name, width))
		}
	}
}

func (b browser) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

func (b browser) photograph(name string) {
	b.t.Helper()
	for _, scheme := range []string{"light", "dark"} {
		b.prefer(scheme)
		if err := os.WriteFile(filepath.Join(*pictures, name+"-"+scheme+".png"), do(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
			b.t.Fatal(err)
		}
	}
}
