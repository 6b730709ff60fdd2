package policy

import "github.com/guardian/guardian/pkg/policy/internal/action"

// WithWorkspace returns the agent as rules see it. Roots then holds only the folders that
// count, which is the working directory if Roots was nil, and Project is set.
func (a Agent) WithWorkspace() Agent {
	if a.hasWorkspace {
		return a
	}
	if a.Roots == nil {
		a.Roots = []string{a.Dir}
	}
	a.Project, a.hasWorkspace = "", true
	if main := action.Roots(a.Roots[:min(len(a.Roots), 1)]); main != nil {
		a.Project = main[0]
	}
	a.Roots = append([]string{}, action.Roots(a.Roots)...) // not nil, even if none counts
	return a
}
