package guardian

import (
	"context"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// permit records what the effects of a call will be held to.
func (j *judgement) permit(ctx context.Context, in *policy.Input, expected policy.Expectation, result *acs.Result) {
	p, arguments := &j.outcome.receipt.Permit, j.step.Arguments
	if result.Modifications != nil {
		for name, value := range result.Modifications.Overrides {
			arguments = arguments.With(name, value)
		}
		p.ArgumentsDigest = j.g.keyed(auditchain.Sum(arguments.Bytes()).Bytes())
		expected = j.policy.Expect(ctx, in, arguments)
	}
	j.noteKey(arguments.Get("idempotency_key").Text())
	if p.Keys != nil {
		p.Principals = []auditchain.Hash{j.g.userDigest(j.key.ID), j.g.userDigest(clean(j.AgentID, shortText))}
	}
	p.Local = result.Decision == acs.Ask && j.abilities().ask == keyring.AskLocal
	if !p.Local && !goesAhead(result.Decision) {
		return
	}
	p.Required, p.Repeatable = expected.Required, expected.Repeatable
	for _, names := range expected.Targets {
		p.Targets = append(p.Targets, j.g.targetDigests(names))
	}
}

// noteKey lets an effect that has lost its request id find the call by a key.
func (j *judgement) noteKey(key string) {
	if p := &j.outcome.receipt.Permit; key != "" && !slices.Contains(p.Keys, j.g.keyDigest(key)) {
		p.Keys = append(p.Keys, j.g.keyDigest(key))
	}
}

func (g *Guardian) keyDigest(key string) auditchain.Hash { return g.keyed([]byte("key " + key)) }

// targetDigests lets targets be compared whole, though their text is masked and clipped.
func (g *Guardian) targetDigests(names []string) (digests []auditchain.Hash) {
	for _, name := range names {
		digests = append(digests, g.keyed([]byte("target "+name)))
	}
	return digests
}

// noteExit records how a result says that its call ended.
func (j *judgement) noteExit() {
	r := &j.outcome.receipt
	switch {
	case !j.step.Wrapped:
		r.ExitStatus = clean(j.step.Payload.Get("exit_status").Text(), shortText)
		if r.CallID == "" { // no call was found, or the step was denied before one was sought
			r.CitedID = clean(strings.ToLower(j.step.Payload.Get("request_id_ref").Text()), shortText)
		}
	case j.unfinished: // a later reply says how the call ended
	case j.outcomeOfCall() == store.Confirmed:
		r.ExitStatus = "success"
	default:
		r.ExitStatus = "failure"
	}
}
