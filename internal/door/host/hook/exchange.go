package hook

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/door/relay"
	"github.com/guardian/guardian/pkg/acs"
)

// An exchange is all that one event has to say to the Guardian.
type exchange struct {
	event *event
	dir   folder

	client  *acs.Client
	session *acs.Session
	opened  bool // this process has made a handshake

	// carried names the reports of the backlog that are in the client's metadata.
	carried []string
}

func newExchange(e *event, client *acs.Client, dir folder) *exchange {
	h := e.host
	x := &exchange{event: e, dir: dir, client: client}
	abilities := object{"ask": "none", "modify": "calls"}
	if e.canAsk {
		abilities["ask"] = "local"
	}
	if e.kind == skillCommand {
		abilities["modify"] = "none"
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
	x.session = client.Resume(h.sessionID(e.session))
	return x
}

// sessionID returns the ACS session for one of the host's.
func (h *Host) sessionID(id string) string {
	if len(id) != len(uuid.Nil.String()) || uuid.Validate(id) != nil {
		return derivedID(id, "session", h.Name) // other Guardians insist on a UUID
	}
	return id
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
	r, err := x.send(ctx, hook, acs.Message{Payload: payload})
	return x.event.judge(hook, r, relay.Document{}), err
}

// sendResult gets the end of a call decided, with its output if there is one. It
// also returns the output as it was sent, which may be less than all of it.
func (x *exchange) sendResult(ctx context.Context, ended callResult, output relay.Document) (relay.Document, acs.Result, error) {
	return output.Send(func(d relay.Document) (acs.Result, error) {
		payload := object{"tool": acs.Tool{Name: ended.Tool}, "exit_status": ended.Status, "outputs": []object{}}
		if !d.View.IsZero() {
			payload["outputs"] = []object{{"value": d.View}}
		}
		if uuid.Validate(ended.RequestID) == nil {
			payload["request_id_ref"] = ended.RequestID
		}
		m := acs.Message{Payload: payload}
		if x.client.Metadata[acs.MetadataUnread] == nil { // unread text says more than unread media
			m.Metadata = d.Metadata()
		}
		return x.send(ctx, acs.ToolCallResult, m)
	})
}

// send gets a step decided. It shakes hands only if the Guardian does not know
// the session or has ended it, which spares most events a request and a record.
func (x *exchange) send(ctx context.Context, hook acs.Hook, m acs.Message) (acs.Result, error) {
	for m.Method = hook.Method(); ; m.RequestID = "" { // a refusal uses up its id
		if x.opened && !slices.Contains(x.session.Hello.Methods, hook.Method()) {
			if hook == acs.ToolCallRequest {
				return acs.Result{}, localError{errors.New("it does not decide tool calls")}
			}
			return acs.Result{Decision: acs.Allow}, nil
		}
		r, err := x.session.Send(ctx, m)
		var code acs.Code
		if refusal, ok := errors.AsType[*acs.Error](err); ok {
			code = refusal.Code
		}
		switch {
		case code == acs.CodeReplayDetected && m.RequestID != "":
			// The hook is installed twice, and the other one was first.
		case !x.opened && (code == acs.CodeCapabilityNotNegotiated || slices.Contains(r.ReasonCodes, "session_ended")):
			if err := x.open(ctx); err != nil {
				return r, err
			}
		case slices.Contains(r.ReasonCodes, "not_recorded"):
			return r, notRecorded(r.Reasoning)
		case err != nil:
			return r, err
		default:
			for _, name := range x.carried {
				x.dir.backlog(x.event.session).remove(name)
			}
			x.carried = nil
			return r, nil
		}
	}
}
