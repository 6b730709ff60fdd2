//go:build unix

package trace_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func published(t *testing.T, name string) acs.Value {
	return must(acs.Parse(must(os.ReadFile(acstest.Shared(t, "acs", "schema", "trace", name))))).Get("properties")
}

const digest = `"digest": {"algorithm": "sha-256", "value": "abc"}`

// everyStep has a source for each attribute that the standard names, and the
// values of some of them.
var everyStep = []struct {
	hook          acs.Hook
	payload, want string
}{
	{acs.SessionStart, `{"user_identity": {"user_id": "ada"}, "policy_mode": "strict"}`, "acs.user.id=ada acs.tenant_id=acme"},
	{acs.AgBOMSnapshot, `{"agbom": {"agbom_version": "0.1.0", "agent": {"agent_id": "agent"}, "components": []}}`,
		"acs.agbom.format=canonical acs.agbom.component_count=0"},
	{acs.AgBOMChanged, `{"reason": "discovery", "diff": {"added": [{"id": "p", "type": "a2a_peer", "endpoint": "urn:p",
		"a2a_peer_fields": {"protocol_version": "1"}, "registration_provenance": {"provenance_id": "p0", "origin": "system"}}]}}`,
		"acs.provenance.origin=[system] acs.provenance.source_id="},
	{acs.AgentTrigger, `{"trigger_type": "scheduled"}`, "acs.agent.id=agent acs.trigger.type=scheduled acs.provenance.origin="},
	{acs.TurnStart, `{"turn_id": "t1", "triggered_by": "user_message", "parent_turn_id": "t0"}`, "acs.turn.id=t1 acs.turn.parent_id=t0"},
	{acs.UserMessage, `{"content": [{"type": "text", "value": "a", "provenance": {"provenance_id": "p1", "origin": "user_input"}},
		{"type": "file", "value": "b", "provenance": {"provenance_id": "p2", "origin": "external", "source_id": "mail"}}]}`,
		"acs.content.types=[text|file] acs.provenance.origin=[user_input|external] acs.provenance.source_id=[|mail]"},
	{acs.KnowledgeRetrieval, `{"query": {"value": "q"}, "source": {"type": "other"}, "results": [{"value": 1}, {"value": 2}]}`, "acs.results.count=2"},
	{acs.MemoryContextRetrieval, `{"memory_store": {"name": "notes"}, "results": []}`, "acs.results.count=0 acs.memory_store.name=notes"},
	{acs.MemoryStore, `{"memory_store": {"name": "notes"}, "operation": "create", "content": {"value": "a"}}`, "acs.operation=create"},
	{acs.ToolCallRequest, `{"tool": {"name": "read", "provider": "p", "version": "1"}, "capability": "c", "operation": "o", "arguments": {}}`,
		"gen_ai.tool.name=read acs.capability=c"},
	{acs.ToolCallResult, `{"tool": {"name": "read"}, "request_id_ref": "$LAST", "exit_status": "timeout", "outputs": [], "duration_ms": 7}`,
		"acs.exit_status=timeout acs.duration_ms=7"},
	{acs.PreCompact, `{"entries_to_compact": ["$LAST"], "triggered_by": "manual", "estimated_input_tokens": 9}`, "acs.compact.entry_count=1"},
	{acs.PostCompact, `{"summary": {"value": "s"}, "entries_compacted": ["a", "b"], "pre_compact_chain_hash": "$HEAD", "lineage_depth_after": 1}`,
		"acs.compact.entry_count=2"},
	{acs.SubagentStart, `{"subagent_session_id": "$CHILD", "parent_session_id": "$SESSION", "parent_step_id": "$LAST", "intent_derivation": "fresh"}`,
		"acs.subagent.intent_derivation=fresh"},
	{acs.SubagentStop, `{"subagent_session_id": "$CHILD", "outcome": "failed", "final_chain_hash": "$HEAD"}`, "acs.subagent.outcome=failed"},
	{acs.SkillRegister, `{"skill_id": "pdf", "definition": {` + digest + `}, "declared_capabilities": []}`,
		"acs.skill.digest.value=abc acs.skill.declared_capabilities=[]"},
	{acs.SkillLoad, `{"skill_id": "pdf", ` + digest + `, "load_trigger": "user", "load_path": [{"skill_id": "pdf"}],
		"digest_verified": true, "registration_ref": "r"}`, "acs.skill.load_path=[pdf] acs.skill.digest_verified=true"},
	{acs.SkillUnload, `{"skill_id": "pdf", "reason": "replaced", "replaced_by": "ocr"}`, "acs.skill.replaced_by=ocr"},
	{acs.AgentResponse, `{"content": [{"type": "text", "value": "a"}]}`, "acs.agent.id=agent"},
	{acs.TurnEnd, `{"turn_id": "t1", "outcome": "completed", "step_count": 3}`, "acs.turn.step_count=3"},
	{acs.SessionEnd, `{"reason": "completed"}`, "acs.session.reason=completed"},
}

// hasAll checks NAME=VALUE pairs. An empty value stands for no such attribute.
func hasAll(t *testing.T, got map[string]string, want string) {
	t.Helper()
	for pair := range strings.FieldsSeq(want) {
		name, value, _ := strings.Cut(pair, "=")
		if text, ok := got[name]; text != value || ok != (value != "") {
			t.Errorf("want %s in %v", pair, got)
		}
	}
}

// required holds what OCSF 1.9.0 demands of each class, beyond the base event.
var required = map[float64]string{
	1005: "actor.session device.uid device.type_id module.file.name module.file.type_id module.load_type_id",
	1007: "actor.session device.uid device.type_id process.uid",
	2004: "finding_info.uid",
	3002: "user.uid service.name",
	5001: "device.uid device.type_id",
	6002: "application.name",
	6005: "actor.session src_endpoint.uid database.name database.type_id",
}

func isComplete(t *testing.T, event acs.Value) {
	t.Helper()
	const base = "activity_id category_uid class_uid type_uid severity_id time metadata.version metadata.product.name "
	for member := range strings.FieldsSeq(base + required[event.Get("class_uid").Float()]) {
		if v := event.Get(strings.Split(member, ".")...); v.IsZero() || v.Kind() == acs.Null {
			t.Errorf("%s is missing from %s", member, event)
		}
	}
}

func TestEveryStepIsReportedAsPublished(t *testing.T) {
	spanOf, classOf := published(t, "otel-mapping.json").Get("step_to_span", "default"), published(t, "ocsf-mapping.json").Get("step_to_class", "default")
	collector := new(receiver)
	serveHTTP(t, collector)
	g := start(t, guardiantest.AllowAll)
	s := g.Session().Open(func(h *acs.ClientHello) { h.Profiles = []string{acs.ProfileInspectDynamic} })
	var answers []*guardiantest.Answer
	child, last := uuid.NewString(), new(guardiantest.Answer)
	for _, step := range everyStep {
		payload := strings.NewReplacer("$SESSION", s.ID, "$CHILD", child, "$LAST", last.RequestID, "$HEAD", last.ChainHash).Replace(step.payload)
		last = s.Send(s.Sign(guardiantest.Set(s.Envelope(step.hook.Method(), payload), acs.Quote("acme"), "params", "tenant_id")))
		answers = append(answers, last)
	}
	events := g.finish(t)
	if n := len(acs.Hooks()) - 1; len(everyStep) != n || len(collector.spans) != n || len(events) != 2*n {
		t.Fatalf("%d steps of %d hooks gave %d spans and %d events", len(everyStep), n, len(collector.spans), len(events))
	}
	equal(t, "service", collector.service, "guardian")

	for i, step := range everyStep {
		span, want, a := collector.spans[i], spanOf.Get(step.hook.Method()), answers[i]
		got := attributes(span.Attributes)
		equal(t, "span", span.Name, want.Get("span_name").Text())
		for _, kind := range []string{"required", "conditional", "optional"} {
			for name := range want.Get(kind + "_attributes").Strings() {
				if got[name] == "" {
					t.Errorf("%s lacks %s", span.Name, name)
				}
			}
		}
		hasAll(t, got, step.want+" acs.session.id="+s.ID+" acs.request_id="+a.RequestID)
		equal(t, "event", span.Events[0].Name, "acs.decision")
		hasAll(t, attributes(span.Events[0].Attributes), "acs.decision="+string(a.Decision)+" acs.chain_hash="+a.ChainHash)

		event := events[2*i]
		for name, value := range classOf.Get(step.hook.Method()).Members() {
			equal(t, span.Name+" "+name, event.Get(name), value)
		}
		for _, event := range events[2*i : 2*i+2] {
			equal(t, "type_uid", event.Get("type_uid").Float(), 100*event.Get("class_uid").Float()+event.Get("activity_id").Float())
			equal(t, "correlation_uid", event.Get("metadata", "correlation_uid").Text(), s.ID+":"+a.RequestID)
			equal(t, "join fields", event.Get("unmapped", "acs", "session_id").Text()+event.Get("unmapped", "acs", "request_id").Text(), s.ID+a.RequestID)
			equal(t, "request_id_ref", event.Get("unmapped", "acs", "request_id_ref").Text(), got["acs.request_id_ref"])
		}
		if step.hook == acs.UserMessage {
			equal(t, "provenance", event.Get("unmapped", "acs", "provenance").String(), `[{"origin":"user_input"},{"origin":"external","source_id":"mail"}]`)
			enrichments := event.Get("enrichments").String()
			equal(t, "enrichments", fmt.Sprint(strings.Count(enrichments, "acs_provenance_origin"), strings.Count(enrichments, "acs_provenance_source_id")), "2 1")
		}
	}
}

func TestEveryDecisionIsReportedAsPublished(t *testing.T) {
	mapping := published(t, "ocsf-mapping.json")
	table := func(name string, decision acs.Decision) acs.Value {
		return mapping.Get("decision_class", "properties", name, "default", string(decision))
	}
	collector := new(receiver)
	serveHTTP(t, collector)
	g := start(t, `
policy: test
default: allow
rules:
  - {id: deny, tools: [deny], decision: deny}
  - {id: ask, tools: [ask], decision: ask}
  - {id: defer, tools: [defer], decision: defer}
  - {id: modify, tools: [modify], decision: modify, set: {n: "1"}}`)
	s, decisions := g.Open(), []acs.Decision{acs.Deny, acs.Ask, acs.Defer, acs.Modify}
	var answers []*guardiantest.Answer
	for _, decision := range append(decisions, acs.Allow) {
		answers = append(answers, s.Call(string(decision), `{"url": "https://a.example"}`).Want(decision))
	}
	events, version := g.finish(t), g.Policy().Version()

	for i, decision := range decisions {
		got, event := attributes(collector.spans[i].Events[0].Attributes), events[2*i+1]
		hasAll(t, got, fmt.Sprintf("acs.decision=%s acs.reason_codes=[%[1]s] acs.policy.ids=[test] acs.policy.rule_ids=[%[1]s] acs.policy.versions=[%s]", decision, version))
		equal(t, "reasoning", got["acs.reasoning"], answers[i].Reasoning)
		hasAll(t, attributes(collector.spans[i].Attributes), "acs.capability= guardian.finding.codes=[new_destination] guardian.finding.details=[a.example]")

		equal(t, "class", event.Get("class_uid").Float(), 2004)
		equal(t, "severity", event.Get("severity_id"), mapping.Get("severity_mapping", "default", string(decision)))
		equal(t, "action", event.Get("action_id"), table("action_mapping", decision))
		equal(t, "disposition", event.Get("disposition_id"), table("disposition_mapping", decision))
		equal(t, "alert", event.Get("is_alert"), table("alert_mapping", decision))
		for field := range mapping.Get("decision_class", "properties", "required_fields", "default").Strings() {
			equal(t, field+" is missing", event.Get(strings.Split(field, ".")...).IsZero(), false)
		}
		equal(t, "evidences", event.Get("evidences"),
			guardiantest.JSON(fmt.Sprintf(`[{"ai_agent": {"uid": "agent"}, "actor": {"session": {"uid": %q}}, "api": {"operation": %q}}]`, s.ID, decision)))
		equal(t, "authorizations", event.Get("authorizations").String(), `[{"policy":{"uid":"test","version":"`+version+`"}}]`)
		for _, name := range slices.Collect(mapping.Get("decision_class", "properties", "acs_fields", "default").Strings()) {
			equal(t, name, event.Get("unmapped", "acs", name), answers[i].Envelope.Get("result", name))
		}
	}
	hasAll(t, attributes(collector.spans[4].Events[0].Attributes), "acs.decision=allow acs.reasoning= acs.reason_codes= acs.policy.ids=")
	allow := events[9]
	equal(t, "an allow", fmt.Sprint(allow.Get("class_uid"), allow.Get("severity_id"), allow.Get("unmapped", "acs", "decision")), `6002 1 "allow"`)
}
