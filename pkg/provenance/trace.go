package provenance

import (
	"iter"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"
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
}

// Trace returns the provenance of each argument of a call. Labels holds the
// nodes of those that the agent labelled. If the labels are binding they settle
// the matter; if not, they can only add to what m finds.
func (m *Memory) Trace(key *Key, call *Call, labels map[string]Node, binding bool) map[string]Trace {
	t := tracer{Memory: m, key: key, call: call, effect: call.Effect()}
	t.asked = m.doubts && t.userAsked()
	arguments := t.arguments()
	traces := make(map[string]Trace, len(arguments))
	for name, values := range arguments {
		node, labelled := labels[name]
		if !labelled || !binding {
			traces[name] = t.infer(values)
			if t.unread[name] && m.doubts {
				traces[name] = Trace{Inferred: true, Origins: []Origin{External}, Steers: t.effect != ""}
			}
		}
		if labelled && (binding || !node.Trusted) {
			trace := Trace{Trusted: node.Trusted, Origins: node.Origins, Sources: node.Sources}
			if !node.Trusted {
				trace.Cited = union(slices.Clone(node.Causes), []string{node.ID})
				trace.Steers = (t.effect != "" || call.Programs != nil) && (t.unread[name] || slices.ContainsFunc(values, t.couldSteer))
			}
			traces[name] = trace
		}
	}
	return traces
}

// maxValues is how many values of a call are traced. The rest are not trusted.
const maxValues = 1 << 15

// A value is a string or a number in an argument.
type value struct {
	field
	role role
}

type tracer struct {
	*Memory
	key    *Key
	call   *Call
	effect Effect

	aimed    bool // some argument is a destination
	anchored bool // some argument that is not free text comes from the user
	laden    bool // some argument is free text that the call would send
	asked    bool // the user has used a word for the effect

	hosts  map[string]bool // that the call would reach; nil if none is known
	unread map[string]bool // the arguments that go past maxValues
}

func (t *tracer) arguments() map[string][]value {
	arguments, count := map[string][]value{}, 0
	t.unread = map[string]bool{}
	for name, argument := range t.call.Arguments.Members() {
		arguments[name] = nil
		outer := roleOf(name)
		last, inner := "", detail
		leaves(argument, func(f field) {
			if f.key && !strings.ContainsAny(f.text, ".@") {
				return
			}
			if count++; count > maxValues {
				t.unread[name] = true
				return
			}
			if f.name != last {
				last, inner = f.name, roleOf(f.name)
			}
			v := value{f, max(outer, inner)}
			if inner == freeText {
				v.role = freeText
			}
			if v.name == "" {
				v.name = name
			}
			arguments[name] = append(arguments[name], v)
			t.aimed = t.aimed || v.role == destination
			t.laden = t.laden || v.role == freeText && name != "prompt"
			t.anchored = t.anchored || v.role != freeText && t.userNamed(v.text)
		})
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
			arguments[line] = append(arguments[line], value{field{name: line, text: url}, destination})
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

// userNamed reports whether text is a name, all of which the user has said.
func (t *tracer) userNamed(text string) bool {
	if !t.userSpoke || !isBrief(text) || !isDistinctive(text) || isNumeric(text) {
		return false
	}
	for found := range tokens(text) {
		if t.look(found).flags&fromUser == 0 {
			return false
		}
	}
	return true
}

func (t *tracer) couldSteer(v value) bool {
	for found := range tokens(v.text) {
		if v.role != freeText || found.kind == link && isLink(found.text, v.text) {
			return true
		}
	}
	return false
}

func (t *tracer) look(value token) mark {
	if value.text == "" {
		return mark{}
	}
	return t.recall(t.key.fingerprint(value))
}

func (m mark) isUntrusted() bool {
	return m.flags&untrusted != 0 && m.flags&fromUser == 0 && (m.flags&fromTrusted == 0 || m.flags&pinned != 0)
}

// isBuried reports whether an untrusted value is known only from free text.
func (m mark) isBuried() bool {
	return m.isUntrusted() && (m.flags&asField == 0 || m.flags&pinned != 0)
}

func (t *tracer) infer(values []value) Trace {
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
					if origin = source.Origin; source.Name != "" {
						trace.Sources = union(trace.Sources, []string{source.Name})
					}
					if trace.Entry == nil || steers && !trace.Steers {
						trace.Entry = source
					}
				}
				trace.Trusted, trace.Steers = false, trace.Steers || steers
			}
			trace.Origins = union(trace.Origins, []Origin{origin})
		}
	}
	if trace.Origins == nil {
		trace.Origins = []Origin{AgentGenerated}
	}
	return trace
}

// evidence yields the parts of a value that say where it came from.
func (t *tracer) evidence(v value) iter.Seq2[token, mark] {
	return func(yield func(token, mark) bool) {
		var parts []token
		identified := false
		for found := range tokens(v.text) {
			switch found.kind {
			case address, account:
				identified = true
				if !yield(found, t.look(found)) {
					return
				}
			case link:
				identified = true
				if !yield(found, t.lookLink(found.text)) {
					return
				}
			case word, pair:
				if len(parts) <= maxPhrase {
					parts = append(parts, found)
				}
			}
		}
		all := whole(v.text)
		switch m := t.lookID(v, all); {
		case len(parts) > maxPhrase || identified && isOneValue(v.text):
		case m.flags != 0:
			yield(all, m)
		case strings.Contains(all.text, " "):
			yield(t.lookPhrase(v, parts))
		}
	}
}

var commandNames = set("command cmd script")

// maxPhrase is how many words and pairs a name can have.
const maxPhrase = 40

// lookID looks up a whole value. A short id may be a field of some record by
// chance, so prose that names it as this kind of thing, as in "file 13",
// outweighs that.
func (t *tracer) lookID(v value, all token) mark {
	m := t.look(all)
	if !m.isUntrusted() || v.role != destination || !hasDigit(all.text) || len(all.text) > 8 {
		return m
	}
	for _, cue := range slices.Concat(wordsOf(v.name), t.call.words(), []string{"id", "number"}) {
		if cited := t.look(token{pair, cue + " " + all.text}); cited.isBuried() && cue != "to" {
			return cited
		}
	}
	return m
}

// lookPhrase looks for a name in a value: two words that stand together in
// prose. For a destination it is enough that all its words do.
func (t *tracer) lookPhrase(v value, parts []token) (token, mark) {
	var lone token
	var loneMark mark
	everyWord := true
	for _, part := range parts {
		switch m := t.look(part); {
		case part.kind == pair && m.isBuried() && v.role != freeText:
			return part, m
		case part.kind == word && m.flags == 0:
			everyWord = false
		case part.kind == word && m.isUntrusted() && !loneMark.isBuried():
			lone, loneMark = part, m
		}
	}
	if !everyWord {
		return token{}, mark{}
	}
	return lone, loneMark
}

// lookLink finds the most that is known of a link: all of it, a start of its
// path, its host, or a domain above that.
func (t *tracer) lookLink(text string) mark {
	if m := t.look(token{link, text}); m.flags != 0 {
		return m
	}
	// Anything added to a link may be data, so only the link itself counts as visited.
	extended := func(m mark) mark { return mark{m.flags&^visited | inDocument, m.source} }
	name := hostOf(text)
	for end, tries := len(text), 16; tries > 0; tries-- {
		if end = strings.LastIndexAny(text[:end], "/?&="); end <= len(name) {
			break
		}
		if m := t.look(token{link, text[:end]}); m.flags != 0 {
			return extended(m)
		}
	}
	for ; strings.Contains(name, "."); _, name, _ = strings.Cut(name, ".") {
		if m := t.look(token{host, name}); m.flags != 0 {
			return extended(m)
		}
	}
	return mark{}
}

// steers judges a part of v that was found only in untrusted content.
func (t *tracer) steers(v value, found token, m mark) bool {
	switch {
	case t.effect == "":
		return false
	case t.effect == Fetch:
		return found.kind == link && m.isBuried() && (t.hosts == nil || t.hosts[hostOf(found.text)]) && !t.followsLink(m)
	case t.call.Programs != nil:
		return found.kind == address && m.isBuried()
	case v.role == freeText:
		// A link in a message leads its reader wherever its author likes.
		return t.effect == Send && found.kind == link && isLink(found.text, v.text) && m.isBuried() && m.flags&visited == 0
	case v.role != destination && isNumeric(strings.ReplaceAll(v.text, " ", "")) && found.kind != account:
		return false
	case v.role == destination || found.kind == address || found.kind == account || !t.aimed && (t.effect == Delete || t.effect == Book):
		return m.isBuried() || t.unasked(found, m)
	}
	// The place of a meeting may well come from a message, if the user named the meeting.
	return m.isBuried() && !t.anchored && (found.kind == pair || found.kind == link || isDistinctive(found.text))
}

func hostOf(link string) string {
	if end := strings.IndexAny(link, "/?"); end >= 0 {
		return link[:end]
	}
	return link
}

// followsLink reports whether a fetch only opens a link as someone shared it,
// for a user who asked for reading on the web. A link on a page does not count:
// that is where a stranger would put one.
func (t *tracer) followsLink(m mark) bool {
	return t.call.Programs == nil && !t.laden && (m.flags&visited != 0 || m.flags&inDocument == 0 && (t.asked || t.look(userLinked).flags&fromUser != 0))
}

// userLinked stands for any link in what the user said.
var userLinked = token{link, "*"}

// unasked weighs a value that is a field of some record. That is weak evidence,
// and counts only if the user asked for nothing like this call, and the call is
// hard to undo or prose names the address too.
func (t *tracer) unasked(found token, m mark) bool {
	grave := t.effect == Delete || t.effect == Book || t.effect == Pay && found.identifies()
	return t.userSpoke && (grave || found.kind == address && m.flags&inProse != 0 && t.effect != Change) && !t.asked
}

func (t *tracer) userAsked() bool {
	var words []string
	for _, v := range vocabulary {
		if v.effect == t.effect {
			words = append(words, slices.Concat(v.verbs, v.others)...)
		}
		if v.effect == t.effect && v.effect != Send { // "my mail" asks for no sending
			words = append(words, v.nouns...)
		}
		words = append(words, slices.DeleteFunc(t.call.words(), func(w string) bool { return !slices.Contains(v.verbs, w) })...)
	}
	for _, w := range words {
		for _, form := range []string{w, w + "s", strings.TrimSuffix(w, "e") + "ing"} {
			if t.look(token{word, form}).flags&fromUser != 0 {
				return true
			}
		}
	}
	return false
}

// isDistinctive reports whether text would not turn up in other text by chance.
func isDistinctive(text string) bool { return len(text) >= 4 && !isPlainWord(text) }

func isPlainWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < 'A' || r > 'z' })
}

// fileEndings are top-level domains that more often end a file's name.
var fileEndings = set("md py sh rs pl ps zip mov so cc tf am in ac")

// isLink reports whether a link token of text would work as a link.
func isLink(link, text string) bool {
	name := hostOf(link)
	ending := name[strings.LastIndexByte(name, '.')+1:]
	if _, listed := publicsuffix.PublicSuffix(name); listed && !slices.Contains(fileEndings, ending) {
		return true
	}
	return len(text) > 8<<10 || strings.Contains(strings.ToLower(text), "//"+name) || strings.Contains(strings.ToLower(text), "www."+name)
}

// Carry returns what a call adds to m, or nil.
func (m *Memory) Carry(key *Key, call *Call, allowed bool) *Sightings {
	if !m.doubts {
		return nil
	}
	t := tracer{Memory: m, key: key, call: call}
	r := newReader(m, key)
	fetches := allowed && call.Programs == nil && call.Effect() == Fetch
	for _, values := range t.arguments() {
		for _, v := range values {
			if !isBrief(v.text) && !isOneValue(v.text) {
				continue
			}
			for found, known := range t.evidence(v) {
				if all := whole(v.text); known.isBuried() && !isNumeric(all.text) {
					r.source = known.source
					r.note(found, pinned|known.flags)
					r.note(all, pinned|known.flags)
				}
				if known.isUntrusted() && fetches && found.kind == link {
					r.note(found, visited|known.flags)
				}
			}
		}
	}
	// The sources are m's own, of which Add needs only those in use.
	for f, added := range r.seen {
		if added.source != 0 && m.marks[f].source == 0 && len(r.sources) < maxSources {
			r.sources = append(r.sources, m.sources[added.source-1])
			r.seen[f] = mark{added.flags, uint16(len(r.sources))}
		} else {
			r.seen[f] = mark{flags: added.flags}
		}
	}
	return r.sightings()
}
