//go:build unix

package guardian_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

const skill = `"digest": {"algorithm": "sha-256", "value": "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}`

// everyHook is a session that goes through each hook in a lawful order, with the
// dispositions that the standard gives the hook besides allow.
var everyHook = []struct {
	hook            acs.Hook
	admits, payload string
}{
	{acs.SessionStart, "deny", `{}`},
	{acs.AgentTrigger, "deny modify", `{"trigger_type": "scheduled", "trigger_source": {"job": "TKN-1"}}`},
	{acs.TurnStart, "deny", `{"turn_id": "t1", "triggered_by": "user_message"}`},
	{acs.UserMessage, "deny modify", `{"content": [{"type": "text", "value": "TKN-1"}]}`},
	{acs.KnowledgeRetrieval, "deny modify", `{"query": {"value": "q"}, "results": [{"value": "TKN-1"}]}`},
	{acs.MemoryContextRetrieval, "deny modify", `{"results": [{"value": "TKN-1"}]}`},
	{acs.MemoryStore, "deny modify", `{"content": {"value": "TKN-1"}}`},
	{acs.ToolCallRequest, "deny modify ask defer", `{"tool": {"name": "read"}, "arguments": {"id": {"value": "TKN-1"}}}`},
	{acs.ToolCallResult, "deny modify", `{"tool": {"name": "read"}, "exit_status": "success", "outputs": [{"value": "TKN-1"}]}`},
	{acs.PreCompact, "deny", `{"entries_to_compact": ["$LAST"], "triggered_by": "manual"}`},
	{acs.PostCompact, "modify", `{"summary": {"value": "TKN-1"}, "entries_compacted": ["$LAST"], "pre_compact_chain_hash": "$HEAD"}`},
	{acs.SubagentStart, "deny", `{"subagent_session_id": "$CHILD", "parent_session_id": "$SESSION", "parent_step_id": "$LAST", "intent_derivation": "inherit_full"}`},
	{acs.SubagentStop, "", `{"subagent_session_id": "$CHILD", "outcome": "completed"}`},
	{acs.SkillRegister, "deny", `{"skill_id": "pdf", "definition": {` + skill + `}, "declared_capabilities": []}`},
	{acs.SkillLoad, "deny", `{"skill_id": "pdf", ` + skill + `, "load_trigger": "user", "load_path": [{"skill_id": "pdf"}]}`},
	{acs.SkillUnload, "", `{"skill_id": "pdf", "reason": "explicit_unload"}`},
	{acs.AgentResponse, "deny modify", `{"content": [{"type": "text", "value": "TKN-1"}]}`},
	{acs.TurnEnd, "", `{"turn_id": "t1", "outcome": "completed"}`},
	{acs.SessionEnd, "", `{"reason": "completed"}`},
}

func TestEveryHookGetsItsLegalDispositions(t *testing.T) {
	g := start(t, rules(`
  - {id: deny, hooks: ["*"], when: agent.platform == "deny", decision: deny}
  - {id: ask, hooks: ["*"], when: agent.platform == "ask", decision: ask}
  - {id: defer, hooks: ["*"], when: agent.platform == "defer", decision: defer}
  - {id: modify, hooks: ["*"], when: agent.platform == "modify", decision: modify, redact: "TKN-[0-9]+"}`))
	equal(t, "hooks", len(everyHook), 19)

	for _, wish := range []acs.Decision{acs.Allow, acs.Deny, acs.Modify, acs.Ask, acs.Defer} {
		s, child, last := g.Open(), uuid.NewString(), new(guardiantest.Answer)
		for _, step := range everyHook {
			payload := strings.NewReplacer("$SESSION", s.ID, "$CHILD", child, "$LAST", last.RequestID, "$HEAD", last.ChainHash).Replace(step.payload)
			s.Metadata["platform"] = string(wish)
			if slices.Contains(strings.Fields(step.admits), string(wish)) {
				s.Step(step.hook, payload).Want(wish, string(wish))
				s.Metadata["platform"] = "allow" // later steps may build on this one
			}
			last = s.Step(step.hook, payload).Want(acs.Allow)
			receipt := g.Receipt(last)
			equal(t, "hook", receipt.Hook, step.hook)
			equal(t, "chain_hash", last.ChainHash, receipt.ChainHash.String())
			equal(t, "reasoning of an allow", last.Reasoning, "")
		}
	}
	g.Verify()
}

var dispositions = rules(`
  - {id: no, tools: [wipe], decision: deny, code: too_wide, reason: Wipe less.}
  - {id: person, tools: [refund, capped-refund], decision: ask, reason: Refund?, timeout: 90s}
  - {id: later, tools: [deploy], decision: defer}
  - {id: cap, tools: [list, capped-refund], decision: modify, set: {limit: "10"}}
  - {id: hide, hooks: [toolCallResult], decision: modify, redact: "TKN-[0-9]+"}`)

const resultWithTicket = `{"tool": {"name": "read"}, "exit_status": "success", "outputs": [{"value": "see TKN-12 now"}, {"value": 7}]}`

func TestShapeOfEachDisposition(t *testing.T) {
	g := start(t, dispositions)
	s := g.Open()
	denial := s.Call("wipe", "{}").Want(acs.Deny, "too_wide")
	equal(t, "reasoning", denial.Reasoning, "Wipe less. (rule test/no)")
	equal(t, "references", fmt.Sprint(denial.PolicyReferences), "[{test "+g.Policy().Version()+" no}]")
	equal(t, "receipt", denial.PolicyData.Get("receipt", "hash").Text(), g.Records(s)[1].Hash.String())

	has := func(a *guardiantest.Answer, want string, path ...string) {
		t.Helper()
		equal(t, path[0], a.Envelope.Get("result").Get(path...).String(), want)
	}
	ask := s.Call("refund", "{}").Want(acs.Ask)
	has(ask, `"human"`, "ask_details", "approver", "type")
	has(ask, `"deny"`, "ask_details", "timeout_disposition")
	has(ask, "90", "ask_details", "timeout_seconds")
	has(ask, "", "ask_details", "options")
	has(s.Call("deploy", "{}").Want(acs.Defer), `"deny"`, "defer_details", "timeout_decision")
	has(s.Call("list", `{"limit": 99}`).Want(acs.Modify), `{"parameter_overrides":{"limit":10}}`, "modifications")
	has(s.Step(acs.ToolCallResult, resultWithTicket).Want(acs.Modify),
		`{"redactions":[{"path":"/outputs/0/value","replacement":"see [REDACTED] now"}]}`, "modifications")
	s.Metadata["platform"] = "fastmcp"
	has(s.Step(acs.ToolCallResult, resultWithTicket).Want(acs.Modify), `{"modified_content":"see [REDACTED] now\n7"}`, "modifications")
}

func TestWhatAClientCannotDoIsDenied(t *testing.T) {
	g := start(t, dispositions)
	plain := g.AddKey(keyring.Key{ID: "plain", Ask: keyring.AskNone, Modify: keyring.ModifyNone})
	able := g.AddKey(keyring.Key{ID: "able", Ask: keyring.AskCentral})
	for _, c := range []struct {
		key            *acs.Key
		platform, tool string // no tool for a result
		want           acs.Decision
		substitution   string
	}{
		{g.Key, "codex", "refund", acs.Deny, "approver_unavailable"},
		{g.Key, "codex", "list", acs.Modify, ""},
		{g.Key, "codex", "", acs.Deny, "modify_unsupported"},
		{g.Key, "claude-code", "refund", acs.Ask, ""},
		{g.Key, "claude-code", "capped-refund", acs.Deny, "modify_unsupported"},
		{plain, "claude-code", "refund", acs.Deny, "approver_unavailable"},
		{plain, "claude-code", "list", acs.Deny, "modify_unsupported"},
		{able, "codex", "refund", acs.Ask, ""},
	} {
		s := g.Session()
		s.Key, s.Metadata["platform"] = c.key, c.platform
		delete(s.Open().Metadata, "platform") // the hello's must last
		envelope := s.CallEnvelope(c.tool, `{"limit": 99}`)
		if c.tool == "" {
			envelope = s.Envelope(acs.ToolCallResult.Method(), resultWithTicket)
		}
		a := s.Send(envelope).Want(c.want, strings.Fields(c.substitution)...)
		if c.substitution != "" && !slices.Contains(findingsOf(g, a), c.substitution) {
			t.Errorf("%+v: the substitution was not recorded", c)
		}
	}
}

func findingsOf(g *guardiantest.Guardian, a *guardiantest.Answer) (codes []string) {
	for _, finding := range g.Receipt(a).Findings {
		codes = append(codes, finding.Code)
	}
	return codes
}

func TestDeferralsAreBoundedInEachSession(t *testing.T) {
	g := start(t, dispositions, func(c *guardian.Config) { c.MaxDeferrals = 2 })
	s := g.Open()
	s.Call("deploy", `{"n": 1}`).Want(acs.Defer)
	s.Call("deploy", `{"n": 2}`).Want(acs.Defer)
	s.Open().Call("deploy", `{"n": 3}`).Want(acs.Deny, "deferral_limit", "later")
	g.Open().Call("deploy", "{}").Want(acs.Defer)
}

func TestObservingSparesOnlyThePolicy(t *testing.T) {
	g := start(t, dispositions, func(c *guardian.Config) { c.Observe = true })
	s := g.Open()
	equal(t, "shadow decision", g.Receipt(s.Call("wipe", "{}").Want(acs.Allow)).ShadowDecision, acs.Deny)
	s.AgentID = "another"
	s.Call("read", "{}").Want(acs.Deny, "identity_mismatch")
}

func TestResultThatCitesNoCallIsAFinding(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	s := g.Open()
	allowed := s.Call("read", "{}").RequestID
	for _, c := range []struct{ reference, want string }{
		{allowed, ""},
		{strings.ToUpper(allowed), ""}, // by now only the store knows it
		{"", "request_id_ref_missing"},
		{uuid.NewString(), "request_id_ref_unresolved"},
		{g.Open().Call("read", "{}").RequestID, "request_id_ref_unresolved"},
		{s.Step(acs.SessionStart, "{}").RequestID, "request_id_ref_unresolved"},
		{s.Call("write", "{}").RequestID, "result_tool_mismatch"},
	} {
		payload := guardiantest.JSON(resultWithTicket)
		if c.reference != "" {
			payload = payload.With("request_id_ref", acs.Quote(c.reference))
		}
		equal(t, "findings", strings.Join(findingsOf(g, s.Step(acs.ToolCallResult, payload).Want(acs.Allow)), " "), c.want)
	}

	if err := g.SetPolicy(t.Context(), guardiantest.Policy(t, rules(`
  - {id: cite, hooks: [toolCallResult], when: '"request_id_ref_missing" in findings', decision: deny}`))); err != nil {
		t.Fatal(err)
	}
	s.Step(acs.ToolCallResult, resultWithTicket).Want(acs.Deny, "cite")
}
