//go:build unix

package guardian_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

const roundsPolicy = `
policy: rounds
default: allow
rules:
  - {id: large, tools: [pay], when: args.cents > 100, decision: ask}
  - {id: single, tools: [launch], when: session.calls.allowed > 0, decision: deny}
  - {id: leaving, when: 'texts.exists(t, t.contains("TKN-"))', decision: deny}
  - {id: doubtful, when: 'texts.exists(t, t == "doubtful")', decision: ask}
  - {id: hide, hooks: [toolCallResult, mcp], decision: modify, redact: ['TKN-\d']}
  - {id: codes, hooks: [toolCallResult], tools: [pay], decision: modify, redact: ['CODE-\d']}
  - {id: notes, hooks: [mcp], decision: modify, redact: ['NOTE-\d']}
  - id: blocks
    hooks: [toolCallResult]
    when: has(payload.result) && has(payload.result.content) && payload.result.content == ["a", "b"]
    decision: deny
limits: [{id: spend, tools: [pay], per: agent.id, amount: args.cents, max: 500}]
idempotency: [{id: once, tools: [pay], key: args.order}]
`

// round sends a call with more members in its params.
func round(s *guardiantest.Session, id int, tool, arguments, more string) *guardiantest.Answer {
	const message = `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s%s}}`
	return s.Method(toolsCall, fmt.Sprintf(message, id, tool, arguments, more))
}

func answerMCP(s *guardiantest.Session, method string, id int, result string) *guardiantest.Answer {
	return s.Method("protocols/MCP/"+method, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":%s}`, id, result))
}

func wantKey(t *testing.T, g *guardiantest.Guardian, call *guardiantest.Answer, want store.ReservationState) {
	t.Helper()
	held, err := g.Store.Reservation(t.Context(), g.Receipt(call).IdempotencyKeys[0], time.Now())
	if err != nil || held.State != want {
		t.Errorf("the key is %+v, not %s: %v", held, want, err)
	}
}

func TestRoundsAreOneCall(t *testing.T) {
	at := guardiantest.SQLite(t)
	g := guardiantest.Start(t, at, roundsPolicy)
	s := g.Open()
	const order, answers = `{"order":1,"cents":300}`, `,"inputResponses":{"q":{"action":"accept"}}`
	ask := round(s, 1, "pay", order, "").Want(acs.Ask)
	if _, err := g.Answer(t.Context(), ask.PolicyData.Get("approval", "id").Text(), "ann", operator.Answer{Approve: true}); err != nil {
		t.Fatal(err)
	}
	first := round(s, 2, "pay", order, "").Want(acs.Allow)
	paused := answerMCP(s, "tools/call", 2, `{"resultType":"input_required","requestState":"TKN-1"}`).Want(acs.Allow)
	equal(t, "exit status", g.Receipt(paused).ExitStatus, "")
	wantKey(t, g, first, store.Reserved)

	// None of these is the next round.
	round(s, 3, "pay", order, "").Want(acs.Deny, "idempotency_duplicate")
	round(s, 3, "pay", order, `,"requestState":"other"`).Want(acs.Deny, "idempotency_duplicate")
	round(s, 3, "pay", `{"order":1,"cents":400}`, `,"requestState":"TKN-1"`).Want(acs.Deny, "idempotency_conflict")
	round(g.Open(), 3, "pay", order, `,"requestState":"TKN-1"`).Want(acs.Deny, "idempotency_duplicate")
	// The answers are judged.
	round(s, 3, "pay", order, `,"requestState":"TKN-1","inputResponses":{"q":"TKN-2"}`).Want(acs.Deny, "leaving")
	round(s, 3, "pay", order, `,"requestState":"TKN-1","inputResponses":{"q":"doubtful"}`).Want(acs.Ask)

	s = s.Via(guardiantest.Start(t, at, roundsPolicy).Raw)
	round(s, 4, "pay", order, `,"requestState":"TKN-1"`+answers).Want(acs.Allow)
	round(s, 5, "pay", order, `,"requestState":"TKN-1"`+answers).Want(acs.Deny, "idempotency_duplicate")
	answerMCP(s, "tools/call", 4, `{"resultType":"input_required","inputRequests":{"q":{}}}`).Want(acs.Allow)
	round(s, 6, "pay", order, answers).Want(acs.Allow)
	last := answerMCP(s, "tools/call", 6, `{"resultType":"complete","content":[]}`).Want(acs.Allow)
	equal(t, "the result's call", g.Receipt(last).CallID, first.RequestID)
	wantKey(t, g, first, store.Confirmed)
	round(s, 7, "pay", order, answers).Want(acs.Deny, "idempotency_duplicate")
	round(s, 8, "pay", `{"order":2,"cents":100}`, "").Want(acs.Allow)
	g.Verify()
}

func TestALaterRoundIsNotCounted(t *testing.T) {
	s := start(t, roundsPolicy).Open()
	for id := range 3 {
		round(s, id, "launch", `{}`, `,"requestState":"a"`).Want(acs.Allow)
		answerMCP(s, "tools/call", id, `{"resultType":"input_required","requestState":"a"}`).Want(acs.Allow)
	}
	round(s, 3, "launch", `{}`, "").Want(acs.Deny, "single")
}

func TestACallThatWasOnlyAskedAboutHasNoLaterRound(t *testing.T) {
	s := start(t, roundsPolicy).Open()
	round(s, 1, "pay", `{"order":1,"cents":300}`, "").Want(acs.Ask)
	answerMCP(s, "tools/call", 1, `{"resultType":"input_required","requestState":"a"}`)
	round(s, 2, "pay", `{"order":1,"cents":300}`, `,"requestState":"a"`).Want(acs.Ask)
}

func TestATaskIsOneCall(t *testing.T) {
	const (
		begun, begunBefore = `{"resultType":"task","taskId":"TKN-1","status":"working"}`, `{"task":{"taskId":"TKN-1"}}`
		content            = `"content":[{"text":"CODE-1 NOTE-1"}]`
		task               = `{"taskId":"TKN-1","status":`
		related            = `"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"TKN-1"}}`
	)
	for _, c := range []struct {
		begun, method, end string
		want               store.ReservationState
	}{
		{begun, "tasks/get", `"id":2,"result":` + task + `"completed","result":{` + content + `}}`, store.Confirmed},
		{begun, "tasks/get", `"id":2,"result":` + task + `"completed","result":{"isError":true,` + content + `}}`, store.Uncertain},
		{begun, "tasks/get", `"id":2,"result":` + task + `"failed","error":{"message":"CODE-1 NOTE-1"}}`, store.Uncertain},
		{begun, "tasks/get", `"id":2,"result":` + task + `"cancelled","statusMessage":"CODE-1 NOTE-1"}`, store.Uncertain},
		{begun, "tasks/get", `"id":2,"result":` + task + `"input_required","inputRequests":{"q":"CODE-1 NOTE-1"}}`, store.Reserved},
		{begun, "notifications/tasks", `"method":"notifications/tasks","params":` + task + `"completed","result":{` + content + `}}`, store.Confirmed},
		{begunBefore, "tasks/result", `"id":2,"result":{` + related + `,` + content + `}`, store.Confirmed},
	} {
		g := guardiantest.Start(t, guardiantest.SQLite(t), roundsPolicy)
		s := g.Open()
		call := round(s, 1, "pay", `{"order":1,"cents":1}`, "").Want(acs.Allow)
		answerMCP(s, "tools/call", 1, c.begun).Want(acs.Allow)
		answerMCP(s, "tasks/get", 2, task+`"working"}`).Want(acs.Allow)
		wantKey(t, g, call, store.Reserved)
		for range 2 {
			end := s.Method("protocols/MCP/"+c.method, `{"jsonrpc":"2.0",`+c.end+`}`).Want(acs.Modify)
			if r := end.Modifications.Redactions; len(r) != 1 || r[0].Replacement != "[REDACTED] [REDACTED]" {
				t.Errorf("%s: got %+v", c.end, r)
			}
			equal(t, "the result's call", g.Receipt(end).CallID, call.RequestID)
			wantKey(t, g, call, c.want)
		}
		answerMCP(s, "tasks/get", 3, task+`"completed","result":{"content":["a","b"]}}`).Want(acs.Deny, "blocks")
	}
}

func TestTheResultOfAnUnknownTaskIsDenied(t *testing.T) {
	s := start(t, roundsPolicy).Open()
	answerMCP(s, "tasks/get", 1, `{"taskId":"t","status":"working"}`).Want(acs.Allow)
	answerMCP(s, "tasks/get", 1, `{"taskId":"t","status":"completed","result":{"content":[]}}`).Want(acs.Deny, "mcp_call_not_open")
	answerMCP(s, "tasks/result", 1, `{"role":"assistant","content":{}}`).Want(acs.Allow)
}

func TestOpaqueTokensPassOnlyInTheirPlaces(t *testing.T) {
	s := start(t, roundsPolicy).Open()
	for _, c := range []struct {
		method, body string
		want         acs.Decision
	}{
		{"resources/list", `"result":{"nextCursor":"TKN-1"}`, acs.Allow},
		{"resources/list", `"method":"resources/list","params":{"cursor":"TKN-1"}`, acs.Allow},
		{"prompts/get", `"method":"prompts/get","params":{"requestState":"TKN-1"}`, acs.Allow},
		{"tasks/list", `"result":{"tasks":[{"taskId":"TKN-1"}]}`, acs.Allow},
		{"subscriptions/listen", `"method":"subscriptions/listen","params":{"notifications":{"taskIds":["TKN-1"]}}`, acs.Allow},
		{"tasks/list", `"result":{"tasks":[{"taskId":"t","statusMessage":"TKN-1"}]}`, acs.Modify},
		{"resources/list", `"result":{"nextCursor":{"a":"TKN-1"}}`, acs.Modify},
		{"resources/list", `"result":{"resources":[{"nextCursor":"TKN-1"}]}`, acs.Modify},
		{"resources/read", `"result":{"nextCursor":"TKN-1"}`, acs.Modify},
		{"tools/call", `"method":"tools/call","params":{"name":"a","cursor":"TKN-1"}`, acs.Deny},
		{"tools/call", `"method":"tools/call","params":{"name":"a","arguments":{"requestState":"TKN-1"}}`, acs.Deny},
	} {
		if got := s.Method("protocols/MCP/"+c.method, `{"jsonrpc":"2.0","id":1,`+c.body+`}`); got.Decision != c.want {
			t.Errorf("%s %s: got %s", c.method, c.body, got.Decision)
		}
	}
}

func TestNullParamsAreAbsent(t *testing.T) {
	s := start(t, roundsPolicy).Open()
	s.Method("protocols/MCP/tools/list", `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":null}`).Want(acs.Allow)
	round(s, 1, "launch", "null", "").Want(acs.Allow)
	round(s, 2, "launch", "null", "").Want(acs.Deny, "single")
}

func TestOpenMCPCallsAreNeverEvicted(t *testing.T) {
	now := time.Now()
	s := start(t, guardiantest.AllowAll, func(c *guardian.Config) { c.Now = func() time.Time { return now } }).Open()
	const limit = 4096
	for id := range limit {
		round(s, id, "read", `{}`, "").Want(acs.Allow)
	}
	round(s, limit, "read", `{}`, "").Want(acs.Deny, "too_many_open_calls")
	for range 300 {
		s.Call("read", `{}`).Want(acs.Allow)
	}
	answerMCP(s, "tools/call", 0, `{}`).Want(acs.Allow)
	round(s, limit, "read", `{}`, "").Want(acs.Allow)

	// A call between its rounds keeps its place, until it seems to be abandoned.
	const paused = `{"resultType":"input_required","requestState":"a"}`
	answerMCP(s, "tools/call", 1, paused).Want(acs.Allow)
	round(s, 1, "read", `{}`, "").Want(acs.Deny, "too_many_open_calls")
	round(s, 1, "read", `{}`, `,"requestState":"a"`).Want(acs.Allow)
	answerMCP(s, "tools/call", 1, paused).Want(acs.Allow)
	now = now.Add(time.Hour)
	s.Now = clockAt(now)
	round(s, 1, "read", `{}`, "").Want(acs.Allow)
	answerMCP(s, "tools/call", 2, `{}`).Want(acs.Allow)
}

func TestALongListOfToolsIsPinned(t *testing.T) {
	list := func(n int) string {
		var tools []string
		for i := range n {
			tools = append(tools, fmt.Sprintf(`{"name":"tool_%d"}`, i))
		}
		return `{"tools":[` + strings.Join(tools, ",") + `]}`
	}
	s := start(t, guardiantest.AllowAll).Open()
	answerMCP(s, "tools/list", 1, list(1100)).Want(acs.Allow)
	answerMCP(s, "tools/list", 1, list(8193)).Want(acs.Deny, "mcp_malformed")
}
