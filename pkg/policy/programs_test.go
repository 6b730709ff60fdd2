package policy_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// TestRows runs the examples of each row of the table of programs through builtin:default.
func TestRows(t *testing.T) {
	t.Parallel()
	set := load(t, "builtin:default")
	for _, row := range action.BuiltinRows() {
		try := func(line string, stops bool) {
			in := bash(line)
			in.Agent.Dir = "/home/ada/app"
			place := fmt.Sprintf("%s:%d: %s", row.File, row.Line, line)
			if v := set.Evaluate(t.Context(), in); (v.Decision != acs.Allow) != stops {
				t.Errorf("%s: got %s. %s", place, v.Decision, v.Reasoning)
			}
			a := must(action.Analyze(t.Context(), action.Call{RawCommand: line, Dir: in.Agent.Dir}))
			matched := slices.ContainsFunc(a.Commands, func(c action.Command) bool {
				return slices.Contains(c.Effects, row.Effect) && slices.Contains(c.Losses, row.Loss)
			})
			if !matched && stops != (row.Effect == action.ShellSetup) {
				t.Errorf("%s: does not match its row", place)
			}
		}
		for _, line := range row.Stop {
			try(line, true)
		}
		for _, line := range row.Pass {
			try(line, false)
		}
	}
}
