package policy

import (
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// NewDestination is the finding of a call to somewhere that its agent has never been.
const NewDestination = "new_destination"

// destinations returns the hosts and the recipients of a call, sorted.
func (e *evaluation) destinations() (all []string) {
	a, _ := e.action() // findings allows for what is missing
	for _, u := range a.URLs {
		all = append(all, u.Host)
	}
	if list := recipients(e.Step.Arguments); list != "" && !strings.HasPrefix(a.Capability, "filesystem.") {
		for to := range strings.SplitSeq(list, ",") {
			all = append(all, strings.TrimSpace(to))
		}
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(destination string) bool { return destination == "" })
}

// findings adds the one finding that depends on what a call would do.
func (e *evaluation) findings() []string {
	if e.Step.Hook != acs.ToolCallRequest || e.AnyNew == nil {
		return e.Findings
	}
	// What could not be analysed in full may hide one.
	if _, err := e.action(); e.AnyNew(e.destinations()) || err != nil {
		return append(slices.Clip(e.Findings), NewDestination)
	}
	return e.Findings
}
