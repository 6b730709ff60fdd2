package drive

import (
	"context"
	"slices"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

// A Target is a Guardian under test, with all that a run has to work with.
type Target struct {
	Link    Link
	Keys    []Key // the first is the usual one
	Timeout time.Duration

	// The rest is optional.
	AgentID      string
	GuardianKeys *acs.KeySet
	Restart      func(context.Context) error
	Approve      func(ctx context.Context, ask acs.Value) error
	Events       string // the file to which the Guardian writes OCSF events

	// Survey sets these.
	KnownPolicy bool // it decides by the test policy
	labelled    bool // it requires provenance
	demanding   bool // it requires some profile besides the core, so all are offered
}

// NeedsPolicy is the error of a case that only the test policy can settle.
const NeedsPolicy NotRun = "it needs the test policy"

// helloStep is a handshake that must succeed.
var helloStep = Step{Method: acs.MethodHello, Expect: &Expect{Has: []string{"/result/negotiated_version"}}}

// Survey makes sure that the Guardian opens a session, and learns what cases
// depend on. The error is a [*Failure], or that of ctx.
func (t *Target) Survey(ctx context.Context) error {
	hello := &Case{Verbatim: true, Steps: []Step{helloStep}}
	answers, err := t.Run(ctx, hello)
	if len(answers) == 1 && answers[0].Code() == acs.CodeProvenanceRequired {
		t.labelled = true
		answers, err = t.Run(ctx, hello)
	}
	if len(answers) == 1 && answers[0].Code() == acs.CodeSessionRefused {
		t.labelled, t.demanding = true, true
		_, err = t.Run(ctx, hello)
	}
	if err != nil {
		return err
	}

	if h, ok := t.Link.(HTTP); ok && t.GuardianKeys == nil {
		ctx, cancel := context.WithTimeout(ctx, t.Timeout)
		defer cancel()
		if document, err := h.Keys(ctx); err == nil {
			t.GuardianKeys, _ = acs.ParseKeySet(document) // most Guardians have none
		}
	}

	// The mark is looked for on an allow too, or a Guardian that lost its denials
	// would be excused from the cases that show it.
	calls := []Step{{Tool: "conformance.allow"}, {Tool: "conformance.deny"}}
	answers, _ = t.Run(ctx, &Case{Verbatim: true, Steps: calls})
	t.KnownPolicy = t.KnownPolicy || slices.ContainsFunc(answers, func(a Answer) bool {
		marks := slices.Collect(a.Get("result", "reason_codes").Strings())
		marks = slices.AppendSeq(marks, a.Get("result", "policy_references").Strings())
		return slices.Contains(marks, "conformance_allow") || slices.Contains(marks, "conformance_deny")
	})
	return ctx.Err()
}

// checkNeeds returns the first thing that a case needs and the target does not have.
func (t *Target) checkNeeds(c *Case) error {
	for _, step := range c.Steps {
		switch {
		case step.Restart && t.Restart == nil:
			return NotRun("it needs a way to restart the Guardian")
		case step.Approve && t.Approve == nil:
			return NotRun("it needs a way to approve an ask")
		}
	}
	if c.Policy && !t.KnownPolicy {
		return NeedsPolicy
	}
	return nil
}

// restart returns once the Guardian answers again.
func (t *Target) restart(ctx context.Context) error {
	if err := t.Restart(ctx); err != nil {
		return &Failure{Problem: "the restart failed: " + err.Error()}
	}
	var err error
	probe := &Case{Verbatim: true, Steps: []Step{{Method: acs.MethodHello, Expect: &Expect{Result: true}}}}
	poll(ctx, 3*t.Timeout, func() bool {
		_, err = t.Run(ctx, probe)
		return err == nil
	})
	return during("after the restart", err)
}

// poll calls done until it returns true, or patience runs out.
func poll(ctx context.Context, patience time.Duration, done func() bool) {
	for end := time.Now().Add(patience); !done() && time.Now().Before(end) && ctx.Err() == nil; {
		time.Sleep(50 * time.Millisecond)
	}
}
