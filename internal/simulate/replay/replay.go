// Package replay tries a policy on stored history. It only reads the store.
//
// What a step is answered depends on the steps before it, also in other sessions. So
// all history is sent through a private Guardian: the selected steps under the policy
// on trial, and the others under the policies that decided them.
//
// History may be incomplete, since payloads are masked and erased. After such a gap, a
// step that gets another answer is checked once more, under the policy that decided it. If
// that does not give the recorded answer either, the policy on trial is not to blame.
package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// A Trial is a policy to be tried on some of a store's steps.
type Trial struct {
	Store     *store.Store
	Selection store.Selection
	Policy    *policy.Set

	Self     policy.Guardian // what rules are told about the Guardian
	Keys     []*keyring.Key  // without its key, a client's abilities go by its platform
	Progress func(records int64)
}

// A difference is a step that got another answer under the policy on trial.
type difference struct {
	Step
	id         int64 // of its record
	samePolicy bool  // that policy is the one that decided it, and was enforced in full
	afterGap   bool  // an earlier step could not be sent as it was
	// reproduced is true if the policy that decided it still gives the recorded answer.
	reproduced bool
}

// Run reports what the policy would have done differently.
func (t *Trial) Run(ctx context.Context) (*Report, error) {
	last, err := t.lastSelected(ctx)
	if err != nil {
		return nil, err
	}
	report := &Report{ByRule: map[string]int{}}
	var differences []difference
	err = t.play(ctx, last, t.Policy, func(o outcome) {
		if !t.selects(o.was) {
			return
		}
		report.Steps++
		switch {
		case o.unreplayable != "":
			report.skip(describe(o.was), o.unreplayable)
		case o.now.Decision == o.was.Decision:
			report.Unchanged++
		default:
			d := difference{Step: describe(o.was), id: o.id, afterGap: o.afterGap}
			d.Now, d.Rules = o.now.Decision, decidingRules(o.was, o.now)
			d.samePolicy = o.was.PolicyVersion == t.Policy.Version() && o.was.ShadowDecision == ""
			differences = append(differences, d)
		}
	})
	if err == nil && differences != nil && differences[len(differences)-1].afterGap {
		err = t.reproduce(ctx, differences)
	}
	if err != nil {
		return nil, err
	}
	report.addDifferences(differences)
	return report, nil
}

func (t *Trial) selects(r *auditchain.Receipt) bool {
	return (t.Selection.Session == "" || t.Selection.Session == r.SessionID) && t.Selection.Covers(r.Time)
}

// lastSelected returns the ID of the last record that is selected, or 0.
func (t *Trial) lastSelected(ctx context.Context) (id int64, err error) {
	for row, err := range t.Store.Extract(ctx, store.Query{Selection: t.Selection, WholeSessions: true}) {
		if err != nil {
			return 0, fmt.Errorf("reading the history: %w", err)
		}
		if t.Selection.Covers(row.Time) {
			id = row.ID
		}
	}
	return id, nil
}

// reproduce plays the history under its own policies, to see which of the differing
// steps then get their recorded answers.
func (t *Trial) reproduce(ctx context.Context, differences []difference) error {
	return t.play(ctx, differences[len(differences)-1].id, nil, func(o outcome) {
		if d := &differences[0]; d.id == o.id {
			d.reproduced = o.now != nil && agree(o.was, o.now)
			differences = differences[1:]
		}
	})
}

// agree reports whether an answer is the recorded one, or what that would have been
// if its policy had been enforced and not just observed.
func agree(was, now *auditchain.Receipt) bool {
	if now.Decision == was.Decision {
		return true
	}
	// An observed limit leaves no trace, and an enforced one leaves a charge.
	if slices.ContainsFunc(now.ReasonCodes, isCountingCode) {
		return policyHadNoEffect(was)
	}
	firedOnlyNow := func(rule auditchain.Rule) bool {
		return !slices.ContainsFunc(was.Rules, func(old auditchain.Rule) bool { return old.Name() == rule.Name() })
	}
	return now.Decision == was.ShadowDecision && !slices.ContainsFunc(now.Rules, firedOnlyNow)
}

// isCountingCode reports whether a reason code is that of a limit or an idempotency rule.
func isCountingCode(code string) bool {
	return code == "limit_exceeded" || code == "idempotency_duplicate" || code == "idempotency_conflict"
}
