//go:build cluster

// Package web looks at the status page in headless Chromium.
package web

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"sitebox/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

// browser is one tab of a Chromium with an empty profile. It can reach nothing but loopback.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	site.Need(t, "chromium")
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath("chromium"), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.UserDataDir(site.TempDir(t)),
		chromedp.WSURLReadTimeout(2 * time.Minute), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "no-proxy-server"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, closeAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // it is killed next, if it would not close
		closeTab()
		closeAllocator()
	})
	return browser{t, ctx}
}

func do[T any](b browser, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := chromedp.Run(b.ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

// open goes to an address, and returns the status of the response.
func (b browser) open(address string) int64 {
	b.t.Helper()
	return do(b, chromedp.NavigateResponse(address)).Status
}

// ask returns the value of a JavaScript expression, as text.
func (b browser) ask(expression string) string {
	b.t.Helper()
	return do(b, chromedp.Evaluate[string]("String("+expression+")"))
}

// text returns what can be read in the elements that a selector picks.
func (b browser) text(selector string) string {
	b.t.Helper()
	return b.ask(fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join(" ").replace(/\s+/g, " ")`, selector))
}

// await waits until the elements say each of some things.
func (b browser) await(selector string, wanted ...string) {
	b.t.Helper()
	for _, want := range wanted {
		b.until(fmt.Sprintf("%s says %q", selector, want), func() bool { return strings.Contains(b.text(selector), want) })
	}
}

// awaitNone waits until the elements are gone, or empty.
func (b browser) awaitNone(selector string) {
	b.t.Helper()
	b.until(selector+" is gone", func() bool { return b.text(selector) == "" })
}

func (b browser) until(what string, holds func() bool) {
	b.t.Helper()
	done := false
	defer func() {
		if !done {
			b.t.Logf("the page says: %s", b.text("body"))
		}
	}()
	site.Eventually(b.t, what, func() bool {
		time.Sleep(100 * time.Millisecond)
		return holds()
	})
	done = true
}
