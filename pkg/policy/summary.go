package policy

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

// summary returns the capability of a call and its target: the recipients, URL
// or path that it acts on.
func (e *evaluation) summary() (capability, target string) {
	a, _ := e.action() // what is left out of a summary changes no decision
	capability = cmp.Or(e.claimedCapability(), a.Capability)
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
