package hook

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"github.com/guardian/guardian/pkg/acs"
)

// decide sends the steps that the event stands for.
func (x *exchange) decide(ctx context.Context) (verdict, error) {
	e := x.event
	switch e.kind {
	case sessionStart:
		x.dir.prune()
		if err := x.open(ctx); err != nil {
			return verdict{}, err
		}
		fallthrough
	case subagentStart:
		subagent, about := e.starts()
		return x.start(ctx, subagent, about)
	case subagentStop:
		return x.step(ctx, acs.SubagentStop, object{"subagent_session_id": e.id("subagent", e.subagent), "outcome": x.outcome("cancelled", "failed")})
	case prompt:
		return x.prompt(ctx)
	case call:
		v, _, err := x.call(ctx)
		return v, err
	case fileRead:
		v, id, err := x.call(ctx)
		if err != nil || v.decision != acs.Allow {
			return v, err
		}
		return x.result(ctx, id)
	case result, failedResult:
		x.dir.take(e.id("twin", e.turn, e.twin))
		return x.result(ctx, cmp.Or(x.dir.take(x.callID()), x.callID()))
	case compaction:
		trigger := "size_threshold"
		if e.field("trigger") == "manual" {
			trigger = "manual"
		}
		// No host says which entries it compacts, so the session stands for all.
		return x.step(ctx, acs.PreCompact, object{"entries_to_compact": []string{x.session.ID}, "triggered_by": trigger})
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
	if v, err := x.admitted(ctx); err != nil || v != allowed {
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
	return x.step(ctx, hook, payload)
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

// callID returns the request_id under which a call is first sent, which the
// process that reports its result can work out too. It is "" if the host gave no id.
func (x *exchange) callID() string {
	if x.event.callID == "" {
		return ""
	}
	return x.event.id("call", x.event.callID)
}

// call asks about a tool call, and returns the request_id that was decided.
func (x *exchange) call(ctx context.Context) (verdict, string, error) {
	e := x.event
	twin := e.id("twin", e.turn, e.twin)
	if v, err := x.admitted(ctx); err != nil || v != allowed {
		return v, "", err
	}
	if e.twin != "" && e.callID == "" {
		if id := x.dir.take(twin); uuid.Validate(id) == nil {
			return allowed, id, nil
		}
	}

	arguments := object{}
	for name, value := range e.input.Members() {
		arguments[name] = value
	}
	if e.input.Kind() != acs.Object {
		arguments["input"] = e.input
	}
	r, err := x.send(ctx, acs.ToolCallRequest, acs.ToolCall(e.tool, arguments), x.callID())
	if err != nil {
		return verdict{}, "", err
	}
	v := e.judge(acs.ToolCallRequest, r)
	if v.decision == acs.Deny || e.callID == "" {
		return v, r.RequestID, nil
	}
	// Without these notes a result cites the wrong request, or a call is decided
	// twice. Neither lets anything through, so neither is worth blocking for.
	if r.RequestID != x.callID() {
		err = x.dir.put(x.callID(), r.RequestID)
	}
	if e.twin != "" && v.decision == acs.Allow {
		err = x.dir.put(twin, r.RequestID)
	}
	if err != nil {
		x.dir.log(x.host, e, err)
	}
	return v, r.RequestID, nil
}

func (x *exchange) result(ctx context.Context, callID string) (verdict, error) {
	e, outputs := x.event, []object{}
	if !e.output.IsZero() {
		outputs = append(outputs, object{"value": e.output})
	}
	payload := object{"tool": acs.Tool{Name: e.tool}, "exit_status": e.status, "outputs": outputs}
	if uuid.Validate(callID) == nil {
		payload["request_id_ref"] = callID
	}
	return x.step(ctx, acs.ToolCallResult, payload)
}
