package provenance

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/internal/tools"
)

// isLocal reports whether a source is a file on the agent's machine, or the output of a
// command that stayed there.
func (s *Source) isLocal() bool {
	return s.Origin == ToolOutput && s.Reach != remoteReach && tools.Find(s.Name).Returns == tools.Local
}

// isPublic reports whether anyone can read a source. A browser may be logged in.
func (s *Source) isPublic() bool {
	_, web := Reads(s.Name)
	return web && tools.Find(s.Name).Returns != tools.Browser
}

// cameFrom reports whether the source of an untrusted value is known, and is as wanted.
func (t *tracer) cameFrom(m mark, wanted func(*Source) bool) bool {
	return m.source != 0 && wanted(&t.sources[m.source-1])
}

// A Reach says where a call gets its result from, if its tool's name does not.
type Reach string

const (
	remoteReach Reach = "remote" // The result may hold text from another machine.
	gitReach    Reach = "git"    // Only git has printed it.

	// UnknownReach stands for that of a call which is no longer known.
	UnknownReach = remoteReach
)

// Reach returns where c gets its result from.
func (c *Call) Reach() Reach {
	isOther := func(program string) bool { return !slices.Contains(set("git cd pwd echo"), program) }
	switch {
	case c.URLs != nil || hasAny(c.Programs, set("gh glab")):
		return remoteReach
	case slices.Contains(c.Programs, "git") && !slices.ContainsFunc(c.Programs, isOther):
		return gitReach
	}
	return ""
}

// remoteLine matches the lines in which git lists a remote, or says where it has pushed.
var remoteLine = regexp.MustCompile(`(?m)^[\w.-]+\t(\S+) \(push\)\r?$|^To (\S+)\r?$`)

// noteRemotes notes the sites of the remotes in git's output.
func (r *reader) noteRemotes(text string) {
	for _, match := range remoteLine.FindAllStringSubmatch(text, 16) {
		url := match[1] + match[2]
		if !strings.Contains(url, "://") {
			url = "ssh://" + strings.Replace(url, ":", "/", 1)
		}
		for found := range tokens(url) {
			if found.kind == link {
				r.note(token{kind: remoteSite, text: siteOf(found.text)}, visited)
			}
		}
	}
}

// isRemote reports whether a link is on the site of one of the project's git remotes.
func (t *tracer) isRemote(link string) bool {
	return t.lookUp(token{kind: remoteSite, text: siteOf(link)}).flags&visited != 0
}

// placeOf returns the place that a part of v stands for. To GitHub's tools, an owner is a site.
func (t *tracer) placeOf(v field, found token) token {
	if t.tool.Does == tools.Service && v.name == "owner" {
		return token{kind: link, text: "github.com/" + strings.ToLower(v.text)}
	}
	return found
}

// privateEndings end the names that only a private network resolves.
var privateEndings = set(".local .internal .lan .home.arpa")

// isPrivateHost reports whether a host is on a private network. A cloud's metadata service is not.
func isPrivateHost(name string) bool {
	if ip, err := netip.ParseAddr(name); err == nil {
		return ip.IsPrivate()
	}
	ends := func(ending string) bool { return strings.HasSuffix(name, ending) }
	return slices.ContainsFunc(privateEndings, ends) &&
		!strings.HasPrefix(name, "metadata.") && !strings.HasPrefix(name, "instance-data.")
}

// isOwn reports whether the project's files or output give a link's site as a value.
func (t *tracer) isOwn(link string) bool {
	return t.lookUp(token{kind: ownSite, text: siteOf(link)}).flags&visited != 0
}

// noteOwnSites notes the sites that local text gives as values, and every private host in it.
func (r *reader) noteOwnSites(text string) {
	eachPlace(text, func(place string, isValue bool) {
		if isValue || isPrivateHost(hostOf(place)) {
			r.note(token{kind: ownSite, text: siteOf(place)}, visited)
		}
	})
}

// noteSearchResults notes the links that a search lists, as opposed to those within its excerpts.
func (r *reader) noteSearchResults(text string) {
	eachPlace(text, func(place string, isValue bool) {
		if isValue {
			r.note(token{link, place, true}, visited|inProse)
			r.note(token{kind: readSite, text: siteOf(place)}, visited)
		}
	})
}

// eachPlace calls visit for each link and server in text, and says whether it stands there as a
// value and not within a sentence.
func eachPlace(text string, visit func(link string, isValue bool)) {
	const longestLead, mostPlaces = 200, 4096
	places := 0
	for line := range strings.Lines(text) {
		end := 0
		for chunk := range chunks(line) {
			start := end + strings.Index(line[end:], chunk)
			end = start + len(chunk)
			if places > mostPlaces {
				return
			}
			if !strings.Contains(chunk, ".") {
				continue
			}
			for found := range tokens(chunk) {
				if _, server, ok := strings.Cut(found.text, "@"); ok && found.kind == address {
					found = token{kind: link, text: server} // as in deploy@server
				}
				name := hostOf(found.text)
				if found.isLink() || found.kind == link && (isNumeric(name) || isPrivateHost(name)) {
					lead, rest := line[max(start-longestLead, 0):start], line[end:min(end+longestLead, len(line))]
					places++
					visit(found.text, standsAsValue(lead, rest))
				}
			}
		}
	}
}

// valueLead matches the end of what stands before a value: nothing, a name and its sign, an
// option or a program that takes an address, or a word such as the one in "listening on".
var valueLead = regexp.MustCompile(
	`(?i)(?:^[^a-z]*|[=:(,|?&]|\s-[a-z]+|\b(?:at|on|[a-z]+ed to|curl|ssh|origin|upstream|resolved))[\s"'*<\x60]*$`)

// listedLink matches the start of a line that has only a Markdown link.
var listedLink = regexp.MustCompile(`^[^a-zA-Z\[]*\[[^\]]*\]\($`)

// standsAsValue reports whether what lies between lead and rest is a setting, a literal in code,
// the operand of a command or an item of a list.
func standsAsValue(lead, rest string) bool {
	const mostWords = 4
	if listedLink.MatchString(lead) {
		return true
	}
	if i := strings.LastIndex(lead, `","`); i >= 0 {
		lead = lead[i+2:] // It is a member of a JSON object.
	}
	words := 0
	for w := range strings.FieldsSeq(lead) {
		if w = strings.Trim(w, `.,:;!"'*`); w != "" && isPlainWord(w) {
			words++
		}
	}
	return words <= mostWords && valueLead.MatchString(lead) && !strings.HasSuffix(lead, "](") &&
		!readsAsSentence(before(rest, `"'|&;#`))
}

// isOwnWork reports whether an untrusted value only picks something within the project: one of
// its files, or a record in the user's account at a service.
func (t *tracer) isOwnWork(v field, found token, m mark) bool {
	switch {
	case t.call.InWorkspace:
		return t.cameFrom(m, (*Source).isLocal)
	case t.tool.Does != tools.Service || t.effect != effectChange && t.effect != effectSend:
		return false
	case roleOf(v.name) != destination && !found.isLink() && found.kind != account:
		return found.kind != address || t.effect == effectChange
	case v.name == "owner":
		return t.isRemote(t.placeOf(v, found).text)
	case found.kind == link && (t.isRemote(found.text) || slices.Contains(sharedHosts, hostOf(found.text))):
		return true // A ticket may cite a pull request or a package.
	case found.kind == address:
		return false // It can lead out of the account.
	}
	return t.cameFrom(m, func(s *Source) bool {
		return s.isLocal() || tools.Find(s.Name) == tools.Tool{Does: tools.Service}
	})
}
