package policy

import (
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

// NewDestination is the finding of a call to somewhere that its agent has never been.
const NewDestination = "new_destination"

// recipients returns whom a call addresses or pays, normalised and sorted. Its
// target, its destinations and its Intent all go by this list.
func (e *evaluation) recipients() []string {
	all, _ := e.lineage.recipients.get(func() (all []string, _ error) {
		a, _ := e.action() // the arguments name the recipients, even if the rest is unknown
		call, _ := e.call()
		for _, text := range call.Recipients() {
			// To a tool that works on files, "to" is a path.
			isMail := strings.Contains(text, "@") && !strings.ContainsAny(text, `/\`)
			if isMail || !strings.HasPrefix(a.Capability, "filesystem.") {
				all = append(all, addressees(text)...)
			}
		}
		slices.Sort(all)
		return slices.Compact(all), nil
	})
	return all
}

// destinations returns the hosts and the recipients of a call, sorted.
func (e *evaluation) destinations() (all []string) {
	a, _ := e.action() // findings allows for what is missing
	for _, u := range a.URLs {
		all = append(all, u.Host)
	}
	all = append(all, e.recipients()...)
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
