//go:build unix

package guardian_test

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func TestEveryHookThatCanDenyIsEvaluated(t *testing.T) {
	g := start(t, guardiantest.AllowAll)
	probing := guardiantest.Policy(t, rules(` [{id: probe, hooks: "*", when: 'payload.?x_note.orValue("") == "probe-7741"', decision: deny}]`))
	without := guardiantest.Policy(t, rules(" []"))
	use := func(with bool) string {
		set := without
		if with {
			set = probing
		}
		if err := g.SetPolicy(t.Context(), set); err != nil {
			t.Fatal(err)
		}
		return set.Version()
	}
	s, last := g.Open(), new(guardiantest.Answer)
	for _, step := range everyHook {
		payload := guardiantest.JSON(strings.NewReplacer(
			"$SESSION", s.ID, "$CHILD", "00000000-0000-4000-8000-000000000001", "$LAST", last.RequestID, "$HEAD", last.ChainHash).Replace(step.payload))
		marked := payload.With("x_note", acs.Quote("probe-7741"))
		if step.hook.Admits(acs.Deny) {
			version := use(true)
			equal(t, "version", g.Receipt(s.Step(step.hook, marked).Want(acs.Deny, "probe")).PolicyVersion, version)
		}
		version := use(false)
		last = s.Step(step.hook, marked).Want(acs.Allow)
		equal(t, "version", g.Receipt(last).PolicyVersion, version)
		equal(t, "rules that applied", g.Receipt(last).RulesEvaluated, 0)
	}

	// The record tells that from a rule that ran and did not match.
	use(true)
	equal(t, "rules that applied", g.Receipt(g.Open().Call("read", "{}").Want(acs.Allow)).RulesEvaluated, 1)
}

func TestShadowRuleIsOnlyRecorded(t *testing.T) {
	g := start(t, rules(" [{id: trial, mode: shadow, decision: deny}]"))
	a := g.Open().Call("read", "{}").Want(acs.Allow)
	equal(t, "what the agent is told", len(a.PolicyReferences)+len(a.ReasonCodes), 0)
	receipt := g.Receipt(a)
	equal(t, "shadow decision", receipt.ShadowDecision, acs.Deny)
	equal(t, "rule", receipt.Rules[0], auditchain.Rule{Policy: "test", ID: "trial", Decision: acs.Deny, Shadow: true})
}

func TestCallsAreCountedByGuardianAlone(t *testing.T) {
	g := start(t, rules(`
  - {id: no, tools: wipe, decision: deny}
  - {id: turn, when: session.turn.denied >= 1, decision: ask}
  - {id: total, tools: sms, when: session.calls.of("sms").allowed >= 2, decision: deny}`))
	s := g.Open()
	s.Metadata["session_state"] = map[string]any{"calls": map[string]any{"allowed": 0, "denied": 0}}
	s.Call("sms", "{}").Want(acs.Allow)
	s.Call("wipe", "{}").Want(acs.Deny)
	s.Call("sms", "{}").Want(acs.Ask, "turn")
	s.Step(acs.UserMessage, `{"content": [{"type": "text", "value": "go on"}]}`).Want(acs.Allow)
	s.Call("sms", "{}").Want(acs.Allow)
	s.Call("sms", "{}").Want(acs.Deny, "total")
	g.Open().Call("sms", "{}").Want(acs.Allow)
}
