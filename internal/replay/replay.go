// Package replay tries a policy on stored history. It only reads the store.
package replay

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/rehearsal"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// maxListed is how many steps of each kind a report lists. It counts them all.
const maxListed = 1000

// A Report says what a candidate policy would have done differently.
type Report struct {
	Steps        int            `json:"steps"`
	Unchanged    int            `json:"unchanged"`
	Flipped      int            `json:"flipped"`
	Unreplayable int            `json:"unreplayable"`
	ByRule       map[string]int `json:"by_rule"` // flips, by the rules behind them
	Flips        []Step         `json:"flips"`
	Skipped      []Step         `json:"cannot_be_replayed"`
}

// A Step is one that flips, or that cannot be replayed.
type Step struct {
	SessionID string       `json:"session_id"`
	Seq       int64        `json:"seq"`
	RequestID string       `json:"request_id"`
	Time      time.Time    `json:"time"`
	Hook      acs.Hook     `json:"hook"`
	Tool      string       `json:"tool,omitempty"`
	Was       acs.Decision `json:"was"`
	Now       acs.Decision `json:"now,omitempty"`
	Rules     []string     `json:"rules,omitempty"`
	Why       string       `json:"why,omitempty"` // it cannot be replayed
}

// Run sends the rows through a stage at their own times, so that state builds
// up as it would have under the stage's policy. It reports on the steps whose
// time is covered.
func Run(ctx context.Context, stage *rehearsal.Stage, rows iter.Seq2[store.Row, error], covered func(time.Time) bool, progress func(int64)) (*Report, error) {
	report := &Report{ByRule: map[string]int{}}
	var n int64
	for row, err := range rows {
		if err != nil {
			return nil, err
		}
		n++
		progress(n)
		was, err := row.Read()
		if err != nil {
			return nil, errors.New("a receipt cannot be read; run `guardian audit verify`")
		}
		stage.Now = was.Time
		if was.Kind != auditchain.KindHello && was.Kind != auditchain.KindStep {
			if err := redo(ctx, stage, was, row.Entry); err != nil {
				return nil, err
			}
			continue
		}
		now, why, err := resend(ctx, stage, was, row.Payload)
		if err != nil {
			return nil, err
		}
		if was.Kind == auditchain.KindStep && covered(was.Time) {
			report.add(was, now, why)
		}
	}
	return report, nil
}

// redo has an operator say again what a record says of a call, if anything.
func redo(ctx context.Context, stage *rehearsal.Stage, was *auditchain.Receipt, entry []byte) error {
	switch was.Kind {
	case auditchain.KindApproval:
		answer := guardian.Answer{Approve: was.Decision == acs.Allow}
		if parsed, _ := acs.Parse(entry); !parsed.IsZero() { // only an extension makes an entry
			if err := parsed.Get("intent_extension").Decode(&answer.Extension); err != nil {
				return err
			}
		}
		return stage.Answer(ctx, was.SessionID, was.CallID, answer)
	case auditchain.KindOperator:
		return stage.ApprovePin(ctx, was)
	case auditchain.KindReconciliation:
		return stage.Reconcile(ctx, was.SessionID, was.CallID, slices.Contains(was.ReasonCodes, string(store.Confirmed)))
	}
	return nil
}

// resend returns the new receipt of a request, or why it would prove nothing.
func resend(ctx context.Context, stage *rehearsal.Stage, was *auditchain.Receipt, payload []byte) (now *auditchain.Receipt, why string, err error) {
	step := rehearsal.Step{SessionID: was.SessionID, KeyID: was.KeyID, Message: acs.Message{
		Method: was.Method, RequestID: was.RequestID, Metadata: map[string]any{"agent_id": was.AgentID},
	}}
	params, err := acs.Parse(payload)
	switch {
	case err != nil && was.Kind == auditchain.KindHello:
		err = stage.Hello(ctx, step, "none")
	case err != nil:
		return nil, "its payload is not stored", nil
	case slices.Contains(was.ReasonCodes, "chain_mismatch") || slices.Contains(was.ReasonCodes, "internal_error"):
		return was, "", nil // no policy had a say
	default:
		// The new chain has other hashes.
		if err := params.Get("metadata").With("session_state", acs.Value{}).With(acs.AnswerAlgorithmsMember, acs.Value{}).Decode(&step.Metadata); err != nil {
			return nil, "", err
		}
		step.Payload = params.Get("payload")
		if was.Kind == auditchain.KindHello {
			step.Payload = params.Get("payload").With("transports_supported", overHTTP).With(acs.AnswerAlgorithmsMember, acs.Value{})
		}
		var o *rehearsal.Outcome
		if o, err = stage.Send(ctx, step); err == nil {
			now = o.Receipt
		}
	}
	if refusal, ok := errors.AsType[*acs.Error](err); ok {
		return nil, "it is now refused: " + refusal.Data.Message, nil
	}
	if !params.Get(guardian.MaskedMember).IsZero() {
		why = "a secret in its payload was masked"
	}
	return now, why, err
}

var overHTTP, _ = acs.Marshal([]string{"http"})

func (r *Report) add(was, now *auditchain.Receipt, why string) {
	step := Step{SessionID: was.SessionID, Seq: was.Seq, RequestID: was.RequestID, Time: was.Time, Hook: was.Hook, Tool: was.Tool, Was: was.Decision}
	switch r.Steps++; {
	case why != "":
		if step.Why, r.Unreplayable = why, r.Unreplayable+1; r.Unreplayable <= maxListed {
			r.Skipped = append(r.Skipped, step)
		}
	case now.Decision == was.Decision:
		r.Unchanged++
	default:
		step.Now, step.Rules = now.Decision, blame(was, now)
		for _, rule := range step.Rules {
			r.ByRule[rule]++
		}
		if r.Flipped++; r.Flipped <= maxListed {
			r.Flips = append(r.Flips, step)
		}
	}
}

// blame names the rules that decide a step now or, if none does, those that did.
func blame(was, now *auditchain.Receipt) (rules []string) {
	for _, receipt := range []*auditchain.Receipt{now, was} {
		for _, rule := range receipt.Rules {
			if !rule.Shadow && rule.Decision == receipt.Decision {
				rules = append(rules, rule.Name())
			}
		}
		if rules != nil {
			return rules
		}
	}
	return []string{"(default)"}
}
