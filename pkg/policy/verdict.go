package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/provenance"
)

// A Verdict is what a [Set] says about one step. It may be a deny at a hook
// that admits none, if a rule failed there.
type Verdict struct {
	Decision    acs.Decision
	Reasoning   string // for any decision but allow: each deciding rule, with its reason
	ReasonCodes []string
	Timeout     time.Duration // of an ask or a defer; 0 if no rule gives one

	Matches   []Match // shadow rules and rules that lost are here too
	Evaluated int     // how many rules applied to the hook and the tool
	// ShadowDecision is what Decision would be if shadow rules were enforced.
	ShadowDecision acs.Decision

	// Edits are what the modify rules demand. They still apply when an ask is
	// approved.
	Edits Edits

	// Capability and Target describe a tool call, for the record.
	Capability, Target string
	// Destinations are its hosts and recipients.
	Destinations []string
	// Expected is what its effects are held to, if it is not modified.
	Expected Expectation

	// Call is a tool call as package provenance sees it.
	Call *provenance.Call
	// Untrusted traces its untrusted arguments, by name.
	Untrusted map[string]provenance.Trace
	// Cited lists the labels of those that the deciding rules read, and their causes.
	Cited []string
	// OutsideIntent says that the session has an Intent, and the call is not in
	// it. Decision is then at least as strict as [Intent.Outside].
	OutsideIntent bool

	// Subjects are the destinations and files that a yes to this ask covers for the rest of
	// the session, each with the rule that asks about it.
	Subjects []string
	// OnlySubjects is true if the ask is about nothing else.
	OnlySubjects bool
}

// A Match is a rule that fired. One that failed fires as a deny.
type Match struct {
	Rule
	Failure string `json:"failure,omitempty"` // it names the field, never its value
	// Excepted is true if an exception lifted the rule's ask. It then fires as an allow.
	Excepted bool `json:"excepted,omitzero"`

	rule *rule
}

// Evaluate judges a step. When ctx ends, the rules that remain fail.
func (s *Set) Evaluate(ctx context.Context, in *Input) Verdict {
	e := s.start(ctx, in)
	defer e.frame.Close()

	var v Verdict
	var edits editor
	rules := s.byHook[in.Step.Hook]
	if in.Step.Task {
		rules = s.forTasks
	}
	for _, r := range rules {
		if r.tools != nil && !r.tools.match(in.Step.Tool.Name) {
			continue
		}
		v.Evaluated++
		e.memory = maxMemory
		matched, err := e.matches(r)
		if matched && err == nil {
			matched, err = edits.add(e, r)
		}
		excepted := false
		if matched && err == nil {
			excepted, err = e.isExcepted(r, s.exceptions[r.Name()])
		}
		if err != nil {
			v.Matches = append(v.Matches, failed(r, err))
		} else if excepted {
			v.Matches = append(v.Matches, lifted(r))
		} else if matched {
			v.Matches = append(v.Matches, Match{Rule: e.withLoss(r), rule: r})
		}
	}

	fallback := acs.Allow
	if in.Step.Hook == acs.ToolCallRequest {
		fallback = s.fallback
		v.Capability, v.Target = e.summary()
		v.Destinations, v.Expected = e.destinations(), e.expectation()
	}
	var err error
	if v.Edits, err = edits.merge(e); err != nil {
		v.Matches = append(v.Matches, failed(edits.last, err))
	}
	enforced := slices.DeleteFunc(slices.Clone(v.Matches), func(m Match) bool { return m.Mode != Enforce })
	v.Decision, v.ShadowDecision = resolve(enforced, fallback), resolve(v.Matches, fallback)
	v.explain(enforced)
	if in.Step.Hook == acs.ToolCallRequest {
		v.OutsideIntent = !e.withinIntent()
		e.cite(&v, enforced)
	}
	if v.OutsideIntent {
		v.tighten(in.Session.Intent.Outside())
	}
	if v.Decision == acs.Ask && in.Step.Hook == acs.ToolCallRequest {
		e.noteSubjects(&v, enforced, fallback)
	}
	return v
}

// tighten makes v at least as strict as other, and adds the reasons of other if it decides.
func (v *Verdict) tighten(other Verdict) {
	v.ShadowDecision = stricter(v.ShadowDecision, other.Decision)
	if v.Decision == other.Decision {
		v.Reasoning += " " + other.Reasoning
		given := func(code string) bool { return slices.Contains(other.ReasonCodes, code) }
		v.ReasonCodes = append(slices.DeleteFunc(v.ReasonCodes, given), other.ReasonCodes...)
	} else if stricter(v.Decision, other.Decision) == other.Decision {
		v.Decision, v.Reasoning, v.ReasonCodes = other.Decision, other.Reasoning, other.ReasonCodes
	}
}

func failed(r *rule, err error) Match {
	m := Match{Rule: r.Rule, Failure: err.Error(), rule: r}
	m.Decision = acs.Deny
	const format = "The rule could not be evaluated, so the step is denied: %s. %s"
	switch _, isConflict := errors.AsType[conflict](err); {
	case isConflict:
		m.Code = "modify_conflict"
		m.Reason = fmt.Sprintf("The step is denied because %s. Ask the operator to correct the rules.", err)
	case isOverLimit(err):
		m.Code, m.Reason = "rule_over_limit", fmt.Sprintf(format, err, "Send a smaller step.")
	default:
		m.Code = "rule_error"
		m.Reason = fmt.Sprintf(format, err, "Correct the step, or ask the operator to correct the rule.")
	}
	return m
}

// resolve returns the strictest decision among the matches and, unless one lifts it, the default.
func resolve(matches []Match, fallback acs.Decision) acs.Decision {
	decision := acs.Allow
	for _, m := range matches {
		decision = stricter(decision, m.Decision)
		if m.rule.liftsDefault() {
			fallback = acs.Allow
		}
	}
	return stricter(decision, fallback)
}

// maxReasons is how many rules the reasoning names. Matches has them all.
const maxReasons = 8

func (v *Verdict) explain(enforced []Match) {
	var reasons []string
	for _, m := range enforced {
		if m.Decision != v.Decision {
			continue
		}
		if !slices.Contains(v.ReasonCodes, m.Code) {
			v.ReasonCodes = append(v.ReasonCodes, m.Code)
		}
		if len(reasons) < maxReasons {
			reasons = append(reasons, fmt.Sprintf("%s (rule %s)", cmp.Or(m.Reason, stockReasons[m.Decision]), m.Name()))
		}
		if timeout := m.rule.timeout; timeout > 0 && (v.Timeout == 0 || timeout < v.Timeout) {
			v.Timeout = timeout
		}
	}
	switch {
	case v.Decision == acs.Allow:
	case reasons == nil:
		v.ReasonCodes = []string{"default_" + string(v.Decision)}
		v.Reasoning = fmt.Sprintf(
			"No rule allows this call, and the policy's default is %s. The operator can add a rule for it.", v.Decision)
	default:
		v.Reasoning = strings.Join(reasons, " ")
	}
}

var stockReasons = map[acs.Decision]string{
	acs.Modify: "The policy changed this step.",
	acs.Ask:    "This needs a person's approval.",
	acs.Defer:  "This cannot be decided yet. Send it again later.",
	acs.Deny:   "The policy forbids this. Take another way, or ask the operator to change the rule.",
}
