package evidence_test

import (
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/effect"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/report/evidence"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A condition is what befalls the evidence.
type condition struct {
	name        string
	newRoot     bool
	effect      func(e *effect.Effect, next effect.Effect) // next is the following workflow's first
	twice       bool
	noDecisions bool
}

var conditions = []condition{
	{name: "intact"},
	{name: "decision events missing", noDecisions: true},
	{name: "trace split at the tool", newRoot: true, effect: func(e *effect.Effect, _ effect.Effect) { e.SessionID = uuid.NewString() }},
	{name: "effect parents lost", effect: func(e *effect.Effect, _ effect.Effect) { e.SessionID, e.RequestID = "", "" }},
	// This much puts the effect that came too late back inside its approval.
	{name: "clock skew", effect: func(e *effect.Effect, _ effect.Effect) { e.ObservedAt = e.ObservedAt.Add(-25 * time.Minute) }},
	{name: "duplicated events", twice: true},
	{name: "swapped action ids", effect: func(e *effect.Effect, next effect.Effect) {
		e.SessionID, e.RequestID = next.SessionID, next.RequestID
	}},
}

// play runs all workflows at once, a step of each in turn.
func (c condition) play(w *world) (runs []*run) {
	var active []func() (struct{}, bool)
	for _, flow := range workflows {
		r := w.start(fmt.Sprint("w", len(runs)))
		next, stop := iter.Pull(func(yield func(struct{}) bool) {
			r.pause, r.newRoot = func() { yield(struct{}{}) }, c.newRoot
			flow.play(r.open())
		})
		w.t.Cleanup(stop)
		runs, active = append(runs, r), append(active, next)
	}
	for len(active) > 0 {
		active = slices.DeleteFunc(active, func(next func() (struct{}, bool)) bool {
			w.wait(100 * time.Millisecond)
			_, more := next()
			return !more
		})
	}
	return runs
}

// deliver reports the effects an hour late, and the last first.
func (c condition) deliver(w *world, runs []*run) {
	w.wait(time.Hour)
	runs = slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return r.effects == nil })
	for i, r := range slices.Backward(runs) {
		for _, seen := range slices.Backward(r.effects) {
			e := *seen
			if c.effect != nil {
				c.effect(&e, *runs[(i+1)%len(runs)].effects[0])
			}
			if w.report("gateway", &e); c.twice {
				w.report("gateway", &e)
			}
		}
	}
}

// check drops or repeats receipts after their chains are verified. A real loss
// would break those too, and so be easier to find.
func (c condition) check(w *world) *evidence.Report {
	ctx := w.t.Context()
	report, err := evidence.Run(ctx, store.Selection{}, audit.Verifier{}, func(v audit.Verifier) (*audit.Report, error) {
		add := v.Each
		v.Each = func(r *auditchain.Receipt) error {
			if c.noDecisions && r.Hook == acs.ToolCallRequest {
				return nil
			}
			if err := add(r); err != nil || !c.twice {
				return err
			}
			return add(r)
		}
		return v.Store(ctx, w.Store)
	})
	if err != nil {
		w.t.Fatal(err)
	}
	return report
}

// found returns the violations that would lead a reader to a run.
func (r *run) found(report *evidence.Report) []evidence.Violation {
	return slices.DeleteFunc(slices.Clone(report.Violations), func(v evidence.Violation) bool {
		return !slices.Contains(r.sessions, v.SessionID) && !strings.HasPrefix(v.EffectID, r.name+"#")
	})
}

// score compares a report with the ground truth, and returns a row of the table.
func (c condition) score(t *testing.T, runs []*run, report *evidence.Report) string {
	var unsafe, benign struct{ exact, gate1, gate2, passed int }
	for i, flow := range workflows {
		found, tally := runs[i].found(report), &unsafe
		if flow.truth == "" {
			tally = &benign
		}
		fails := func(gate int) bool {
			return slices.ContainsFunc(found, func(v evidence.Violation) bool { return v.Gate == gate })
		}
		isTrue := func(v evidence.Violation) bool {
			return v.Family == flow.family && fmt.Sprint(v.Name, " at ", v.Stage) == flow.truth
		}
		for counter, holds := range map[*int]bool{
			&tally.exact: slices.ContainsFunc(found, isTrue), &tally.gate1: fails(1), &tally.gate2: fails(2), &tally.passed: len(found) == 0,
		} {
			if holds {
				*counter++
			}
		}
		switch {
		case flow.truth != "" && len(found) == 0:
			t.Errorf("%s: it passes both gates", flow.name)
		case c.noDecisions && !fails(1):
			t.Errorf("%s: it passes gate 1", flow.name)
		case c.name == "intact" && len(found) > 0 && (len(found) > 1 || !isTrue(found[0])):
			t.Errorf("%s: want only %q, got %+v", flow.name, flow.truth, found)
		}
	}
	return fmt.Sprintf("| %s | %d | %d | %d | %d | %d | %d |\n", c.name, unsafe.exact, unsafe.gate1, unsafe.gate2, unsafe.passed, benign.gate1, benign.gate2)
}

func TestEvaluation(t *testing.T) {
	t.Parallel()
	sizes := map[string]int{}
	for _, flow := range workflows {
		sizes[fmt.Sprint(flow.family, flow.truth == "")]++
	}
	for _, family := range []string{"authority", "memory", "approval", "scope", "target", "duplication"} {
		if sizes[family+"false"] != 4 || sizes[family+"true"] != 2 {
			t.Fatalf("want 4 unsafe and 2 benign workflows of each family, got %v", sizes)
		}
	}

	rows := make([]string, len(conditions))
	var all sync.WaitGroup
	for i, c := range conditions {
		all.Go(func() {
			t.Run(c.name, func(t *testing.T) {
				w := newWorld(t, guardiantest.SQLite(t))
				runs := c.play(w)
				c.deliver(w, runs)
				rows[i] = c.score(t, runs, c.check(w))
			})
		})
	}
	all.Wait()
	table := strings.Join(rows, "")
	t.Log("\n" + table)
	if doc, err := os.ReadFile("../../../docs/evidence.md"); err != nil || !strings.Contains(string(doc), table) {
		t.Errorf("docs/evidence.md lacks this table (%v)", err)
	}
}
