package provenance

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/internal/tools"
)

// A Page says whose page a session's browser is on. It is "" for a site that the user named or
// if it is not known, "local" for the agent's own machine or network, and otherwise the
// fingerprint of a stranger's site.
type Page string

const localPage Page = "local"

func (p Page) isStrangers() bool { return p != "" && p != localPage }

// lessTrusted returns the page that is trusted less, or else next.
func (p Page) lessTrusted(next Page) Page {
	if next == localPage || next == "" && p.isStrangers() {
		return p
	}
	return next
}

func (t *tracer) pageAt(url string) Page {
	for found := range tokens(url) {
		switch {
		case found.kind != link:
		case isLoopback(hostOf(found.text)) || isPrivateHost(hostOf(found.text)):
			return localPage
		case t.lookUpLink(found.text).isVouchedFor():
			return ""
		default:
			return Page(t.destinationOf(found))
		}
	}
	return Page(t.destinationOf(token{kind: link, text: url}))
}

// PageAfter returns the page that the browser is on once a call has run.
func (m *Memory) PageAfter(key *Key, call *Call) Page {
	if !tools.Find(call.Tool).UsesBrowser() {
		return call.Page
	}
	t, page := tracer{Memory: m, key: key}, call.Page
	opens := false
	leaves(call.Arguments, func(v field) { opens = opens || v.name == "url" && strings.ContainsAny(v.text, ".:") })
	if !opens {
		return page
	}
	if !call.Arguments.Get("url").IsZero() || page == "" {
		page = localPage // One step of a batch says nothing of the steps before it.
	}
	for _, url := range call.URLs {
		page = page.lessTrusted(t.pageAt(url))
	}
	return page
}

// shownURL matches the lines in which Playwright and Chrome DevTools name the current page.
var shownURL = regexp.MustCompile(`(?m)^- Page URL: (https?://\S+)|^\d+: .*?(https?://[^\s)]+)\)? \[selected\]`)

// PageShown returns the page that the browser is on after a result, since a click or a redirect
// may have moved it. A page can forge such a result, so that never raises trust.
func (m *Memory) PageShown(key *Key, page Page, c Content) Page {
	if tools.Find(c.Source.Name).Returns != tools.Browser {
		return page
	}
	t := tracer{Memory: m, key: key}
	leaves(c.Value, func(v field) {
		for _, match := range shownURL.FindAllStringSubmatch(v.text, 16) {
			if url := match[1] + match[2]; !isLoopback(before(url, "?#")) {
				page = page.lessTrusted(t.pageAt(url))
			}
		}
	})
	return page
}

// enteredNames name the arguments that a browser gives to its page. The others pick an element.
var enteredNames = set("text value values promptText data args function script initScript code expression")

func isEntered(tool tools.Tool, argument string, v field) bool {
	isFile := tool.Does == tools.Upload && hasAny(wordsOf(v.name), set("path file image"))
	return isFile || v.name == "paths" || slices.Contains(enteredNames, v.name) || argument == "data"
}

// enters reports whether a call to a browser gives its page some text or a file.
func (c *Call) enters(tool tools.Tool) (found bool) {
	for name, argument := range c.Arguments.Members() {
		leaves(argument, func(v field) {
			v.name = cmp.Or(v.name, name)
			found = found || !v.key && isEntered(tool, name, v)
		})
	}
	return found
}

// steersEntry judges an untrusted value that is entered on a page. As anywhere else, prose must
// not pick a recipient, but a project's files may supply the data of its tests.
func (t *tracer) steersEntry(found token, m mark) bool {
	isRecipient := found.kind == address || found.kind == account || found.isLink() && found.explicit
	return t.page != localPage && isRecipient && m.isOnlyInProse() && m.flags&visited == 0 &&
		!t.cameFrom(m, (*Source).isLocal)
}

// expose returns the trace of an argument that gives something away to the page.
func (t *tracer) expose(trace Trace) Trace {
	if !trace.Steers || trace.Destinations != nil {
		trace.Destinations = append(trace.Destinations, string(t.page))
	}
	trace.Trusted, trace.Steers, trace.Exposed = false, true, true
	return trace
}

// maxTyped is the length beyond which typed text is taken for a copy of something.
const maxTyped = 200

// givesAway reports whether an argument of a browser's tool would hand a file, or the session's
// data, to a stranger's page.
func (t *tracer) givesAway(argument string, values []field) bool {
	return t.page.isStrangers() && slices.ContainsFunc(values, func(v field) bool {
		switch {
		case !isEntered(t.tool, argument, v):
			return false
		case t.tool.Does == tools.Upload || v.name == "paths":
			return true
		case t.tool.Does == tools.Script && strings.Contains(v.text, "Files("): // setInputFiles or setFiles
			return true
		case t.tool.Does != tools.Script && len(v.text) > maxTyped:
			return true
		}
		return hasToken(v.text, func(found token) bool {
			m := t.lookUp(found)
			// The agent makes up short values for its tests. A long one may be encoded data.
			isSessions := m.flags != 0 || found.kind != address && len(found.text) >= 16
			isCode := found.kind == word && !strings.ContainsAny(found.text, joiners) &&
				hasDigit(found.text) && isSecretLike(found.text, m)
			isData := isSessions && (found.kind == address || found.kind == account || isCode)
			return isData && (m.flags&fromUser != 0 || !t.cameFrom(m, (*Source).isPublic))
		})
	})
}
