package hook

import (
	"cmp"
	"context"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
)

// decide sends the steps that the event stands for.
func (x *exchange) decide(ctx context.Context) (verdict, error) {
	e := x.event
	if e.kind == sessionStart {
		x.dir.prune()
		if err := x.guardian.Open(ctx); err != nil {
			return verdict{}, err
		}
	}
	if err := x.reportOpenCalls(ctx); err != nil {
		return verdict{}, err
	}
	if err := x.sendBacklog(ctx); err != nil {
		return verdict{}, err
	}
	switch e.kind {
	case sessionStart, subagentStart:
		subagent, about := e.starts()
		return x.start(ctx, subagent, about)
	case subagentStop:
		id, outcome := e.id("subagent", e.subagent), e.outcome("cancelled", "failed")
		return x.step(ctx, acs.SubagentStop, object{"subagent_session_id": id, "outcome": outcome})
	case prompt:
		return x.prompt(ctx)
	case call, skillCommand:
		v, _, err := x.call(ctx)
		return v, err
	case fileRead:
		return x.fileRead(ctx)
	case result, failedResult:
		return x.result(ctx)
	case compaction:
		trigger := "size_threshold"
		if e.field("trigger") == "manual" {
			trigger = "manual"
		}
		// No host says which entries it compacts, so the session stands for all.
		entries := []string{x.guardian.SessionID}
		return x.step(ctx, acs.PreCompact, object{"entries_to_compact": entries, "triggered_by": trigger})
	case stop:
		return x.stop(ctx)
	default:
		return x.step(ctx, acs.SessionEnd, object{"reason": e.outcome("cancelled", "error")})
	}
}

// outcome returns how something ended, in the words that its step has for that.
func (e *event) outcome(aborted, failed string) string {
	switch cmp.Or(e.field("status"), e.field("reason")) {
	case "aborted":
		return aborted
	case "error":
		return failed
	}
	return "completed"
}

func (x *exchange) prompt(ctx context.Context) (verdict, error) {
	v, err := x.checkStarts(ctx)
	if err != nil || !v.allows() {
		return v, err
	}
	e := x.event
	hook, payload, trigger := acs.UserMessage, message(e.text), "user_message"
	if e.fromAgent {
		// As a userMessage, all that the other agent had read would become trusted.
		hook, trigger = acs.AgentTrigger, "external_event"
		payload = object{"trigger_type": "a2a_inbound", "trigger_source": object{"text": e.text}}
	}
	if e.turn != "" {
		v, err = x.step(ctx, acs.TurnStart, object{"turn_id": e.id("turn", e.turn), "triggered_by": trigger})
		if err != nil || !v.allows() {
			return v, err
		}
	}
	v, err = x.step(ctx, hook, payload)
	if err == nil && v.allows() && e.mayAttach {
		err = x.noteOpenCall("Read", "", awaitedFiles)
	}
	return v, err
}

func (x *exchange) stop(ctx context.Context) (v verdict, err error) {
	e, v := x.event, allowed
	if e.text != "" {
		v, err = x.step(ctx, acs.AgentResponse, message(e.text))
	}
	if err == nil && e.turn != "" && e.name != cursorResponse {
		payload := object{"turn_id": e.id("turn", e.turn), "outcome": e.outcome("interrupted", "error")}
		_, err = x.step(ctx, acs.TurnEnd, payload)
	}
	return v, err
}

func message(text string) object { return object{"content": []object{{"type": "text", "value": text}}} }

// starts returns the subagent that a start event is about, and its type; or
// for a session, "" and its source.
func (e *event) starts() (subagent, about string) {
	if e.kind == sessionStart {
		return "", cmp.Or(e.field("source"), "startup")
	}
	return cmp.Or(e.subagent, "unnamed"), cmp.Or(e.field("agent_type"), e.field("subagent_type"), "subagent")
}

// start announces a session or a subagent. Hosts start those whatever they are
// told, so a denial is noted, and holds for all that comes from them.
func (x *exchange) start(ctx context.Context, subagent, about string) (verdict, error) {
	e := x.event
	hook, payload := acs.SessionStart, object{"platform_context": object{"host_session_id": e.session, "source": about}}
	if subagent != "" {
		hook, payload = acs.SubagentStart, object{
			"subagent_session_id": e.id("subagent", subagent),
			"parent_session_id":   x.guardian.SessionID,
			"parent_step_id":      e.id("turn", e.turn),
			"intent_derivation":   "inherit_full",
			"subagent_descriptor": object{"agent_name": about},
		}
	}
	v, err := x.step(ctx, hook, payload)
	if err != nil {
		return v, err
	}
	if v.allows() {
		x.dir.take(e.id("barred", subagent))
	} else {
		err = x.dir.put(e.id("barred", subagent), v.reason)
	}
	if err == nil {
		x.dir.take(e.id("undecided", subagent))
	}
	return v, err
}

// checkStarts returns the verdict on the start of the event's session and
// subagent. It asks again about one that got no decision at the time.
func (x *exchange) checkStarts(ctx context.Context) (verdict, error) {
	e := x.event
	for _, subagent := range slices.Compact([]string{"", e.subagent}) {
		if about := x.dir.get(e.id("undecided", subagent)); about != "" {
			v, err := x.start(ctx, subagent, about)
			if err != nil || !v.allows() {
				return v, err
			}
		}
		if reason := x.dir.get(e.id("barred", subagent)); reason != "" {
			return denied(reason), nil
		}
	}
	return allowed, nil
}
