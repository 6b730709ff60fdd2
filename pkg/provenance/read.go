package provenance

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/internal/tools"
)

const (
	// maxSightings is how many values of a class a step lists one by one. More go
	// straight to a filter, which bounds both the work's memory and the record.
	maxSightings = 1 << 15
	// minShare is how many new values of a class a step may always bring into the
	// table, while there is room.
	minShare = 256
)

// A Key makes fingerprints that nobody can test a guess against without it.
type Key [16]byte

func (k *Key) fingerprint(t token) fingerprint {
	var scratch [128]byte
	sum := sha256.Sum256(append(append(append(scratch[:0], k[:]...), byte(t.kind)), t.text...))
	return fingerprint(binary.BigEndian.Uint64(sum[:]) >> 8)
}

// Content is something that enters a session.
type Content struct {
	Value   acs.Value
	Source  Source
	Trusted bool
	// Document says that one author wrote all of it, as with a page or a file,
	// so that its structure vouches for nothing.
	Document bool
}

// Read returns what some content would add to m, or nil.
func (m *Memory) Read(key *Key, contents []Content) *Sightings {
	r := newReader(m, key)
	for _, c := range contents {
		if c.Source.Origin == ToolOutput && tools.Find(c.Source.Name).Returns == tools.Echo {
			continue // The agent has had these words before.
		}
		r.source = 0
		if !c.Trusted {
			if n := len(r.sources); n == 0 || r.sources[n-1] != c.Source && n < maxSources {
				r.sources = append(r.sources, c.Source)
			}
			r.source = uint16(len(r.sources))
		}
		r.content(c)
	}
	return r.sightings()
}

// A reader gathers what a memory does not know yet.
type reader struct {
	memory   *Memory
	key      *Key
	sources  []Source
	source   uint16
	seen     map[fingerprint]mark
	order    [classes][]fingerprint
	overflow overflow
	noted    map[token]flags // spares hashing a value each time it recurs
}

func newReader(m *Memory, key *Key) *reader {
	return &reader{memory: m, key: key, seen: map[fingerprint]mark{}, noted: map[token]flags{}}
}

func (r *reader) content(c Content) {
	// An MCP text block and a command's output only wrap what the tool printed.
	wrapped := c.Value.Kind() == acs.String || !c.Value.Get("stdout").IsZero() || isTextBlock(c.Value)
	for _, element := range c.Value.Elements() {
		wrapped = isTextBlock(element)
		break
	}
	isLocal := c.Source.isLocal()
	isSearch := c.Source.Origin == ToolOutput && tools.Find(c.Source.Name).Returns == tools.Search
	// WebFetch leaves it to the agent to follow a redirect to another host.
	isRedirect := c.Source.Name == "WebFetch" && strings.HasPrefix(c.Value.Get("code").String(), "3")
	leaves(c.Value, func(f field) {
		switch {
		case c.Trusted:
		case isLocal:
			r.noteOwnSites(f.text)
			if c.Source.Reach == gitReach {
				r.noteRemotes(f.text)
			}
		case isSearch && f.name != "query", isRedirect:
			r.noteSearchResults(f.text)
		}
		switch {
		case c.Trusted && c.Source.Origin == UserInput:
			r.userText(f.text)
		case c.Trusted:
			r.text(f.text, fromTrusted)
		case c.Document:
			r.text(f.text, inProse|inDocument)
		case wrapped && (f.name == "" || f.name == "text" || f.name == "stdout"):
			r.toolOutput(f.text)
		default:
			r.field(f)
		}
	})
}

func isTextBlock(v acs.Value) bool { return v.Get("type").Text() == "text" }

func (r *reader) toolOutput(text string) {
	fields := fieldsOf(text)
	if fields == nil {
		r.text(text, inProse|inDocument)
	}
	for _, f := range fields {
		r.field(f)
	}
}

func (r *reader) text(text string, seen flags) {
	r.note(wholeToken(text), seen)
	for t := range tokens(text) {
		r.note(t, seen)
	}
}

// userText notes the user's own words.
func (r *reader) userText(text string) {
	r.note(wholeToken(text), fromUser)
	for t := range tokens(text) {
		r.note(t, fromUser)
		if t.kind == day || t.isLink() {
			r.note(anyOf(t.kind), fromUser)
		}
	}
	// People type names in lower case, so all their words pair, the first with an
	// unspoken "please". A longer text is pasted, not typed.
	if len(text) <= 4<<10 {
		for t := range tokens(strings.ToUpper("please " + text)) {
			if t.kind == pair {
				r.note(t, fromUser)
			}
		}
	}
}

// anyOf returns the token that records that the user has named some link, or some day.
func anyOf(k kind) token { return token{kind: k, text: "*"} }

// field notes one field. A name or an address that fills the whole field counts as asField. One
// that is only a part of it, or is in a field for free text, counts as inProse.
func (r *reader) field(f field) {
	free := f.role == freeText
	if !isBrief(f.text) && !isOneValue(f.text) {
		r.text(f.text, inProse)
		return
	}
	filled, isName := !free && isOneValue(f.text), !free && !readsAsSentence(f.text)
	if t := wholeToken(f.text); !free || strings.Contains(t.text, " ") {
		r.note(t, asField)
	}
	for t := range tokens(f.text) {
		if filled || isName && !t.identifies() {
			r.note(t, asField)
		} else {
			r.note(t, inProse)
		}
	}
}

// isOneValue reports whether text is a value or a list of them, with no words
// around: a link, a spaced number, or addresses with their display names.
func isOneValue(text string) bool {
	if len(text) > 4<<10 {
		return false
	}
	for item := range strings.SplitSeq(text, ",") {
		if name, rest, ok := strings.Cut(item, "<"); ok && !strings.ContainsAny(name, "@/") && len(name) < 60 {
			item = rest
		}
		words := strings.Fields(item)
		isWord := func(w string) bool { return len(w) > 6 || w != strings.ToUpper(w) }
		if len(words) > 1 && slices.ContainsFunc(words, isWord) {
			return false
		}
	}
	return true
}

func (r *reader) note(t token, seen flags) {
	c := t.kind.class()
	if len(r.order[c]) >= maxSightings && seen&carried == 0 {
		r.overflow.insert(r.key.fingerprint(t), mark{flags: seen, class: c})
		return
	}
	if t.text == "" || seen&^r.noted[t] == 0 {
		return
	}
	if len(r.noted) < maxSightings {
		r.noted[t] |= seen
	}
	f := r.key.fingerprint(t)
	known, inTable := r.memory.marks[f]
	if seen&^known.flags == 0 || !inTable && fitsFilter(seen) && r.memory.filters[c].has(f) {
		return
	}
	m, repeated := r.seen[f]
	if !repeated {
		r.order[c], m.class = append(r.order[c], f), c
		if t.kind != address && t.kind != account && !t.isLink() {
			m.flags = common
		}
	}
	if m.source == 0 || seen&^m.flags&inProse != 0 {
		m.source = r.source
	}
	m.flags |= seen
	if !fitsFilter(m.flags) {
		m.flags &^= common
	}
	r.seen[f] = m
}

// fitsFilter reports whether flags say no more than a filter could.
func fitsFilter(seen flags) bool { return seen&^(inProse|inDocument|common) == 0 }

func (r *reader) sightings() *Sightings {
	s := &Sightings{sources: r.sources, overflow: r.overflow}
	for c, order := range r.order {
		taken := 0
		for _, f := range order {
			m := r.seen[f]
			_, inTable := r.memory.marks[f]
			switch {
			case inTable:
				s.add(f, m)
			case taken < r.quota(m):
				s.add(f, m)
				taken++
			case s.filters[c].bits != nil:
				s.insert(f, m)
			case m.flags&untrusted != 0:
				s.add(f, mark{class: m.class})
			}
		}
	}
	return s.orNil()
}

// quota returns how many new values of its class this step may add to the table before m is
// refused. Free text leaves room for the fields of records, whose marks matter more, and a large
// result leaves room for the small ones after it.
func (r *reader) quota(m mark) int {
	limit := m.limit()
	if fitsFilter(m.flags) {
		limit = min(limit, capacity[m.class]*5/8)
	}
	left := limit - r.memory.count[m.class]
	if m.flags&carried != 0 {
		return left
	}
	return max(left/2, min(left, minShare))
}
