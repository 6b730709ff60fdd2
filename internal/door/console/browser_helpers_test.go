//go:build unix

package console_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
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

// chromium is the one process that all tests share. The first to need it starts it.
var chromium struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func startChromium() (ctx context.Context, stop func(), err error) {
	var program string
	// The headless shell comes first, because it takes a fraction of the time.
	for _, name := range []string{"chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"} {
		if program, err = exec.LookPath(name); err == nil {
			break
		}
	}
	if err != nil {
		return nil, nil, err
	}
	home, err := os.MkdirTemp("", "chromium")
	if err != nil {
		return nil, nil, err
	}
	ctx, stopProcess := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program),
		chromedp.Env("HOME="+home),
		chromedp.StartTimeout(time.Minute),
		chromedp.WindowSize(1200, 1600),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		// It accepts the certificate of the tests' servers, and finds them by a name.
		chromedp.Flag("ignore-certificate-errors", true),
		chromedp.Flag("host-resolver-rules", "MAP guardian.test 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true),
	)...)
	ctx, _ = chromedp.NewContext(ctx)
	stop = func() {
		_ = chromedp.Cancel(ctx)
		stopProcess()
		_ = os.RemoveAll(home)
	}
	return ctx, stop, chromedp.Do(ctx)
}

// newBrowser returns a tab with cookies and storage of its own.
func newBrowser(t *testing.T, root string) *browser {
	chromium.once.Do(func() { chromium.ctx, chromium.stop, chromium.err = startChromium() })
	if errors.Is(chromium.err, exec.ErrNotFound) {
		t.Skip("there is no chromium on PATH")
	} else if chromium.err != nil {
		t.Fatal(chromium.err)
	}
	ctx, stop := context.WithTimeout(chromium.ctx, 3*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx, chromedp.WithNewBrowserContext())
	t.Cleanup(stop)
	return &browser{ctx, root, t}
}

// browse returns a browser in which the approver ann has signed in, and opened a page.
func (s *site) browse(t *testing.T, path string) *browser {
	b := newBrowser(t, serve(t, s.routes))
	b.signIn(s.issue("ann", token.Approver), path)
	return b
}

// signIn opens a page through the sign-in form.
func (b *browser) signIn(text, path string) {
	b.t.Helper()
	b.load(401, chromedp.Navigate(b.root+path))
	b.fill("[name=token]", text)
	b.press(200, "button")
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

// enter presses that key, or with repeat reports that it is still held down.
func enter(repeat bool) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
		key := input.DispatchKeyEventParams{Type: "keyDown", Key: "Enter", Text: "\r", AutoRepeat: &repeat}
		_, err := cdp.Call(ctx, t, input.DispatchKeyEvent, key)
		return err
	})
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

// fill puts text in a field at once. Typing it would draw the page again for each key.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`%s.focus(), document.execCommand("insertText", false, %q)`, element(selector), text))
}

// awaitInbox waits until an expression is true. Meanwhile it has the inbox update
// itself, as coming back to its tab does.
func (b *browser) awaitInbox(expression string) {
	b.t.Helper()
	b.await(`document.dispatchEvent(new Event("visibilitychange")), ` + expression)
}

// skipAhead moves the page's clock past the time for which the inbox keeps a closed ask.
func (b *browser) skipAhead() {
	b.t.Helper()
	b.eval(`performance.now = (now => () => now() + 60000)(performance.now.bind(performance))`)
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
