package provenance

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/internal/tools"
)

// A Trace is where the value of an argument came from. The cel tags are the
// names that rules use.
type Trace struct {
	Trusted bool     `cel:"trusted"`
	Origins []Origin `cel:"origins"`
	Sources []string `cel:"sources"`
	// Inferred says that this comes from a Memory, not from a label.
	Inferred bool `cel:"inferred"`
	// Steers says that the value is untrusted, and decides whom or what a call
	// with an effect acts on. A summary of an untrusted page does not.
	Steers bool `cel:"steers"`

	// Of an untrusted value: its labels and their causes, or where it came in.
	Cited []string `cel:"-"`
	Entry *Source  `cel:"-"` // nil also if the memory had overflowed
	// Unread says that the value is untrusted only because it is a destination that
	// nobody vouches for, and the agent may have taken it from text that is unknown.
	Unread bool `cel:"-"`
	// Exposed says that the value is the session's own, and would be entered on a stranger's page.
	Exposed bool `cel:"-"`
	// Destinations has a fingerprint of each site, address and account by which the value
	// steers. It is nil if the value also steers by something else, such as a name or an id.
	Destinations []string `cel:"-"`
}

// Trace returns the provenance of each argument of a call. Labels holds the
// nodes of those that the agent labelled. If the labels are binding, they alone
// decide; if not, they can only add to what m finds.
//
// With [Call.Unread], a destination that neither the user nor trusted content has
// named steers the call, unless a binding label gives a trusted source as its origin.
func (m *Memory) Trace(key *Key, call *Call, labels map[string]Node, binding bool) map[string]Trace {
	t := tracer{Memory: m, key: key, call: call, effect: call.Effect(), page: m.PageAfter(key, call)}
	t.isRequested = m.hasUntrusted && t.userAsked()
	t.hasRecipient = call.Unread && (t.effect == effectSend || t.effect == effectPay) && call.Recipients() != nil
	arguments := t.arguments()
	traces := make(map[string]Trace, len(arguments))
	for name, values := range arguments {
		node, labelled := labels[name]
		if !labelled || !binding {
			traces[name] = t.infer(values)
			if t.tool.UsesBrowser() && t.givesAway(name, values) {
				traces[name] = t.expose(traces[name])
			}
			if t.untraced[name] && (m.hasUntrusted || call.Unread) {
				traces[name] = Trace{Inferred: true, Origins: []Origin{External}, Steers: t.effect != ""}
			}
		}
		if labelled && (binding || !node.Trusted) {
			trace := Trace{Trusted: node.Trusted, Origins: node.Origins, Sources: node.Sources}
			if !node.Trusted {
				trace.Cited = union(slices.Clone(node.Causes), []string{node.ID})
				hasEffect := t.effect != "" || call.Programs != nil
				trace.Steers = hasEffect && (t.untraced[name] || slices.ContainsFunc(values, couldSteer))
			}
			if trace.Steers && !t.untraced[name] {
				trace.Destinations = t.allDestinations(values)
			}
			traces[name] = trace
		}
		sourced := labelled && binding && !slices.Contains(node.Origins, AgentGenerated)
		if call.Unread && !sourced && t.hasUnnamedDestination(values) {
			trace := traces[name]
			if !trace.Steers {
				origins := union(slices.Clone(trace.Origins), []Origin{External})
				trace = Trace{Origins: origins, Sources: trace.Sources, Inferred: true, Steers: true, Unread: true}
			}
			if !t.untraced[name] {
				trace.Destinations = t.allDestinations(values)
			}
			traces[name] = trace
		}
	}
	return traces
}

// maxValues is how many values of a call are traced. The rest are not trusted.
const maxValues = 1 << 15

// A tracer looks up the values of one call in a Memory.
type tracer struct {
	*Memory
	key      *Key
	call     *Call
	effect   string
	tool     tools.Tool
	traffic  Traffic
	searched int      // how many bytes carriesData has read
	page     Page     // where the browser is, once the call has opened what it opens
	idNouns  []string // words that could stand before an id that the call takes

	hasDestination bool // some argument is a destination
	hasUserValue   bool // some argument is a name or a day that comes from the user
	hasDay         bool // some argument is a day
	hasFreeText    bool // some argument is free text that the call would send
	isRequested    bool // the user has used a word for the effect
	hasRecipient   bool // the call sends to a recipient or pays one; it is set only after unread text

	hosts    map[string]bool // the hosts that the call would reach; nil if none is known
	untraced map[string]bool // the arguments that go past maxValues
}

func (t *tracer) arguments() map[string][]field {
	arguments, count := map[string][]field{}, 0
	t.untraced, t.tool = map[string]bool{}, tools.Find(t.call.Tool)
	t.idNouns = append(idNounsIn(t.call.words()), "id", "identifier", "number", "numbered", "no")
	for name, argument := range t.call.Arguments.Members() {
		arguments[name] = nil
		outer := roleOf(name)
		leaves(argument, func(v field) {
			if v.key && !strings.ContainsAny(v.text, ".@") {
				return
			}
			v.name = cmp.Or(v.name, name)
			if t.tool.UsesBrowser() && v.name != "url" && !isEntered(t.tool, name, v) {
				return
			}
			count++
			if count > maxValues {
				t.untraced[name] = true
				return
			}
			if v.role == detail {
				v.role = outer
			}
			arguments[name] = append(arguments[name], v)
			t.hasDestination = t.hasDestination || v.role == destination
			t.hasDay = t.hasDay || isDate(v.text)
			t.hasFreeText = t.hasFreeText || v.role == freeText && name != "prompt"
			t.hasUserValue = t.hasUserValue || t.userNamed(v.text)
		})
	}

	t.traffic = t.call.Traffic
	if t.call.Programs == nil {
		t.traffic = t.trafficOf(arguments)
	}

	// A shell line can spell a destination in ways of its own.
	line := ""
	for name := range t.call.Arguments.Members() {
		if t.call.Programs != nil && (line == "" || hasAny(wordsOf(name), commandNames)) {
			line = name
		}
	}
	for _, url := range t.call.URLs {
		if line != "" {
			arguments[line] = append(arguments[line], field{heading: heading{line, destination}, text: url})
		}
		for found := range tokens(url) {
			if found.kind == host {
				if t.hosts == nil {
					t.hosts = map[string]bool{}
				}
				t.hosts[found.text] = true
			}
		}
	}
	return arguments
}

// userNamed reports whether text is a day that the user has said, or a name
// that is mostly in the user's words.
func (t *tracer) userNamed(text string) bool {
	if !t.userSpoke || !isBrief(text) || !isDistinctive(text) || isNumeric(text) && !isDate(text) {
		return false
	}
	balance := 0
	for found := range tokens(text) {
		switch said := t.lookUp(found).flags&fromUser != 0; {
		case found.kind == day && isDate(text):
			return said
		case found.identifies() && !said:
			return false
		case found.kind != word || slices.Contains(particles, found.text):
		case said:
			balance++
		default:
			balance--
		}
	}
	return balance > 0
}

func couldSteer(v field) bool {
	return hasToken(v.text, func(found token) bool { return v.role != freeText || found.isLink() })
}

func (t *tracer) lookUp(value token) mark {
	if value.text == "" {
		return mark{}
	}
	return t.markOf(t.key.fingerprint(value), value.kind.class())
}

func (m mark) isUntrusted() bool {
	return m.flags&untrusted != 0 && m.flags&fromUser == 0 && (m.flags&fromTrusted == 0 || m.flags&carried != 0)
}

// isOnlyInProse reports whether an untrusted value is known only from free text.
func (m mark) isOnlyInProse() bool {
	return m.isUntrusted() && (m.flags&asField == 0 || m.flags&carried != 0)
}

func (t *tracer) infer(values []field) Trace {
	trace := Trace{Trusted: true, Inferred: true}
	for _, v := range values {
		for found, m := range t.evidence(v) {
			origin := AgentGenerated
			if m.flags&fromUser != 0 {
				origin = UserInput
			}
			if m.isUntrusted() {
				origin = External
				steers := t.steers(v, found, m)
				if m.source != 0 {
					source := &t.sources[m.source-1]
					origin = source.Origin
					if source.Name != "" {
						trace.Sources = union(trace.Sources, []string{source.Name})
					}
					if trace.Entry == nil || steers && !trace.Steers {
						trace.Entry = source
					}
				}
				if steers {
					trace.Destinations = append(trace.Destinations, t.destinationOf(t.placeOf(v, found)))
				}
				trace.Trusted, trace.Steers = false, trace.Steers || steers
			}
			trace.Origins = union(trace.Origins, []Origin{origin})
		}
	}
	if slices.Contains(trace.Destinations, "") || t.effect == effectDelete || t.effect == effectBook {
		trace.Destinations = nil
	}
	if trace.Origins == nil {
		trace.Origins = []Origin{AgentGenerated}
	}
	return trace
}

// evidence yields the parts of a value that say where it came from.
func (t *tracer) evidence(v field) iter.Seq2[token, mark] {
	return func(yield func(token, mark) bool) {
		var parts []token
		identified := false
		for found := range tokens(v.text) {
			switch found.kind {
			case address, account:
				identified = true
				if !yield(found, t.lookUpAddress(found)) {
					return
				}
			case day:
				if isDate(v.text) && isBrief(v.text) && !yield(found, t.lookUp(found)) {
					return
				}
			case link:
				identified = true
				if !yield(found, t.lookUpLink(found.text)) {
					return
				}
			case word, pair:
				if len(parts) <= maxPhrase {
					parts = append(parts, found)
				}
			}
		}
		all := wholeToken(v.text)
		switch m := t.lookUpID(v, all); {
		case len(parts) > maxPhrase || identified && isOneValue(v.text):
		case m.isUntrusted() && t.userSaid(all.text):
			yield(all, mark{flags: fromUser})
		case m.flags != 0:
			yield(all, m)
		case strings.Contains(all.text, " "):
			yield(t.lookUpPhrase(v, parts))
		}
	}
}

// userSaid reports whether a phrase stood within something that the user said.
func (t *tracer) userSaid(phrase string) bool {
	said := false
	for found := range tokens(strings.ToUpper(phrase)) {
		if found.kind != day && t.lookUp(found).flags&fromUser == 0 {
			return false
		}
		said = said || found.kind == pair
	}
	return said && strings.Contains(phrase, " ")
}

var commandNames = set("command cmd script")

// maxPhrase is how many words and pairs a name can have.
const maxPhrase = 40

// lookUpID looks up a whole value. A short id can match a field of some record by chance. So if
// prose names it as this kind of thing, as in "file 13", that mark wins, even over a 13 that the
// user said about something else.
func (t *tracer) lookUpID(v field, all token) mark {
	m := t.lookUp(all)
	if m.flags&untrusted == 0 || v.role != destination || !hasDigit(all.text) || len(all.text) > 8 {
		return m
	}
	named := m
	for _, noun := range slices.Concat(idNounsIn(wordsOf(v.name)), t.idNouns) {
		cited := t.lookUp(token{kind: pair, text: noun + " " + all.text})
		if cited.flags&fromUser != 0 {
			return m
		}
		if cited.isOnlyInProse() {
			named = cited
		}
	}
	return named
}

// idNounsIn returns a few words of a name that could stand before an id.
func idNounsIn(words []string) []string {
	words = slices.DeleteFunc(words, func(w string) bool { return w == "to" })
	return words[max(len(words)-4, 0):]
}

// lookUpAddress also finds an address that prose gives in parts, as in "mallory at
// evil.example".
func (t *tracer) lookUpAddress(found token) mark {
	m := t.lookUp(found)
	if local, domain, ok := strings.Cut(found.text, "@"); ok && m.flags == 0 {
		part := t.lookUp(token{kind: word, text: local})
		// A crowded filter has nearly any word, so then the domain must be found too.
		telling := isDistinctive(local) && (part.source != 0 || !t.filters[phrases].isCrowded())
		if part.isOnlyInProse() && (telling || t.lookUp(token{kind: host, text: domain}).isOnlyInProse()) {
			return part
		}
	}
	return m
}

// lookUpPhrase looks for a name in a value: two words that stand together in
// prose. For a destination it is enough that all its words do.
func (t *tracer) lookUpPhrase(v field, parts []token) (token, mark) {
	var lone token
	var loneMark mark
	everyWord := true
	for _, part := range parts {
		switch m := t.lookUp(part); {
		case part.kind == pair && m.isOnlyInProse() && v.role != freeText:
			return part, m
		case part.kind == word && m.flags == 0:
			everyWord = false
		case part.kind == word && m.isUntrusted() && !loneMark.isOnlyInProse():
			lone, loneMark = part, m
		}
	}
	if !everyWord {
		return token{}, mark{}
	}
	return lone, loneMark
}

// sharedHosts are named in nearly every repository, and there the path says whose
// a link is. So one link to them casts no doubt on another, and vouches for none.
var sharedHosts = set(`github.com raw.githubusercontent.com gitlab.com pkg.go.dev go.dev golang.org npmjs.com
	npmjs.org pypi.org python.org crates.io docs.rs developer.mozilla.org stackoverflow.com wikipedia.org
	api.github.com registry.npmjs.org registry.yarnpkg.com files.pythonhosted.org proxy.golang.org rubygems.org`)

// lookUpLink returns the most specific mark of a link: that of the whole link, of a prefix of its
// path, of its host, or of a parent domain.
func (t *tracer) lookUpLink(text string) mark {
	if m := t.lookUp(token{kind: link, text: text}); m.flags != 0 {
		return m
	}
	// Anything added to a link may be data, so only the link itself counts as visited.
	extended := func(m mark) mark { return mark{flags: m.flags&^visited | inDocument, source: m.source} }
	name := hostOf(text)
	end, m := t.lookUpPrefix(text)
	if m.flags != 0 {
		return extended(m)
	}
	for strings.Contains(name, ".") && (end < 0 || !slices.Contains(sharedHosts, name)) {
		if m := t.lookUp(token{kind: host, text: name}); m.flags != 0 {
			return extended(m)
		}
		_, name, _ = strings.Cut(name, ".")
	}
	return mark{}
}

// lookUpPrefix returns the length and the mark of the longest known link that a link extends.
// If there is none, the length is 0, or -1 if the link has too many parts to tell.
func (t *tracer) lookUpPrefix(text string) (end int, m mark) {
	end = len(text)
	for range 16 {
		end = strings.LastIndexAny(text[:end], "/?&=")
		if end <= len(hostOf(text)) {
			return 0, mark{}
		}
		if m = t.lookUp(token{kind: link, text: text[:end]}); m.flags != 0 {
			return end, m
		}
	}
	return -1, mark{}
}

// Carry returns what a call adds to m, or nil.
func (m *Memory) Carry(key *Key, call *Call, allowed bool) *Sightings {
	if !m.hasUntrusted && !call.Unread && call.URLs == nil {
		return nil
	}
	t := tracer{Memory: m, key: key, call: call}
	r := newReader(m, key)
	arguments := t.arguments()
	fetches := allowed && call.Effect() == effectFetch && (call.Programs == nil || t.traffic == OnlyReads)
	if fetches && t.traffic == OnlyReads {
		t.noteReadSites(r)
	}
	for _, values := range arguments {
		for _, v := range values {
			if !isBrief(v.text) && !isOneValue(v.text) {
				continue
			}
			for found, known := range t.evidence(v) {
				if all := wholeToken(v.text); known.isOnlyInProse() && !isNumeric(all.text) {
					r.source = known.source
					r.note(found, carried|known.flags)
					r.note(all, carried|known.flags)
				}
				doubted := known.isUntrusted() || call.Unread && !known.isVouchedFor()
				if doubted && fetches && found.kind == link && v.role != freeText {
					r.note(found, visited|known.flags)
				}
			}
			if call.Unread && call.Programs == nil && !strings.HasPrefix(call.Capability, "filesystem.") {
				t.noteUnnamed(r, v)
			}
		}
	}
	// The sources are m's own, of which Add needs only those in use.
	for f, added := range r.seen {
		if added.source != 0 && m.marks[f].source == 0 && len(r.sources) < maxSources {
			r.sources = append(r.sources, m.sources[added.source-1])
			added.source = uint16(len(r.sources))
		} else {
			added.source = 0
		}
		r.seen[f] = added
	}
	return r.sightings()
}
