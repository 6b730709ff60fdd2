package hook

import (
	"cmp"
	"context"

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
	if err := x.reportUnseen(ctx); err != nil {
		return verdict{}, err
	}
	if err := x.catchUp(ctx); err != nil {
		return verdict{}, err
	}
	switch e.kind {
	case sessionStart, subagentStart:
		subagent, about := e.starts()
		return x.start(ctx, subagent, about)
	case subagentStop:
		return x.step(ctx, acs.SubagentStop, object{"subagent_session_id": e.id("subagent", e.subagent), "outcome": x.outcome("cancelled", "failed")})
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
		return x.step(ctx, acs.PreCompact, object{"entries_to_compact": []string{x.guardian.SessionID}, "triggered_by": trigger})
	case stop:
		return x.stop(ctx)
	default:
		return x.step(ctx, acs.SessionEnd, object{"reason": x.outcome("cancelled", "error")})
	}
}

// outcome returns how something ended, in the words that its step has for that.
func (x *exchange) outcome(aborted, failed string) string {
	switch cmp.Or(x.event.field("status"), x.event.field("reason")) {
	case "aborted":
		return aborted
	case "error":
		return failed
	}
	return "completed"
}

func (x *exchange) prompt(ctx context.Context) (verdict, error) {
	if v, err := x.admitted(ctx); err != nil || !v.allows() {
		return v, err
	}
	e := x.event
	hook, payload, trigger := acs.UserMessage, message(e.text), "user_message"
	if e.relayed {
		// As a userMessage, all that the other agent had read would become trusted.
		hook, trigger = acs.AgentTrigger, "external_event"
		payload = object{"trigger_type": "a2a_inbound", "trigger_source": object{"text": e.text}}
	}
	if e.turn != "" {
		v, err := x.step(ctx, acs.TurnStart, object{"turn_id": e.id("turn", e.turn), "triggered_by": trigger})
		if err != nil || v.decision != acs.Allow {
			return v, err
		}
	}
	v, err := x.step(ctx, hook, payload)
	if err == nil && v.allows() && e.mayAttach {
		err = x.noteOpenCall("Read", "", awaitedFiles)
	}
	return v, err
}

func (x *exchange) stop(ctx context.Context) (v verdict, err error) {
	if v = allowed; x.event.text != "" {
		v, err = x.step(ctx, acs.AgentResponse, message(x.event.text))
	}
	if err == nil && x.event.turn != "" && x.event.name != cursorResponse {
		_, err = x.step(ctx, acs.TurnEnd, object{"turn_id": x.event.id("turn", x.event.turn), "outcome": x.outcome("interrupted", "error")})
	}
	return v, err
}

func message(text string) object { return object{"content": []object{{"type": "text", "value": text}}} }
