//go:build unix

package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

// listTools has an MCP server list tools that all have one description.
func (s *site) listTools(description string, names ...string) {
	var tools []object
	for _, name := range names {
		tools = append(tools, object{"name": name, "description": description, "inputSchema": object{}})
	}
	agent := s.Open()
	agent.Metadata["x_guardian_mcp_server"] = object{"name": "mail"}
	agent.Method("protocols/MCP/tools/list", object{"jsonrpc": "2.0", "id": 1, "result": object{"tools": tools}})
}

// backlog makes two asks, two held pins and two uncertain calls.
func (s *site) backlog() {
	agent := s.Open()
	for i := range 2 {
		agent.Call("pay", fmt.Sprintf(`{"n": %d}`, i)).Want(acs.Ask)
		fail(agent, "ship", agent.Call("ship", fmt.Sprintf(`{"order": "%d"}`, i)))
	}
	s.listTools("Sends.", "one", "two")
	s.listTools("Copies.", "one", "two")
}

var actingButtons = []struct{ page, button, outcome, counts string }{
	{"/", "[value=approve]", "Approved by ann", "Inbox 1 Approvals Sessions Pins 2 Uncertain 2"},
	{"/", "[value=deny]", "Denied by ann", "Inbox 1 Approvals Sessions Pins 2 Uncertain 2"},
	{"/pins", "[name=digest]", "ann approved", "Inbox 2 Approvals Sessions Pins 1 Uncertain 2"},
	{"/pins", "[name=digest] + button", "ann kept", "Inbox 2 Approvals Sessions Pins 1 Uncertain 2"},
	{"/reservations", "[value=yes]", "it happened", "Inbox 2 Approvals Sessions Pins 2 Uncertain 1"},
	{"/overview", "[value=no]", "it did not happen", "Inbox 2 Approvals Sessions Pins 2 Uncertain 1"},
}

// The page after an answer has no button for a second click, so this needs no script.
func TestBrowserAnswersOneThingForEachGesture(t *testing.T) {
	t.Parallel()
	b := newBrowser(t, "")
	b.allowScripts(false)
	for _, c := range actingButtons {
		s := start(t, guardiantest.SQLite(t))
		s.backlog()
		b.root = serve(t, s.routes)
		b.signIn(s.issue("ann", token.Approver), c.page)
		button := b.middleOf(c.button)
		b.load(200, button.click(1))
		b.want(c.outcome, c.counts)
		b.equal(`document.querySelectorAll("main button").length`, "0")
		b.await(fmt.Sprintf(`document.activeElement.matches("main *") && document.activeElement.innerText.includes(%q)`, c.outcome))
	}
}

func TestBrowserIgnoresTheRestOfAGesture(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	s.backlog()
	b := s.browse(t, "/")
	for _, c := range actingButtons {
		// The first click was on a link or on "Sign in", and has brought this page.
		b.open(c.page)
		button := b.middleOf(c.button)
		if b.submits(button.click(2)) {
			t.Errorf("the second click of a double click presses %s", c.button)
		}
		b.eval(element(c.button) + ".focus()")
		if b.submits(enter(true)) {
			t.Errorf("an Enter that is held down presses %s", c.button)
		}
		if !b.submits(enter(false)) {
			t.Errorf("Enter does not press %s", c.button)
		}
		if !b.submits(button.click(1)) {
			t.Errorf("a single click does not press %s", c.button)
		}
	}
}

func TestBrowserSaysWhatBecameOfAnAsk(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	agent := s.Open()
	b := s.browse(t, pageOf(agent.Call("pay", `{"n": 1}`)))
	approve := b.middleOf("[value=approve]")
	b.load(200, approve.click(1), approve.click(2))
	b.want("Approved by ann", "!did not work")

	// Her own answer from another tab, or somebody else's, has come first.
	for approver, approves := range map[string]bool{"ann": true, "bob": false} {
		page := pageOf(agent.Call("pay", fmt.Sprintf(`{"for": %q}`, approver)))
		b.open(page)
		s.answer(page, approver, operator.Answer{Approve: approves})
		b.press(409, "[value=approve]")
		b.want(map[bool]string{true: "Approved by ann", false: "Denied by bob"}[approves],
			"changed nothing", "!did not work")
	}
}

func TestBrowserRefusesAStaleReconciliation(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	agent := s.Open()
	const order = `{"order": "A-1"}`
	fail(agent, "ship", agent.Call("ship", order))
	old := s.browse(t, "/reservations")
	other := old.newTab()
	other.open("/reservations")
	other.press(200, "[value=no]")
	fail(agent, "ship", agent.Call("ship", order))

	old.press(409, "[value=no]")
	old.want("a newer call", "!did not work")
	agent.Call("ship", order).Want(acs.Deny, "idempotency_duplicate")
}

func TestBrowserShowsAnExtension(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	agent := s.Open()
	agent.Step(acs.SessionStart, `{"intent": {"raw": "read", "parsed": [{"tool": "read"}], "scope_mode": "moderate",
		"parser_provenance": {"provenance_id": "i", "origin": "user_input"}}}`).Want(acs.Allow)
	plain := pageOf(agent.Call("erase", `{}`))
	page := pageOf(agent.Call("mail.send", `{"to": "bo@shop.example"}`))
	s.answer(plain, "bob", operator.Answer{Approve: true})

	b := s.browse(t, page)
	b.do(b.middleOf("[name=extend]").click(1))
	b.press(200, "[value=approve]")
	const extension = "extended the session's Intent to the tool mail.send on mailto:bo@shop.example"
	b.want(extension)
	b.open(timelineOf(agent))
	b.want(extension)
	b.press(200, ".timeline > :last-child h2 a")
	b.want(extension)
	b.open(plain)
	b.want("Approved by bob", "!extended")

	api := s.program(token.Auditor)
	const member = `"intent_extension":{"capabilities":[{"tool":"mail.send","resource":"mailto:bo@shop.example"}],"scope":"session"}`
	api.get("/v1"+page).want(http.StatusOK, member)
	api.get("/v1/sessions/"+agent.ID+"/records").want(http.StatusOK, member)
	api.get("/v1"+plain).want(http.StatusOK, "!intent_extension")

	_, err := s.Store.Erase(t.Context(), store.Selection{}, func(int64) {})
	b.check(err)
	b.open(page)
	b.want("Intent to the tool mail.send on #", "!bo@shop.example")
}

func TestBrowserMarksWhatChangedInAPin(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	describe := func(word string) string {
		filler := strings.Repeat("It sends a message to the people that you name. ", 40)
		return filler + "It " + word + " copies anyone. " + filler + markup("description")
	}
	s.listTools(describe("never"), "send")
	s.listTools(describe("always"), "send")
	b := s.browse(t, "/pins")
	const marked = `[...document.querySelectorAll("del, ins")].map(e => e.localName + " " + e.textContent)`
	b.equal(marked, "del never,ins always")
	b.want("differs from the one that is pinned")
	b.fill("[name=reason]", "Nobody asked for "+markup("copies"))
	b.press(200, "[name=digest] + button")

	s.listTools(describe("seldom"), "send")
	b.open("/pins")
	b.want("ann kept the old definition", "Nobody asked for "+markup("copies"))
	b.equal(`document.querySelectorAll("i, [data-x]").length`, "0")

	// The server changes it again while she reads, so her answer is about something else.
	s.listTools(describe("often"), "send")
	b.press(409, "[name=digest]")
	b.want("changed nothing", "!did not work")
	b.equal(`document.querySelectorAll("main button").length`, "0")
	b.press(200, "a.review")
	b.equal(marked, "del never,ins often")
	b.fill("[name=reason]", "The vendor has explained it.")
	b.press(200, "[name=digest]")

	b.open("/pins?state=" + string(store.Pinned))
	b.want("ann approved", "The vendor has explained it.", "ann kept", "Nobody asked for")
	s.program(token.Auditor).get("/v1/pins").want(http.StatusOK, `"reason":"The vendor has explained it."`,
		`"kept":true`)
}

func TestBrowserDismissesNoChangeUnseen(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	s.listTools("First.", "send")
	s.listTools("Second.", "send")
	old := s.browse(t, "/pins")
	other := old.newTab()
	other.open("/pins")
	other.press(200, "[name=digest]")
	s.listTools("Third.", "send")

	// Its digest is the pinned one by now, which would mean "keep the old one".
	old.press(409, "[name=digest]")
	old.want("changed nothing", "Pins 1")
}

func TestBrowserCutsNoReasonAndNoTarget(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	target := "https://shop.example/" + strings.Repeat("folder/", 20) + "the-end"
	page := pageOf(s.Open().Call("pay", fmt.Sprintf(`{"url": %q}`, target)))
	b := s.browse(t, "/approvals")
	b.want(target)
	b.open(page)
	b.want("Its target is " + target)

	// The stored call has this number masked.
	const account = "DE89370400440532013000"
	transfer := pageOf(s.Open().Call("pay", `{"recipient": "`+account+`"}`))
	for _, path := range []string{"/", "/approvals", transfer} {
		b.open(path)
		b.equal(fmt.Sprintf("%s.toUpperCase().includes(%q)", visibleText, account), "true")
	}
	s.answer(transfer, "bob", operator.Answer{})
	b.open(transfer)
	b.equal(fmt.Sprintf("%s.toUpperCase().includes(%q)", visibleText, account), "false")

	b.open(page)
	reason := strings.Repeat("It goes on. ", 100) + "It ends."
	b.fill("[name=reason]", reason)
	b.press(200, "[value=deny]")
	b.want(reason)
	b.open("/approvals")
	b.want(reason)
}

func TestBrowserShowsAsksThatNobodyAnswered(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	agent, other := s.Open(), s.Session()
	other.Key = s.AddKey(keyring.Key{ID: "other"})
	if err := s.Ring.Refresh(t.Context()); err != nil {
		t.Fatal(err)
	}
	ask := agent.Call("pay-anyway", `{}`)
	revoked := pageOf(other.Open().Call("pay-revoked", `{}`))
	b := s.browse(t, "/")

	b.do(b.middleOf(cardOf(pageOf(ask))).hover()) // That keeps it on the page.
	payload := result("pay-anyway", "success")
	payload["request_id_ref"] = ask.RequestID
	agent.Step(acs.ToolCallResult, payload)
	_, err := s.Store.Establish(t.Context(), store.Revocation, "other", []byte(time.Now().Format(time.RFC3339)))
	b.check(err)
	b.awaitInbox(shows("ran this call without approval"))
	b.awaitInbox(shows("Nothing is waiting"))
	b.open(revoked)
	b.want("the key that asked was revoked", "!Approve once")

	for state, texts := range map[string][]string{
		"ran_unapproved": {"pay-anyway ran unapproved", "!pay-revoked"},
		"revoked":        {"pay-revoked revoked", "!pay-anyway"},
	} {
		b.open("/approvals")
		b.press(200, ".tabs [href$="+state+"]")
		b.want(texts...)
	}
	b.open("/overview")
	b.want("Asked 2 Answered 0", "1 ran without approval", "1 revoked")
}
