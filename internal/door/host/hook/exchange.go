package hook

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/guardian/guardian/pkg/acs"
)

// An exchange holds the steps that one event sends to the Guardian.
type exchange struct {
	event *event
	dir   stateDir

	guardian *acs.Connection
	metadata object // of every step

	// attached names the reports of the backlog that are in the metadata.
	attached []string
}

// offeredHooks are all the hooks that an event can stand for.
var offeredHooks = []acs.Hook{
	acs.SessionStart, acs.TurnStart, acs.UserMessage, acs.AgentTrigger,
	acs.ToolCallRequest, acs.ToolCallResult, acs.SubagentStart, acs.SubagentStop,
	acs.PreCompact, acs.AgentResponse, acs.TurnEnd, acs.SessionEnd,
}

func newExchange(e *event, client *acs.Client, dir stateDir) *exchange {
	h := e.host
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
	if e.roots != nil {
		client.Metadata[acs.MetadataRoots] = e.roots
	}
	if hooks := e.hooksAfterEdit(); hooks != "" {
		client.Metadata[acs.MetadataHooks] = hooks
	}
	if e.turn != "" {
		client.Metadata["turn_id"] = e.id("turn", e.turn)
	}
	if e.subagent != "" {
		client.Metadata["subagent_session_id"] = e.id("subagent", e.subagent)
	}
	guardian := &acs.Connection{
		Connect:   func() (*acs.Client, error) { return client, nil },
		SessionID: h.sessionID(e.session),
		Resume:    true, // most events then need no handshake, and no record of one
	}
	for _, hook := range offeredHooks {
		guardian.Offer.Methods = append(guardian.Offer.Methods, hook.Method())
	}
	return &exchange{event: e, dir: dir, guardian: guardian, metadata: client.Metadata}
}

// sessionID returns the ACS session for one of the host's.
func (h *Host) sessionID(id string) string {
	if len(id) != len(uuid.Nil.String()) || uuid.Validate(id) != nil {
		return derivedID(id, "session", h.Name) // other Guardians insist on a UUID
	}
	return id
}

// step gets the verdict on a step that has no input or output to modify.
func (x *exchange) step(ctx context.Context, hook acs.Hook, payload object) (verdict, error) {
	r, err := x.send(ctx, hook, acs.Message{Payload: payload})
	return x.event.judge(hook, r, acs.Document{}), err
}

// sendResult gets the end of a call decided, with its output if there is one. It
// also returns the output as it was sent, which may be less than all of it.
func (x *exchange) sendResult(
	ctx context.Context, ended callResult, output acs.Document,
) (acs.Document, acs.Result, error) {
	return output.Send(func(d acs.Document) (acs.Result, error) {
		payload := object{"tool": acs.Tool{Name: ended.Tool}, "exit_status": ended.Status, "outputs": []object{}}
		if !d.View.IsZero() {
			payload["outputs"] = []object{{"value": d.View}}
		}
		if uuid.Validate(ended.RequestID) == nil {
			payload["request_id_ref"] = ended.RequestID
		}
		m := acs.Message{Payload: payload}
		if x.metadata[acs.MetadataUnread] == nil { // unread text says more than unread media
			m.Metadata = d.Metadata()
		}
		return x.send(ctx, acs.ToolCallResult, m)
	})
}

// send gets a step decided and recorded. The reports that it carried then leave the backlog.
func (x *exchange) send(ctx context.Context, hook acs.Hook, m acs.Message) (acs.Result, error) {
	m.Method = hook.Method()
	r, err := x.guardian.Send(ctx, m)
	switch {
	case errors.Is(err, acs.ErrNotEvaluated) && hook == acs.ToolCallRequest:
		return r, localError{errors.New("it does not decide tool calls")}
	case errors.Is(err, acs.ErrNotEvaluated):
		return acs.Result{Decision: acs.Allow}, nil
	case err != nil:
		return r, err
	case slices.Contains(r.ReasonCodes, "not_recorded"):
		return r, notRecorded(r.Reasoning)
	}
	for _, name := range x.attached {
		x.dir.backlog(x.event.session).remove(name)
	}
	x.attached = nil
	return r, nil
}
