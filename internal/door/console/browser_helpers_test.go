//go:build unix

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/guardian/guardian/internal/authn/token"
)

// A browser is one tab of a headless Chromium, on one site.
type browser struct {
	ctx  context.Context
	root string
	t    *testing.T
}

// serve returns the address of a server that lasts as long as t.
func serve(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func launch(t *testing.T, root string, more ...chromedp.ExecAllocatorOption) *browser {
	var program string
	for _, name := range []string{"google-chrome", "chromium-browser", "chromium"} {
		if path, err := exec.LookPath(name); err == nil {
			program = path
		}
	}
	if program == "" {
		t.Skip("there is no chromium on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.Env("HOME="+t.TempDir()), chromedp.DisableGPU,
		chromedp.StartTimeout(time.Minute), chromedp.WindowSize(1200, 1600),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, append(options, more...)...)
	t.Cleanup(stop)
	ctx, _ = chromedp.NewContext(ctx)
	t.Cleanup(func() { _ = chromedp.Cancel(ctx) })
	return &browser{ctx, root, t}
}

// browse returns a browser in which the approver ann has signed in, and opened a page.
func (s *site) browse(t *testing.T, path string) *browser {
	b := launch(t, serve(t, s.routes))
	b.signIn(s.issue("ann", token.Approver))
	b.open(path)
	return b
}

func (b *browser) signIn(text string) {
	b.t.Helper()
	b.load(401, chromedp.Navigate(b.root+"/"))
	b.load(200, chromedp.SendKeys(chromedp.CSS("[name=token]"), text+"\r"))
}

// newTab returns another tab of the same browser.
func (b *browser) newTab() *browser {
	ctx, stop := chromedp.NewContext(b.ctx)
	b.t.Cleanup(stop)
	return &browser{ctx, b.root, b.t}
}

// allowScripts turns the scripts of pages on or off. Those of the test always run.
func (b *browser) allowScripts(allow bool) {
	b.t.Helper()
	params := emulation.SetScriptExecutionDisabledParams{Value: !allow}
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, params)
	b.check(err)
}

func (b *browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.check(chromedp.Do(b.ctx, steps...))
}

// load runs steps that lead to a page with a status.
func (b *browser) load(status int64, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, steps...)
	if b.check(err); response.Status != status {
		b.t.Fatalf("%s has the status %d, want %d", response.URL, response.Status, status)
	}
}

func (b *browser) open(path string) { b.t.Helper(); b.load(200, chromedp.Navigate(b.root+path)) }

// press clicks the first element that a selector finds, which leads to a page with a status.
func (b *browser) press(status int64, selector string) {
	b.t.Helper()
	b.load(status, b.middleOf(selector).click(1))
}

// A point is a place in the window.
type point struct{ x, y float64 }

// middleOf scrolls the first element that a selector finds into view, and returns its middle.
func (b *browser) middleOf(selector string) (p point) {
	b.t.Helper()
	_, err := fmt.Sscan(b.eval(`(e => {
		e.scrollIntoView({block: "nearest"});
		const r = e.getClientRects()[0];
		return (r.x + r.width / 2) + " " + (r.y + r.height / 2);
	})(`+element(selector)+`)`), &p.x, &p.y)
	b.check(err)
	return p
}

// click is the nth click of a gesture: 2 for the second of a double click.
func (p point) click(n int) chromedp.Action[chromedp.Void] {
	return chromedp.MouseClickXY(p.x, p.y, chromedp.ClickCount(n))
}

func (p point) hover() chromedp.Action[chromedp.Void] {
	return chromedp.MouseEvent(chromedp.MouseMoved, p.x, p.y)
}

// element returns an expression for the first element that a selector finds.
func element(selector string) string {
	return "document.querySelector(" + strconv.Quote(selector) + ")"
}

// eval returns the value of an expression as text. The page's CSP does not bind it.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String(("+expression+"))"))
	b.check(err)
	return value
}

// equal checks the value of an expression.
func (b *browser) equal(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %.500q, want %.500q", expression, got, want)
	}
}

// visibleText is an expression for what the page shows, with single spaces.
const visibleText = `document.body.innerText.replace(/\s+/g, " ")`

// shows returns an expression that is true if the page shows a text, or after a "!" does not.
func shows(text string) string {
	sought, absent := strings.CutPrefix(text, "!")
	return fmt.Sprintf("%s.includes(%q) == %t", visibleText, sought, !absent)
}

// want checks that the page shows each text, or after a "!" does not.
func (b *browser) want(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		if b.eval(shows(text)) != "true" {
			b.t.Errorf("want %.200q in: %.3000s", text, b.eval(visibleText))
		}
	}
}

// await waits until an expression is true.
func (b *browser) await(expression string) {
	b.t.Helper()
	for end := time.Now().Add(30 * time.Second); b.eval(expression) != "true"; {
		if time.Now().After(end) {
			b.t.Fatalf("%s stays false on: %.3000s", expression, b.eval(visibleText))
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// submits returns whether some steps make the page send a form, which it then holds back.
func (b *browser) submits(steps ...chromedp.Action[chromedp.Void]) bool {
	b.t.Helper()
	b.eval(`window.sent = false, addEventListener("submit", event => {
		window.sent ||= !event.defaultPrevented;
		event.preventDefault();
	}, {signal: (window.watch = new AbortController).signal})`)
	b.do(steps...)
	return b.eval(`watch.abort(), sent`) == "true"
}
