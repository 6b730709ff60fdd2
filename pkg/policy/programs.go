package policy

import (
	"context"
	"fmt"
	"slices"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// linkRows adds the files' rows to the table of programs.
func (s *Set) linkRows() {
	var rows []*action.Row
	for _, f := range s.files {
		rows = append(rows, f.rows...)
	}
	if rows != nil {
		s.programs = action.NewTable(rows)
	}
}

// A RowResult is the outcome of the examples of one row under `programs:`.
type RowResult struct {
	File   string
	Name   string
	Errors []error // one for each example that fails, with its place
}

// TryRows runs the examples of the rows that the policies add to the table of programs. A row must
// match its examples under `stop`, and none of those under `pass`.
func (s *Set) TryRows(ctx context.Context) (results []RowResult) {
	for _, f := range s.files {
		for _, row := range f.rows {
			if row.Effect != "" {
				name := fmt.Sprintf("the row at line %d of programs", row.Place.Line)
				results = append(results, RowResult{f.Name, name, row.Try(ctx, s.programs)})
			}
		}
	}
	return results
}

// unreadEffects warns of the rows of f that can stop nothing.
func (s *Set) unreadEffects(f *file) (warnings []error) {
	for _, row := range f.rows {
		reads := func(r *rule) bool { return r.when != nil && slices.Contains(r.when.effects, row.Effect) }
		isRead := slices.ContainsFunc(s.files, func(f *file) bool { return slices.ContainsFunc(f.rules, reads) })
		if !isRead && row.Effect != "" && row.Effect != action.ShellSetup {
			warning := *row.Place
			warning.Message = fmt.Sprintf("no rule reads the effect %s, so the row stops nothing; "+
				"load builtin:coding too, or write such a rule", row.Effect)
			warnings = append(warnings, &warning)
		}
	}
	return warnings
}
