package hook

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/guardian/guardian/pkg/acs"
)

// An exchange is all that one event has to say to the Guardian.
type exchange struct {
	host  *Host
	event *event
	dir   folder

	client  *acs.Client
	session *acs.Session
	opened  bool // this process has made a handshake
}

func newExchange(h *Host, e *event, client *acs.Client, dir folder) *exchange {
	x := &exchange{host: h, event: e, dir: dir, client: client}
	abilities := object{"ask": "none", "modify": "calls"}
	if e.canAsk {
		abilities["ask"] = "local"
	}
	if e.canRedact {
		abilities["modify"] = "redactions"
	}
	client.AgentID = cmp.Or(client.AgentID, h.Name)
	client.Metadata = object{"platform": h.Name, "x_guardian_abilities": abilities}
	if e.cwd != "" {
		client.Metadata["cwd"] = e.cwd
	}
	if e.turn != "" {
		client.Metadata["turn_id"] = e.id("turn", e.turn)
	}
	if e.subagent != "" {
		client.Metadata["subagent_session_id"] = e.id("subagent", e.subagent)
	}
	id := e.session
	if len(id) != len(uuid.Nil.String()) || uuid.Validate(id) != nil {
		id = e.id("session", h.Name) // other Guardians insist on a UUID
	}
	x.session = client.Resume(id)
	return x
}

func (x *exchange) open(ctx context.Context) error {
	var offer acs.ClientHello
	for _, hook := range []acs.Hook{
		acs.SessionStart, acs.TurnStart, acs.UserMessage, acs.AgentTrigger, acs.ToolCallRequest, acs.ToolCallResult,
		acs.SubagentStart, acs.SubagentStop, acs.PreCompact, acs.AgentResponse, acs.TurnEnd, acs.SessionEnd,
	} {
		offer.Methods = append(offer.Methods, hook.Method())
	}
	session, err := x.client.Open(ctx, x.session.ID, offer)
	if err == nil {
		x.session, x.opened = session, true
	}
	return err
}

func (x *exchange) step(ctx context.Context, hook acs.Hook, payload object) (verdict, error) {
	r, err := x.send(ctx, hook, payload, "")
	return x.event.judge(hook, r), err
}

// send gets a step decided. It shakes hands only if the Guardian does not know
// the session or has ended it, which spares most events a request and a record.
func (x *exchange) send(ctx context.Context, hook acs.Hook, payload object, requestID string) (acs.Result, error) {
	for ; ; requestID = "" { // a refusal uses up its id
		if x.opened && !slices.Contains(x.session.Hello.Methods, hook.Method()) {
			if hook == acs.ToolCallRequest {
				return acs.Result{}, localError{errors.New("it does not decide tool calls")}
			}
			return acs.Result{Decision: acs.Allow}, nil
		}
		r, err := x.session.Send(ctx, acs.Message{Method: hook.Method(), Payload: payload, RequestID: requestID})
		var code acs.Code
		if refusal, ok := errors.AsType[*acs.Error](err); ok {
			code = refusal.Code
		}
		switch {
		case code == acs.CodeReplayDetected && requestID != "":
			// The hook is installed twice, and the other one was first.
		case !x.opened && (code == acs.CodeCapabilityNotNegotiated || slices.Contains(r.ReasonCodes, "session_ended")):
			if err := x.open(ctx); err != nil {
				return r, err
			}
		case slices.Contains(r.ReasonCodes, "not_recorded"):
			return r, localError{errors.New("it is overloaded or cannot reach its store")}
		default:
			return r, err
		}
	}
}
