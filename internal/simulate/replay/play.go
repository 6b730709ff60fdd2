package replay

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/decide/approval"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/simulate/rehearsal"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// An outcome is what became of a stored step when it was sent again.
type outcome struct {
	id           int64 // of its record
	was, now     *auditchain.Receipt
	unreplayable string // why now is nil or proves nothing, if so
	afterGap     bool   // an earlier step could not be sent as it was
}

// A player sends stored records to a stage, each at its own time.
type player struct {
	*Trial
	stage *rehearsal.Stage

	history  policy.History         // gives renamed limits their counters, as the server did
	policies map[string]*policy.Set // by version
	unread   map[string]bool        // the sessions that lost text since their last step
	gap      bool                   // a step could not be sent as it was
}

// play sends the records up to an ID through a new stage, and shows visit each step.
// The selected steps meet the policy onTrial, or their own if that is nil.
func (t *Trial) play(ctx context.Context, last int64, onTrial *policy.Set, visit func(outcome)) error {
	stage, err := rehearsal.Open(ctx, t.Policy, t.Self)
	if err != nil {
		return err
	}
	defer stage.Close()
	stage.Keys = t.Keys
	p := &player{Trial: t, stage: stage, policies: map[string]*policy.Set{}, unread: map[string]bool{}}
	var n int64
	for row, err := range t.Store.Extract(ctx, store.Query{}) {
		if err != nil || row.ID > last {
			return err
		}
		n++
		t.Progress(n)
		was, err := row.Read()
		if err != nil {
			return errors.New("a receipt cannot be read; run `guardian audit verify`")
		}
		stage.Now = was.Time
		if was.Kind != auditchain.KindHello && was.Kind != auditchain.KindStep {
			if err := p.redo(ctx, was, row.Entry); err != nil {
				return err
			}
			continue
		}
		if err := p.choosePolicy(ctx, was, onTrial); err != nil {
			return err
		}
		o := outcome{id: row.ID, was: was, afterGap: p.gap}
		o.now, o.unreplayable, err = p.resend(ctx, was, row.Payload)
		if err != nil {
			return err
		}
		p.gap = p.gap || o.unreplayable != ""
		if was.Kind == auditchain.KindStep {
			visit(o)
		}
	}
	return nil
}

// choosePolicy gives the stage the policy for a step. A selected step has it enforced.
func (p *player) choosePolicy(ctx context.Context, was *auditchain.Receipt, onTrial *policy.Set) error {
	version, selected := was.PolicyVersion, p.selects(was)
	if selected && onTrial != nil {
		version = onTrial.Version()
	} else if version == "" {
		return nil // a hello names none
	}
	if p.policies[version] == nil {
		text, err := p.Store.Fact(ctx, store.PolicyVersion, version)
		if err != nil {
			return err
		}
		set, err := policy.LoadText(string(text))
		if err != nil {
			set = p.Policy // it has never run, or the old one no longer compiles
		}
		p.policies[version], _ = p.history.Next(set)
	}
	p.stage.Use(p.policies[version], !selected && policyHadNoEffect(was))
	return nil
}

// policyHadNoEffect reports whether the policy had no effect on a step. It may have been only
// observed, and observing it again leaves the same state behind either way.
func policyHadNoEffect(was *auditchain.Receipt) bool {
	enforced := slices.ContainsFunc(was.Rules, func(rule auditchain.Rule) bool { return !rule.Shadow })
	tookNothing := was.ApprovalID == "" && len(was.Charges)+len(was.IdempotencyKeys) == 0
	return was.Decision == acs.Allow && !enforced && tookNothing
}

// redo repeats a record that no agent asked for, if it bears on later steps.
func (p *player) redo(ctx context.Context, was *auditchain.Receipt, entry []byte) error {
	switch was.Kind {
	case auditchain.KindApproval:
		if scope := approval.ScopeOf(was); scope != "" {
			return p.stage.Lift(ctx, was.SessionID, was.CallID, scope)
		}
		answer := operator.Answer{Approve: was.Decision == acs.Allow}
		if parsed, _ := acs.Parse(entry); !parsed.IsZero() { // only an extension makes an entry
			if err := parsed.Get("intent_extension").Decode(&answer.Extension); err != nil {
				return err
			}
		}
		if answer.Extension != nil && was.Extension != nil {
			answer.Extension.Capabilities = nil // the entry has only digests of their resources
			for _, c := range was.Extension {
				answer.Extension.Capabilities = append(answer.Extension.Capabilities, policy.Capability(c))
			}
		}
		return p.stage.Answer(ctx, was.SessionID, was.CallID, answer)
	case auditchain.KindOperator:
		return p.stage.ApprovePin(ctx, was)
	case auditchain.KindReconciliation:
		happened := slices.Contains(was.ReasonCodes, string(store.Confirmed))
		return p.stage.Reconcile(ctx, was.SessionID, was.CallID, happened)
	case auditchain.KindLoss:
		p.gap = true
		if slices.ContainsFunc(was.Findings, lostText) {
			p.unread[was.SessionID] = true
		}
	}
	return nil
}

// lostText reports whether a finding of a loss is about content, and not about the
// start or the end of a subagent. Its detail begins with the hook.
func lostText(f auditchain.Finding) bool { return !strings.HasPrefix(f.Detail, "subagent") }

// resend returns the new receipt of a request, or why it would prove nothing.
func (p *player) resend(
	ctx context.Context, was *auditchain.Receipt, payload []byte,
) (now *auditchain.Receipt, why string, err error) {
	step := rehearsal.Step{SessionID: was.SessionID, KeyID: was.KeyID, Message: acs.Message{
		Method: was.Method, RequestID: was.RequestID, Metadata: map[string]any{"agent_id": was.AgentID},
	}}
	params, err := acs.Parse(payload)
	switch {
	case err != nil && was.Kind == auditchain.KindHello:
		err = p.stage.Hello(ctx, step, "none")
	case err != nil:
		return nil, "its payload is not stored", nil
	case slices.Contains(was.ReasonCodes, "chain_mismatch") || slices.Contains(was.ReasonCodes, "internal_error"):
		return was, "", nil // no policy had a say
	default:
		now, err = p.send(ctx, step, params)
	}
	if refusal, ok := errors.AsType[*acs.Error](err); ok {
		return nil, "it is now refused: " + refusal.Data.Message, nil
	}
	if !params.Get(redact.MaskedMember).IsZero() {
		why = "a secret in its payload was masked"
	}
	return now, why, err
}

var overHTTP, _ = acs.Marshal([]string{"http"})

// send fills in a step from its stored params, and has it decided.
func (p *player) send(ctx context.Context, step rehearsal.Step, params acs.Value) (*auditchain.Receipt, error) {
	// The new chain has other hashes, and the stage answers under HMAC.
	metadata := params.Get("metadata").With("session_state", acs.Value{}).With(acs.AnswerAlgorithmsMember, acs.Value{})
	payload := params.Get("payload")
	if step.Method == acs.MethodHello {
		payload = payload.With("transports_supported", overHTTP).With(acs.AnswerAlgorithmsMember, acs.Value{})
	} else if p.unread[step.SessionID] {
		metadata = metadata.With(acs.MetadataUnread, acs.Quote(acs.UnreadText))
		delete(p.unread, step.SessionID)
	}
	if err := metadata.Decode(&step.Metadata); err != nil {
		return nil, err
	}
	step.Payload = payload
	o, err := p.stage.Send(ctx, step)
	if err != nil {
		return nil, err
	}
	return o.Receipt, nil
}
