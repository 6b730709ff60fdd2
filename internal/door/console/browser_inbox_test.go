//go:build unix

package console_test

import (
	"fmt"
	"net/http"
	"path"
	"sync/atomic"
	"testing"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

// cardOf returns the selector of an ask in the inbox, given its own page.
func cardOf(page string) string { return "#" + path.Base(page) }

func (b *browser) awaitCard(page string) {
	b.t.Helper()
	b.awaitInbox(element(cardOf(page)) + " != null")
}

func TestBrowserKeepsTheInboxCurrent(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	s := start(t, at)
	agent := s.Open()
	ask := func(n int) string { return pageOf(agent.Call("pay", fmt.Sprintf(`{"n": %d}`, n))) }

	b := s.browse(t, "/")
	b.want("Nothing is waiting")
	first := ask(0)
	b.await(element(cardOf(first)) + " != null") // The page's own timer brings this one.
	b.want("!Nothing is waiting")
	field := cardOf(first) + " [name=reason]"
	b.fill(field, "Half a thou")
	untouched := func() {
		t.Helper()
		b.equal(`document.activeElement == `+element(field)+` && document.activeElement.value`, "Half a thou")
	}

	// More than a page of newer asks do not push hers out.
	var newer []string
	for n := range 11 {
		newer = append(newer, ask(n+1))
		if n == 0 {
			b.awaitCard(newer[0])
		}
	}
	b.awaitCard(newer[10])
	b.want("Inbox 12")
	b.equal("document.title", "(12) Inbox · Guardian")
	untouched()

	for _, page := range newer {
		s.answer(page, "bob", operator.Answer{Approve: true})
	}
	b.awaitInbox(`document.querySelectorAll("[value=approve]").length == 1`)
	b.skipAhead()
	b.awaitInbox(`document.querySelectorAll("article").length == 1`)
	untouched()

	// This one expires while the pointer rests on it.
	late := ask(99)
	b.awaitCard(late)
	b.do(b.middleOf(cardOf(late)).hover())
	storetest.Exec(t, storetest.SQL(t, at), `UPDATE asks SET expires_at = asked_at WHERE id = $1`, path.Base(late))
	b.awaitInbox(shows("Expired"))
	b.equal(`document.querySelectorAll("[value=approve]").length`, "1")

	s.answer(first, "bob", operator.Answer{Reason: "No."})
	b.awaitInbox(shows("Denied by bob"))
	b.awaitInbox(shows("Nothing is waiting"))
	untouched()
	b.equal(`document.querySelectorAll("[value=approve]").length`, "0")
}

func TestBrowserMovesNoOtherAskUnderThePointer(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	agent := s.Open()
	ask := func(n int) string { return pageOf(agent.Call("pay", fmt.Sprintf(`{"n": %d}`, n))) }
	below, read, above := ask(1), ask(2), ask(3)
	b := s.browse(t, "/")
	approve := b.middleOf(cardOf(read) + " [value=approve]")
	b.do(approve.hover())

	s.answer(above, "bob", operator.Answer{})
	b.awaitInbox(shows("Denied by bob"))
	b.skipAhead()
	b.awaitCard(ask(4)) // Its arrival shows that the page has been brought up to date once more.
	b.want("Denied by bob")
	b.load(200, approve.click(1))
	b.equal("location.pathname", read)

	// A finger does not hover. Just after the asks have moved up, a press counts for nothing.
	b.open("/")
	b.do(point{1, 1}.hover())
	b.eval(fmt.Sprintf(`new MutationObserver(() => {
		addEventListener("click", event => { window.ignored = event.defaultPrevented; event.preventDefault() });
		%s.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1}));
	}).observe(%s.parentNode, {childList: true})`, element(cardOf(below)+" [value=approve]"), element(cardOf(below))))
	s.answer(b.eval(`document.querySelector("article").id`), "bob", operator.Answer{})
	b.awaitInbox(shows("Denied by bob"))
	b.skipAhead()
	b.awaitInbox(`window.ignored != null`)
	b.equal("ignored", "true")
}

func TestBrowserKeepsTheInboxThroughARestart(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	s := start(t, at)
	var running atomic.Pointer[site]
	running.Store(s)
	b := newBrowser(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := running.Load()
		if s == nil {
			panic(http.ErrAbortHandler)
		}
		s.routes.ServeHTTP(w, r)
	})))
	b.signIn(s.issue("ann", token.Approver), "/")
	restart := func() {
		running.Store(nil)
		b.awaitInbox(shows("may be out of date"))
		b.want("!Nothing is waiting")
		s = start(t, at)
		running.Store(s)
		b.awaitInbox(shows("!may be out of date"))
	}
	restart()
	b.want("Nothing is waiting")

	agent := s.Open()
	first := pageOf(agent.Call("pay", `{"n": 1}`))
	b.awaitCard(first)
	b.fill("[name=reason]", "Typed before.")
	restart()
	b.awaitCard(pageOf(s.Open().Call("pay", `{"n": 2}`)))

	// Her sign-in ends, and she signs in again in another tab.
	b.check(token.Revoke(t.Context(), s.Store, "ann"))
	b.awaitInbox(shows("sign-in has ended"))
	b.newTab().signIn(s.issue("ann again", token.Approver), "/")
	b.awaitInbox(shows("!sign-in has ended"))
	b.press(200, cardOf(first)+" [value=approve]")
	b.want("Approved by ann again", "Typed before.")
	agent.Call("pay", `{"n": 1}`).Want(acs.Allow, "approved")
}

func TestBrowserKeepsTheInboxWhileAProxyShowsItsOwnPage(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	page := pageOf(s.Open().Call("pay", `{}`))
	var intercept atomic.Bool
	b := newBrowser(t, serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept.Load() {
			fmt.Fprint(w, "<h1>Log in to the proxy</h1>")
			return
		}
		s.routes.ServeHTTP(w, r)
	})))
	b.signIn(s.issue("ann", token.Approver), "/")
	b.do(point{1, 1}.hover())
	intercept.Store(true)
	b.awaitInbox(shows("may be out of date"))
	b.skipAhead()
	b.eval(`trouble.textContent = ""`) // The next update says it again.
	b.awaitInbox(shows("may be out of date"))
	b.equal(element(cardOf(page))+" != null", "true")
}

func TestBrowserShowsNoFalseEmptyInbox(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	agent := s.Open()
	var pages []string
	for n := range 11 {
		pages = append(pages, pageOf(agent.Call("pay", fmt.Sprintf(`{"n": %d}`, n))))
	}
	b := s.browse(t, "/")
	b.press(200, "[rel=next]")
	second := b.eval("location.pathname + location.search")
	s.answer(pages[0], "bob", operator.Answer{})
	b.awaitCard(pages[10])
	b.want("!Nothing is waiting")
	b.open(second)
	b.want("!Nothing is waiting")
	b.equal(`document.querySelectorAll("[value=approve]").length`, "10")
}
