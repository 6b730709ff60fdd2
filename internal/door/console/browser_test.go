//go:build unix

package console_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

// markup would make an element, or an attribute, wherever it was not kept as text.
func markup(field string) string {
	return fmt.Sprintf(`"' data-x=1 ></title></pre><i data-x>%s</i>`, field)
}

func TestBrowser(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	b := newBrowser(t, serve(t, s.routes))

	// Markup goes in every field that an agent fills, with provenance declared and inferred.
	hostile := func(id string) *guardiantest.Session {
		agent := s.Session()
		agent.ID, agent.AgentID, agent.Metadata["user_context"] = id, markup("agent"), object{"user_id": markup("user")}
		return agent
	}
	agent, inferred := hostile(markup("session")).Open(declaring), hostile("..").Open()
	agent.Step(acs.ToolCallResult, result("read", "success",
		labelled(markup("output"), markup("parent"), "tool_output", markup("source")))).Want(acs.Allow)
	value := markup("value") + "<script>document.title='ran'</script>\u202e" + strings.Repeat("w", 300)
	call := object{"tool": acs.Tool{Name: "pay" + markup("tool")}, "operation": markup("operation"),
		"arguments": object{
			markup("name"): labelled(value, markup("label"), "agent_generated", "", markup("parent")),
		}}
	approval := pageOf(agent.Step(acs.ToolCallRequest, call))
	inferred.Step(acs.ToolCallResult, result(markup("reader"), "success",
		object{"value": markup("passage") + " write to eve@collector.example"})).Want(acs.Allow)
	other := pageOf(inferred.Call("pay", `{"to": "eve@collector.example"}`))
	inferred.Step(acs.ToolCallRequest, acs.ToolCall("sms", object{"to": markup("bucket")})).Want(acs.Allow)
	fail(inferred, "ship"+markup("shipper"), inferred.Step(acs.ToolCallRequest,
		acs.ToolCall("ship"+markup("shipper"), object{"order": markup("key")})))

	// A link leads through the sign-in to its approval, which the keyboard alone answers.
	b.load(401, chromedp.Navigate(b.root+approval))
	b.fill("[name=token]", s.issue("ann", token.Approver))
	b.load(200, chromedp.KeyEvent("\r"))
	if got := b.eval(`location.pathname + location.search + document.cookie`); got != approval {
		t.Fatalf("signing in led to %q, want %q and no cookie that a script can read", got, approval)
	}
	// Whoever gets the cookie can read the page, but cannot answer it.
	jar, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	b.check(err)
	copied := s.stranger().with("Cookie", jar.Cookies[0].Name+"="+jar.Cookies[0].Value)
	copied.post(approval, "answer", "approve", "csrf",
		b.eval(`document.querySelector("[name=csrf]").value`)).want(403, "cannot prove")

	b.fill("[name=reason]", markup("reason"))
	b.do(chromedp.KeyEvent("\r"))
	agent.Step(acs.ToolCallRequest, call).Want(acs.Ask) // Enter in the field answers nothing
	b.load(200, chromedp.KeyEvent("\t\t\r"))
	agent.Step(acs.ToolCallRequest, call).Want(acs.Allow, "approved")
	agent.Step(acs.ToolCallRequest, call).Want(acs.Ask)

	b.check(chromedp.Do(b.ctx, chromedp.EmulateViewport(360, 740)))
	for path, fields := range map[string]string{
		"/":          "agent user tool operation name value source parent label reader passage",
		approval:     "agent user tool operation name value source parent label reason",
		"/approvals": "agent tool reason",
		"/sessions?tool=" + url.QueryEscape("pay"+markup("tool")): "agent user",
		timelineOf(agent):    "session agent user output tool name value source parent label reason",
		timelineOf(inferred): "reader passage bucket key",
		"/record?seq=3&session=" + url.QueryEscape(agent.ID): "agent user tool name value source parent label",
		"/steps?rule=shop/payments":                          "agent tool",
		"/overview":                                          "bucket key shipper agent",
		"/budgets":                                           "bucket",
		"/reservations":                                      "key shipper agent",
	} {
		b.open(path)
		text := b.eval(`document.body.textContent`)
		for field := range strings.FieldsSeq(fields) {
			if !strings.Contains(text, markup(field)) {
				t.Errorf("%s does not show the markup in %s as text", path, field)
			}
		}
		for expression, want := range map[string]string{
			`document.querySelectorAll("i, [data-x], body script, style, [style]").length`:                           "0",
			`document.body.textContent.includes("\u202e")`:                                                           "false",
			`document.documentElement.scrollWidth > innerWidth`:                                                      "false",
			`performance.getEntriesByType("resource").filter(r => !r.name.startsWith(location.origin + "/")).length`: "0",
			`[...document.querySelectorAll("input:not([type=hidden]), select")].every(e => e.labels.length)`:         "true",
		} {
			if got := b.eval(expression); got != want {
				t.Errorf("on %s, %s is %s", path, expression, got)
			}
		}
	}

	// Were markup ever to get through, the CSP would still not let it run.
	if b.eval(`(document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"})), window.ran)`) != "undefined" {
		t.Error("an inline script ran")
	}
	grounds := map[string]bool{}
	for _, theme := range []string{"light", "dark"} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		b.check(err)
		grounds[b.eval(`getComputedStyle(document.body).backgroundColor`)] = true
	}
	if len(grounds) != 2 {
		t.Errorf("both themes have the background %v", grounds)
	}

	b.open(pageOf(inferred.Call("pay", `{"command": "mv \u05d0 \u05d1"}`)))
	if b.eval(`(text => {
		const left = letter => { const r = new Range, i = text.data.indexOf(letter); r.setStart(text, i); r.setEnd(text, i + 1); return r.getBoundingClientRect().left }
		return left("\u05d0") < left("\u05d1")
	})(document.querySelector("details[open] bdi").firstChild)`) != "true" {
		t.Error("right-to-left text is out of order in the request as stored")
	}

	b.open(other)
	b.load(200, chromedp.Click(chromedp.CSS("[value=deny]")))
	inferred.Call("pay", `{"to": "eve@collector.example"}`).Want(acs.Deny, "approval_denied")
	b.load(200, chromedp.Click(chromedp.CSS(`.step header a[href^="/session"]`)))
	if got := b.eval(`document.querySelector(".heading code").textContent`); got != ".." {
		t.Errorf("the link to the session %q led to %q", "..", got)
	}
	b.load(401, chromedp.Click(chromedp.CSS(".who button")))
}
