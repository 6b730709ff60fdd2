package policy

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy/internal/action"
	"github.com/guardian/guardian/pkg/provenance"
)

// trust is what one policy says about provenance.
type trust struct {
	required bool
	sources  []trustedSource
}

type trustedSource struct {
	origin  provenance.Origin
	names   globs // nil for all
	trusted bool
}

func parseTrust(node *yamlfile.Node) (t trust) {
	fields := node.Fields("required", "trusted", "untrusted")
	t.required = yamlfile.OneOf(fields["required"], "value", "true", "false") == "true"
	for _, list := range []string{"trusted", "untrusted"} {
		for _, item := range fields[list].List() {
			source := item.Fields("origin!", "sources")
			// Generated data has the trust of what it was made from, and no other.
			origin := yamlfile.OneOf(source["origin"], "origin", provenance.UserInput, provenance.System,
				provenance.ToolOutput, provenance.Retrieved, provenance.A2AInbound, provenance.External)
			t.sources = append(t.sources, trustedSource{origin, parseGlobs(source["sources"]), list == "trusted"})
		}
	}
	return t
}

// RequiresProvenance reports whether only agents that label their data may have
// a session.
func (s *Set) RequiresProvenance() bool {
	return slices.ContainsFunc(s.files, func(f *file) bool { return f.trust.required })
}

// Trusts is the [provenance.Trust] of s. Where policies disagree, distrust wins.
func (s *Set) Trusts(origin provenance.Origin, source string) bool {
	trusted := provenance.DefaultTrust(origin, source)
	for _, f := range s.files {
		for _, t := range f.trust.sources {
			if t.origin == origin && (t.names == nil || t.names.match(source)) {
				if !t.trusted {
					return false
				}
				trusted = true
			}
		}
	}
	return trusted
}

func (e *evaluation) sessionMemory() *provenance.Memory {
	return cmp.Or(e.Lineage.Memory, new(provenance.Memory))
}

// call returns the tool call as package provenance sees it. The result is never nil.
func (e *evaluation) call() (*provenance.Call, error) {
	return e.cached.call.get(func() (*provenance.Call, error) {
		a, err := e.action()
		c := &provenance.Call{
			Tool:       e.Step.Tool.Name,
			Operation:  e.Step.Payload.Get("operation").Text(),
			Capability: a.Capability,
			Arguments:  e.Step.Arguments,
			Unread:     e.Session.Unread,
			Page:       e.Lineage.Page,
		}
		// A claim may sharpen what the tool shows, but not make it look local.
		if e.claimed != "" && !strings.HasPrefix(e.claimed, "filesystem.") && e.claimed != "agent.spawn" {
			c.Capability = e.claimed
		}
		for _, command := range a.Commands {
			c.Programs = append(c.Programs, command.Program)
		}
		var hosts []string
		for _, u := range a.URLs {
			ip, _ := netip.ParseAddr(u.Host)
			if !ip.IsLoopback() && !ip.IsUnspecified() && !inDomain(u.Host, "localhost") {
				c.URLs, hosts = append(c.URLs, formatURL(u)), append(hosts, u.Host)
			}
		}
		if hosts != nil {
			c.Traffic, c.Spellings = shellTraffic(a, sortedSet(hosts))
		}
		isOutside := func(p action.Path) bool { return !p.Workspace }
		c.InWorkspace = strings.HasPrefix(c.Capability, "filesystem.") && e.Agent.Dir != "" &&
			len(a.Paths) > 0 && len(a.URLs) == 0 && !slices.ContainsFunc(a.Paths, isOutside)
		return c, err
	})
}

func (e *evaluation) effect() (string, error) {
	c, err := e.call()
	return c.Effect(), err
}

func (e *evaluation) traces() (map[string]provenance.Trace, error) {
	return e.cached.traces.get(func() (map[string]provenance.Trace, error) {
		c, err := e.call()
		if err != nil {
			return nil, err
		}
		return e.sessionMemory().Trace(&e.Lineage.Key, c, e.Lineage.Labels, e.Lineage.Binding), nil
	})
}

func (e *evaluation) leakingImages(_, text string) (spans []secret.Span) {
	leaks := e.sessionMemory().Leaks
	if e.Session.Unread {
		leaks = e.sessionMemory().LeaksAfterUnread
	}
	for _, span := range leaks(&e.Lineage.Key, text) {
		spans = append(spans, secret.Span{Start: span[0], End: span[1]})
	}
	return spans
}

// cite adds to the verdict on a call where its untrusted arguments came from.
func (e *evaluation) cite(v *Verdict, enforced []Match) {
	v.Call, _ = e.call()
	if !e.Session.Tainted && !e.Session.Unread && e.Lineage.Labels == nil {
		return
	}
	traces, _ := e.traces() // a rule that needed them has failed already
	v.Untrusted = maps.Clone(traces)
	maps.DeleteFunc(v.Untrusted, func(_ string, t provenance.Trace) bool { return t.Trusted })
	if v.Decision == acs.Allow {
		return
	}

	var read []string
	for _, m := range enforced {
		if m.Decision == v.Decision && m.Failure == "" && m.rule.when != nil {
			read = append(read, m.rule.when.argumentsRead(v.Untrusted)...)
		}
	}
	read = sortedSet(read)
	for _, name := range read[:min(len(read), maxReasons)] {
		v.Cited = append(v.Cited, v.Untrusted[name].Cited...)
		v.Reasoning += fmt.Sprintf(" The argument %.60q %s.", name, e.describeOrigin(v.Untrusted[name]))
	}
	v.Cited = sortedSet(v.Cited)
}

// argumentsRead returns the untrusted arguments that a condition looked at: those that
// it names, else those that steer the call, else all.
func (x *expression) argumentsRead(untrusted map[string]provenance.Trace) (names []string) {
	if !x.reads["provenance"] && !x.readsTaint() {
		return nil
	}
	for _, part := range append([]*expression{x}, x.uses...) {
		for _, m := range part.members("provenance") {
			if _, ok := untrusted[m.name]; ok {
				names = append(names, m.name)
			}
		}
	}
	for _, steering := range []bool{true, false} {
		if names != nil {
			break
		}
		for name, trace := range untrusted {
			if trace.Steers == steering {
				names = append(names, name)
			}
		}
	}
	return names
}

func (x *expression) readsTaint() bool {
	return x.reads["session"] && x.find(func(expr ast.NavigableExpr) bool {
		return expr.Kind() == ast.SelectKind && expr.AsSelect().FieldName() == "tainted"
	}) != nil
}

// describeOrigin says where an untrusted value came from. It never quotes the value.
func (e *evaluation) describeOrigin(t provenance.Trace) string {
	switch {
	case t.Exposed:
		return "would give a file or the session's data to a site that the user did not name"
	case t.Unread:
		return "is a destination that the user did not name, and the agent may have taken it from text " +
			"that Guardian could not read, such as a result that was lost or cut"
	case !t.Inferred:
		return fmt.Sprintf("derives from untrusted data (%.200s)", strings.Join(t.Cited, ", "))
	case t.Entry == nil:
		return "is found only in untrusted content, as far as Guardian can tell after all that this session has read"
	}
	step := fmt.Sprint("step ", t.Entry.Seq)
	if t.Entry.SessionID != e.Session.ID {
		step += " of session " + t.Entry.SessionID
	}
	return fmt.Sprintf("is found only in untrusted content: %s %q, at %s (request %s)",
		t.Entry.Origin, t.Entry.Name, step, t.Entry.RequestID)
}
