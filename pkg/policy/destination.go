package policy

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// NewDestination is the finding of a call to somewhere that its agent has never been.
const NewDestination = "new_destination"

// recipients returns whom a call addresses or pays, normalised and sorted. Its
// target, its destinations and its Intent all go by this list.
func (e *evaluation) recipients() []string {
	all, _ := e.cached.recipients.get(func() (all []string, _ error) {
		a, _ := e.action() // the arguments name the recipients, even if the rest is unknown
		call, _ := e.call()
		for _, text := range call.Recipients() {
			// To a tool that works on files, "to" is a path.
			isMail := strings.Contains(text, "@") && !strings.ContainsAny(text, `/\`)
			if isMail || !strings.HasPrefix(a.Capability, "filesystem.") {
				all = append(all, addressees(text)...)
			}
		}
		return sortedSet(all), nil
	})
	return all
}

// destinations returns the hosts and the recipients of a call, sorted.
func (e *evaluation) destinations() (all []string) {
	a, _ := e.action() // findings treats an incomplete analysis as a new destination
	for _, u := range a.URLs {
		all = append(all, u.Host)
	}
	all = append(all, e.recipients()...)
	return slices.DeleteFunc(sortedSet(all), func(destination string) bool { return destination == "" })
}

// findings adds the one finding that depends on what a call would do.
func (e *evaluation) findings() []string {
	if e.Step.Hook != acs.ToolCallRequest || e.AnyNew == nil {
		return e.Findings
	}
	// A call that could not be analysed in full may hide a new destination.
	_, err := e.action()
	if e.AnyNew(e.destinations()) || err != nil {
		return append(slices.Clip(e.Findings), NewDestination)
	}
	return e.Findings
}

// summary returns the capability of a call and its target: the recipients, URL
// or path that it acts on.
func (e *evaluation) summary() (capability, target string) {
	a, _ := e.action() // what is left out of a summary changes no decision
	capability = cmp.Or(e.claimed, a.Capability)
	if to := e.recipients(); len(to) > 0 {
		return capability, strings.Join(to, ",")
	}
	if len(a.URLs) > 0 {
		return capability, formatURL(a.URLs[0])
	}
	if len(a.Paths) > 0 {
		changed := slices.IndexFunc(a.Paths, func(p action.Path) bool { return p.Access != action.Read })
		return capability, a.Paths[max(changed, 0)].Path
	}
	return capability, ""
}

func formatURL(u action.URL) string {
	host := net.JoinHostPort(u.Host, strconv.FormatInt(u.Port, 10))
	if u.Port == 0 || u.Scheme == "http" && u.Port == 80 || u.Scheme == "https" && u.Port == 443 {
		host = host[:strings.LastIndexByte(host, ':')]
	}
	if u.Scheme == "" {
		return host + u.Path
	}
	return u.Scheme + "://" + host + u.Path
}
