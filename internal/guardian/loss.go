package guardian

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/provenance"
)

// A loss is a step that bears on later decisions, and that Guardian refused, shed or
// failed to record. It waits in [losses] until it can be a record of its session.
type loss struct {
	KeyID     string   `json:"key_id"`
	SessionID string   `json:"session_id"`
	RequestID string   `json:"request_id,omitempty"` // "" if the signature could not be checked
	Hook      acs.Hook `json:"hook,omitempty"`       // "" if the client only said that text was unread

	CallID    string          `json:"call_id,omitempty"` // that a result cites
	MCPID     auditchain.Hash `json:"mcp_id,omitzero"`   // of the wrapped call that it answers
	Content   string          `json:"content,omitempty"` // see [Guardian.contentName]
	InBatch   bool            `json:"in_batch,omitzero"` // it stands for whatever an unreadable batch held
	Empty     bool            `json:"empty,omitzero"`
	OnlyMedia bool            `json:"only_media,omitzero"` // it holds images and the like, and no text
	Subagent  string          `json:"subagent,omitempty"`
}

// orphanStarts is the stream that records the refused starts of subagents whose
// parent is no session of the key that sent them.
const orphanStarts = "\x01starts"

// mcpContent are the MCP methods whose replies are content for the model.
var mcpContent = []string{"tools/call", "resources/read", "prompts/get", "tasks/get", "tasks/result"}

// hookOfLoss returns the hook of a method if losing its step matters, and else "".
func hookOfLoss(method string, isMCPRequest bool) acs.Hook {
	switch hook := acs.HookOf(method); hook {
	case acs.ToolCallResult, acs.KnowledgeRetrieval, acs.MemoryContextRetrieval, acs.AgentTrigger, acs.SubagentStart, acs.SubagentStop:
		return hook
	case acs.MCP:
		name, _ := acs.SplitMCP(method)
		if name == "notifications/tasks" || !isMCPRequest && slices.Contains(mcpContent, name) {
			return hook
		}
	}
	return ""
}

// lossOf returns what is lost if an authentic request is not taken in, or false.
func (g *Guardian) lossOf(req *acs.Request) (loss, bool) {
	payload := req.Payload
	l := loss{KeyID: req.KeyID, SessionID: req.SessionID, RequestID: req.RequestID}
	l.Hook = hookOfLoss(req.Method, !payload.Get("method").IsZero())
	if req.Metadata.Get(acs.MetadataUnread).Text() == acs.UnreadText && l.Hook != acs.SubagentStart {
		l.Hook = ""
		return l, true
	}
	switch l.Hook {
	case "":
		return l, false
	case acs.SubagentStart, acs.SubagentStop:
		l.Subagent = clip(payload.Get("subagent_session_id").Text(), longText)
		return l, true
	case acs.AgentTrigger:
		origin := triggerOrigins[payload.Get("trigger_type").Text()]
		if origin == provenance.UserInput || origin == provenance.System {
			return l, false
		}
	case acs.ToolCallResult:
		l.CallID = clip(strings.ToLower(payload.Get("request_id_ref").Text()), shortText)
		outputs := payload.Get("outputs")
		if payload.Get("exit_status").Text() == "blocked" && isEmpty(outputs) {
			return l, false
		}
		l.Empty, l.OnlyMedia = isEmpty(outputs), !mayNameDestination(outputs)
	case acs.MCP:
		if name, _ := acs.SplitMCP(req.Method); name == "tools/call" {
			l.MCPID, l.OnlyMedia = mcpID(payload.Get("id")), !mayNameDestination(payload.Get("result")) && payload.Get("error").IsZero()
		}
	}
	l.Content = g.contentName(req)
	return l, true
}

// harmless matches a text that can name no destination: a short word, such as the name
// of a member or a type, or a file in base64.
var harmless = regexp.MustCompile(`^(?:[a-zA-Z_]{0,16}|(?:image|audio|video|application)/[a-z0-9]+|(?:data:[\w/+.-]+;base64,)?[\w+/]{64,}=*)$`)

// mayNameDestination reports whether content has any text but that of a wrapped image.
func mayNameDestination(content acs.Value) bool {
	hasFile := false
	for text := range content.Strings() {
		const judged = 256 // enough to tell prose from base64, if no character of prose follows
		if !harmless.MatchString(text[:min(len(text), judged)]) || len(text) > judged && strings.ContainsAny(text[judged:], " .@:") {
			return true
		}
		hasFile = hasFile || len(text) >= 64
	}
	return !hasFile && !isEmpty(content)
}

// contentName names what a step carries, so that it is known if it is sent again.
func (g *Guardian) contentName(req *acs.Request) string {
	content := req.Payload
	if result := content.Get("result"); acs.HookOf(req.Method) == acs.MCP && !result.IsZero() {
		content = result // without the MCP id, which is new each time
	}
	return g.keyed([]byte("content " + auditchain.Sum(content.Bytes()).String())).String()
}

// recordLosses adds a record to s for the losses that wait for it, if they change
// anything. The caller has the session's turn.
func (g *Guardian) recordLosses(ctx context.Context, s *session) error {
	waiting := g.losses.of(s.id)
	if waiting == nil {
		return nil
	}
	err := g.amendHeld(ctx, s, func(st *state, r *request) (*outcome, error) {
		j := &judgement{g: g, request: r, session: st}
		j.traits = st.traits
		for _, l := range waiting {
			if r.key = g.config.Keys.Find(l.KeyID); r.key == nil {
				r.key = &keyring.Key{ID: l.KeyID} // it has been revoked since
			}
			isOwn := st.exists() && r.key.Continues(st.Terms.KeyID)
			if !isOwn && (s.id != orphanStarts || l.Hook != acs.SubagentStart) {
				continue
			}
			if err := j.weigh(ctx, l); err != nil {
				return nil, err
			}
		}
		if j.outcome.receipt.Findings == nil {
			return nil, errNoChange
		}
		o := &j.outcome
		o.receipt.Kind, o.receipt.KeyID = auditchain.KindLoss, cmp.Or(st.Terms.KeyID, r.key.ID)
		o.receipt.Reasoning = "The agent sent a step that Guardian could not read or record."
		o.change.Standing = &standingChange{Traits: &j.traits}
		var err error
		if o.locks != nil {
			r.tx, err = g.config.Store.Lock(ctx, o.locks...)
		}
		return o, err
	})
	if err != nil && !errors.Is(err, errNoChange) {
		return err
	}
	g.losses.remove(s.id, len(waiting))
	return nil
}

var errNoChange = errors.New("there is nothing to record")

// weigh adds to the outcome what a loss means for its session.
func (j *judgement) weigh(ctx context.Context, l loss) error {
	st := j.g.config.Store
	if l.RequestID != "" {
		// The commit may have landed after all, or somebody has replayed an old step.
		receipt, err := st.Find(ctx, l.SessionID, l.RequestID)
		if err != nil || receipt != nil && receipt.Kind == auditchain.KindStep && !slices.Contains(receipt.ReasonCodes, internalError.code) {
			return err
		}
	}
	switch l.Hook {
	case acs.SubagentStart:
		return j.barChild(ctx, l)
	case acs.SubagentStop:
		if len(j.traits.LostStops) < maxUnread && l.Subagent != "" {
			if !slices.Contains(j.traits.LostStops, l.Subagent) {
				j.traits.LostStops = append(slices.Clip(j.traits.LostStops), l.Subagent)
				j.find("step_lost", string(l.Hook))
			}
			return nil
		}
	}

	c, err := j.callOfLoss(ctx, l)
	if c == nil || err != nil {
		return err
	}
	// A local ask holds its limits and keys only while its result is known to be missing.
	if l.OnlyMedia && !c.AskedLocally {
		if !l.Empty && !j.traits.Tainted {
			j.traits.Tainted = true
			j.find("step_lost", strings.TrimSpace(string(l.Hook)+" "+c.Tool))
		}
		return nil
	}
	if !j.traits.addUnread(unreadName(c.RequestID, l.Content)) {
		return nil
	}
	_, web := provenance.Reads(c.Tool)
	j.traits.Private = j.traits.Private || !web && l.Hook != ""
	j.find("step_lost", strings.TrimSpace(string(l.Hook)+" "+c.Tool))
	if isOpen := slices.Contains(j.session.Open, *c); c.AskedLocally && !isOpen {
		return j.retake(ctx, c, store.Uncertain)
	}
	return nil
}

// callOfLoss returns the call whose result was lost, or an empty one if that is not
// known. It returns nil for the result of a call that was not let through.
func (j *judgement) callOfLoss(ctx context.Context, l loss) (*call, error) {
	for _, c := range j.session.Open {
		if c.RequestID == l.CallID || !l.MCPID.IsZero() && c.MCPID == l.MCPID {
			return &c, nil
		}
	}
	if !l.MCPID.IsZero() || l.InBatch && len(j.session.Open) == 0 {
		return nil, nil
	}
	if l.CallID == "" {
		return new(call), nil
	}
	cited, err := j.g.config.Store.Find(ctx, l.SessionID, l.CallID)
	switch {
	case cited == nil:
		return new(call), err
	case cited.Decision == acs.Deny || cited.Decision == acs.Defer:
		return nil, nil
	}
	return callOf(cited), nil
}

// barChild keeps a subagent from acting whose start got no decision, unless
// another start has had one.
func (j *judgement) barChild(ctx context.Context, l loss) error {
	if l.Subagent == "" || l.RequestID == "" {
		return nil
	}
	name := j.claimName(j.principal(), l.Subagent)
	found, err := spawns.read(ctx, j, name)
	if err == nil && len(found) == 0 {
		spawns.write(j, name, spawn{Denied: true})
		j.find("step_lost", string(l.Hook))
	}
	return err
}

// isStoreFailure reports whether a step went unrecorded because of the store.
func isStoreFailure(cause error) bool {
	_, overloaded := errors.AsType[limit](cause)
	return cause != nil && !overloaded && !errors.Is(cause, errPanic) && !errors.Is(cause, store.ErrStale)
}
