//go:build cluster

package web

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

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
		for _, width := range []int64{1360, 1024, 360} {
			do(b, chromedp.EmulateViewport(width, 800))
			if spilt := b.ask(overflowing); spilt != "" {
				t.Errorf("the %s page does not fit %d pixels: %s", sample.name, width, spilt)
			}
			if *pictures != "" {
				b.photograph(fmt.Sprintf("%s-%d", sample.name, width))
			}
		}
	}
	b.prefer("light")
	light := b.ask("getComputedStyle(document.body).backgroundColor")
	if b.prefer("dark"); b.ask("getComputedStyle(document.body).backgroundColor") == light {
		t.Errorf("the page is %s in the dark too", light)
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
