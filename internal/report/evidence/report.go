package evidence

import (
	"context"
	"fmt"
	"slices"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/store"
)

// maxListed is how many violations of one gate a report names.
const maxListed = 1000

// A Report is the result of a check. Its counts are of the selection.
type Report struct {
	OK    bool    `json:"ok"`
	Gates [2]Gate `json:"gates"`

	Calls   int64 `json:"calls"`
	Results int64 `json:"results"`
	Effects int64 `json:"effects"`

	Violations []Violation `json:"violations"`
	Unproven   []string    `json:"unproven"` // Unproven lists what OK does not say.

	anyStep                  bool  // anyStep is true if a step was selected.
	untargeted, argumentless int64 // These count the effects that could not be compared in full.
}

// A Gate is the verdict of one.
type Gate struct {
	Number     int    `json:"gate"`
	Name       string `json:"name"`
	OK         bool   `json:"ok"`
	Violations int64  `json:"violations"` // Violations also counts those that are not listed.
}

func (r *Report) add(v Violation) {
	gate := &r.Gates[v.Gate-1]
	gate.Violations++
	if gate.Violations <= maxListed {
		r.Violations = append(r.Violations, v)
	}
}

func (r *Report) finish() *Report {
	if !r.anyStep && r.Calls+r.Results+r.Effects == 0 {
		const detail = "there is no step and no effect to check, which proves nothing; " +
			"check the selection and the store"
		r.add(Violation{Rule: nothingSelected, Detail: detail})
	}
	for i, name := range []string{"completeness", "invariants"} {
		r.Gates[i].Number, r.Gates[i].Name, r.Gates[i].OK = i+1, name, r.Gates[i].Violations == 0
	}
	r.OK = r.Violations == nil
	slices.SortStableFunc(r.Violations, func(a, b Violation) int { return a.Gate - b.Gate })

	say := func(format string, args ...any) { r.Unproven = append(r.Unproven, fmt.Sprintf(format, args...)) }
	if r.Effects == 0 {
		say("no sink has reported an effect, so only the agents' own word was checked")
	}
	if r.untargeted > 0 {
		say("effects whose call has no target to compare: %d; see `targets` under `evidence` in the policy",
			r.untargeted)
	}
	if r.argumentless > 0 {
		say("effects that came with no arguments to compare: %d", r.argumentless)
	}
	return r
}

// Run checks the log that verify reads with v. Only receipts that verify count.
func Run(
	ctx context.Context, selection store.Selection, v audit.Verifier,
	verify func(audit.Verifier) (*audit.Report, error),
) (*Report, error) {
	c, err := Start(ctx, selection)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	v.Each = c.Add
	log, err := verify(v)
	if err != nil {
		return nil, err
	}
	for _, fault := range log.Faults {
		c.report.add(Violation{Rule: chainBroken, SessionID: fault.SessionID, Detail: fault.Error()})
	}
	if log.Partial && !c.anyEffect {
		const detail = "the export is a selection without any sink's stream; export everything, and select here"
		c.report.add(Violation{Rule: effectsLeftOut, Detail: detail})
	}
	c.report.Unproven = log.Unproven
	return c.Finish(ctx)
}
