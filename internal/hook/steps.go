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
		return x.start(ctx, "", acs.SessionStart, object{"platform_context": object{"host_session_id": e.session, "source": e.field("source")}})
	case subagentStart:
		return x.start(ctx, e.subagent, acs.SubagentStart, object{
			"subagent_session_id": e.id("subagent", e.subagent),
			"parent_session_id":   x.session.ID,
			"parent_step_id":      e.id("turn", e.turn),
			"intent_derivation":   "inherit_full",
			"subagent_descriptor": object{"agent_name": cmp.Or(e.field("agent_type"), e.field("subagent_type"))},
		})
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

// start announces a session or a subagent. Hosts start those whatever they are
// told, so a denial is noted, and holds for all that comes from them.
func (x *exchange) start(ctx context.Context, subagent string, hook acs.Hook, payload object) (verdict, error) {
	v, err := x.step(ctx, hook, payload)
	if err != nil {
		return v, err
	}
	if v.decision == acs.Allow {
		x.dir.take(x.event.id("barred", subagent))
		return v, nil
	}
	return v, x.dir.put(x.event.id("barred", subagent), v.reason)
}

// barred returns the reason for which the event's session or subagent was denied its start.
func (x *exchange) barred() string {
	return cmp.Or(x.dir.get(x.event.id("barred", "")), x.dir.get(x.event.id("barred", x.event.subagent)))
}

func (x *exchange) prompt(ctx context.Context) (verdict, error) {
	if reason := x.barred(); reason != "" {
		return denied(reason), nil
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
	if reason := x.barred(); reason != "" {
		return denied(reason), "", nil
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
