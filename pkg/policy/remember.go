package policy

import (
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// The values of a rule's "remember", which say what a yes to its ask covers in that session.
const (
	rememberDestination = "destination"
	rememberFile        = "file"
)

// maxSubjects is how many destinations or files one yes can cover.
const maxSubjects = 32

// noteSubjects fills in what the rules that ask are asking about.
func (e *evaluation) noteSubjects(v *Verdict, enforced []Match, fallback acs.Decision) {
	rest := slices.Clone(enforced)
	for i, m := range enforced {
		var subjects []string
		switch {
		case m.Decision != acs.Ask:
		case m.rule.remember == rememberDestination:
			subjects = steeringDestinations(v)
		case m.rule.remember == rememberFile:
			subjects = e.filesAskedAbout(m.rule)
		}
		if len(subjects) == 0 || len(subjects) > maxSubjects {
			continue
		}
		rest[i].Decision = acs.Allow
		for _, subject := range subjects {
			v.Subjects = append(v.Subjects, m.Name()+" "+subject)
		}
	}
	others := resolve(rest, fallback)
	v.OnlySubjects = v.Subjects != nil && !v.OutsideIntent && (others == acs.Allow || others == acs.Modify)
}

// steeringDestinations returns the destinations that steer a call, or nil if anything else does.
func steeringDestinations(v *Verdict) (all []string) {
	for _, trace := range v.Untrusted {
		if trace.Steers && trace.Destinations == nil {
			return nil
		}
		all = append(all, trace.Destinations...)
	}
	return sortedSet(all)
}

// filesAskedAbout returns the files for which r matches, when each is taken as the call's only
// path. It returns nil unless the call just reads them, by name, and stays on its machine.
func (e *evaluation) filesAskedAbout(r *rule) (files []string) {
	whole, _ := e.action() // r has matched, so an error is of no account to it
	call, _ := e.call()
	isOpaque := func(c action.Command) bool { return c.Opaque }
	leaves := call.URLs != nil || whole.URLs == nil && slices.Contains(whole.Capabilities, "network.egress")
	if leaves || len(whole.Paths) > maxSubjects || slices.ContainsFunc(whole.Commands, isOpaque) {
		return nil
	}
	var others []action.Path
	for _, path := range whole.Paths {
		matched, err := e.matchesWithPaths(r, *whole, path)
		isPattern := strings.ContainsAny(path.Path, "?*[{")
		if err != nil || matched && (path.Access != action.Read || isPattern) {
			return nil
		}
		if matched {
			files = append(files, path.Path)
		} else {
			others = append(others, path)
		}
	}
	matched, err := e.matchesWithPaths(r, *whole, others...)
	if matched || err != nil {
		return nil // The ask is about more than those files.
	}
	return sortedSet(files)
}

func (e *evaluation) matchesWithPaths(r *rule, a action.Action, paths ...action.Path) (bool, error) {
	narrow := e.set.start(e.ctx, e.Input)
	defer narrow.frame.Close()
	a.Paths = paths
	narrow.memory = maxMemory
	narrow.cached.action = lazy[*action.Action]{value: &a, done: true}
	return narrow.matches(r)
}
