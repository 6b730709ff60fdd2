package provenance

import (
	"encoding/binary"
	"maps"
	"slices"
)

// maxSources is how many steps a Memory can name as the source of a value.
const maxSources = 1 << 12

// A class is a group of values with a capacity of its own, so that a flood of one kind, such as
// the numbers in a table, does not crowd out the others. Records hold these numbers, so they
// cannot change.
type class uint8

const (
	unsorted class = iota // any value in a record from before there were classes
	places                // addresses, hosts and links
	numbers               // accounts and telephone numbers
	phrases               // words, pairs of them and days
	classes
)

// capacity is how many values of each class a Memory holds with their marks.
var capacity = [classes]int{unsorted: 64 << 10, places: 48 << 10, numbers: 16 << 10, phrases: 48 << 10}

func (k kind) class() class {
	switch k {
	case address, host, link, readSite, ownSite, remoteSite:
		return places
	case account:
		return numbers
	}
	return phrases
}

// A Source is a step through which content entered.
type Source struct {
	SessionID string `json:"session_id"`
	Seq       int64  `json:"seq"`
	RequestID string `json:"request_id"`
	Origin    Origin `json:"origin"`
	Name      string `json:"name,omitempty"`  // of the tool, index or store
	Reach     Reach  `json:"reach,omitempty"` // of the call that it is the result of
}

// A fingerprint is 56 bits of the keyed hash of a value.
type fingerprint uint64

// flags say how a value has been seen.
type flags uint8

const (
	fromUser    flags = 1 << iota
	fromTrusted       // in content that the policy trusts
	asField           // as a whole field of untrusted structured content
	inProse           // within untrusted free text
	inDocument        // the same, in a page or a file, not in one record among others
	carried           // a call carried it when it was only in prose, or unknown, so an echo proves nothing
	visited           // a link that a call was allowed to fetch, or that a search listed
	common            // a word or a dotted name in free text; set only in Sightings

	trusted   = fromUser | fromTrusted
	untrusted = asField | inProse
)

// A mark is what a Memory knows about one value.
type mark struct {
	flags  flags
	class  class
	source uint16 // where it first came in untrusted, counted from 1; 0 if unknown
}

// A Memory holds the fingerprints of what has entered a session. The zero
// Memory is empty.
//
// Its size is bounded, and it forgets no untrusted value. Those that do not fit
// in its table overflow into a filter, and count as free text from then on. A
// trusted value that does not fit goes unvouched for.
type Memory struct {
	marks   map[fingerprint]mark
	count   [classes]int // of the marks
	sources []Source
	overflow

	hasUntrusted bool // something untrusted has entered
	userSpoke    bool // a user's message has entered
}

// overflow holds untrusted values without their marks.
type overflow struct {
	filters [classes]filter

	// Only records from before there were classes bring these.
	spill     spill
	saturated bool // a step held too much to note: nothing unknown is trusted
}

func (o *overflow) size() int {
	size := len(o.spill)
	for _, b := range o.filters {
		size += len(b.bits)
	}
	return size
}

func (o *overflow) isEmpty() bool { return o.size() == 0 && !o.saturated }

func (o *overflow) merge(other *overflow) {
	for c := range classes {
		o.filters[c].merge(&other.filters[c])
	}
	if len(other.spill) == spillBits/8 {
		o.spill = append(o.spill, make([]byte, len(other.spill)-len(o.spill))...)
		for i, b := range other.spill {
			o.spill[i] |= b
		}
	}
	o.saturated = o.saturated || other.saturated
}

// insert takes a value for which the table has no room.
func (o *overflow) insert(f fingerprint, seen mark) {
	switch {
	case seen.flags&untrusted == 0:
	case seen.class != unsorted:
		o.filters[seen.class].add(f)
	case seen.flags&common != 0:
		o.filters[phrases].add(f)
	default:
		for c := places; c < classes; c++ {
			o.filters[c].add(f)
		}
	}
}

// Sightings are what a step adds to a [Memory]. They can be stored as JSON, and
// reveal no value to anyone who lacks the key.
type Sightings struct {
	sources []Source
	// Each mark is a fingerprint, its flags, and two bytes with its class and an
	// index into sources. One without flags is untrusted, and goes to a filter.
	marks []byte
	overflow
}

const (
	markSize   = 7 + 1 + 2
	sourceBits = 14
)

func (s *Sightings) add(f fingerprint, m mark) {
	s.marks = binary.BigEndian.AppendUint64(s.marks, uint64(f)<<8|uint64(m.flags))
	s.marks = binary.BigEndian.AppendUint16(s.marks, uint16(m.class)<<sourceBits|m.source)
}

func readMark(raw []byte) (fingerprint, mark) {
	tail := binary.BigEndian.Uint16(raw[8:])
	seen := mark{flags: flags(raw[7]), class: class(tail >> sourceBits), source: tail % (1 << sourceBits)}
	return fingerprint(binary.BigEndian.Uint64(raw) >> 8), seen
}

func (s *Sightings) orNil() *Sightings {
	if len(s.marks) == 0 && s.isEmpty() {
		return nil
	}
	return s
}

// Add takes in what [Memory.Read], [Memory.Carry] or [Memory.Lacks] returned.
func (m *Memory) Add(s *Sightings) {
	if m.marks == nil {
		m.marks = map[fingerprint]mark{}
	}
	renumbered := make([]uint16, len(s.sources)+1)
	for raw := range slices.Chunk(s.marks[:len(s.marks)/markSize*markSize], markSize) {
		f, seen := readMark(raw)
		if seen.flags == 0 {
			m.filters[seen.class].add(f)
			continue
		}
		m.hasUntrusted = m.hasUntrusted || seen.flags&untrusted != 0
		m.userSpoke = m.userSpoke || seen.flags&fromUser != 0
		known, ok := m.marks[f]
		if !ok && m.count[seen.class] >= seen.limit() {
			m.insert(f, seen)
			continue
		}
		if !ok {
			known.class = seen.class
			m.count[seen.class]++
		}
		// Prose is the stronger evidence, so it is the source to name.
		isBetter := known.source == 0 || seen.flags&^known.flags&inProse != 0
		if i := int(seen.source); i > 0 && i <= len(s.sources) && isBetter {
			if renumbered[i] == 0 && len(m.sources) < maxSources {
				m.sources = append(m.sources, s.sources[i-1])
				renumbered[i] = uint16(len(m.sources))
			}
			known.source = renumbered[i]
		}
		known.flags |= seen.flags &^ common
		m.marks[f] = known
	}
	m.merge(&s.overflow)
	m.hasUntrusted = m.hasUntrusted || !m.isEmpty()
}

// limit returns how full the table of its class may be for m to be added. The last eighth is
// reserved for what the user says, and common values may fill only half.
func (m mark) limit() int {
	switch {
	case m.flags&fromUser != 0:
		return capacity[m.class]
	case m.flags&common != 0:
		return capacity[m.class] / 2
	}
	return capacity[m.class] * 7 / 8
}

// markOf returns what is known of a value of some class. Overflow counts as the worst case.
func (m *Memory) markOf(f fingerprint, c class) mark {
	known := m.marks[f]
	if m.filters[c].has(f) {
		known.flags |= inProse | inDocument
	}
	// A spill does not say which of its values a call has carried, so all count as carried.
	wasInTable := known.flags != 0 && known.class == unsorted
	if !wasInTable && (m.saturated || m.spill.has(f)) {
		known.flags |= inProse | inDocument | carried
	}
	return known
}

// Lacks returns what other holds and m does not, or nil. It is how a subagent
// and its parent come to know what the other has read.
func (m *Memory) Lacks(other *Memory) *Sightings {
	s := new(Sightings)
	for c := range classes {
		s.filters[c] = m.filters[c].lacks(&other.filters[c])
	}
	if !slices.Equal(m.spill, other.spill) {
		s.spill = other.spill
	}
	s.saturated = other.saturated && !m.saturated

	renumbered := make([]uint16, len(other.sources)+1)
	sorted := slices.Sorted(maps.Keys(other.marks))
	// What the user said goes last, where there is still room for it.
	for _, users := range []flags{0, fromUser} {
		for _, f := range sorted {
			theirs := other.marks[f]
			if theirs.flags&fromUser != users || theirs.flags&^m.marks[f].flags == 0 {
				continue
			}
			if theirs.source != 0 && renumbered[theirs.source] == 0 {
				s.sources = append(s.sources, other.sources[theirs.source-1])
				renumbered[theirs.source] = uint16(len(s.sources))
			}
			theirs.source = renumbered[theirs.source]
			s.add(f, theirs)
		}
	}
	return s.orNil()
}

// Size estimates the bytes that m takes.
func (m *Memory) Size() int { return 32*len(m.marks) + 320*len(m.sources) + m.size() }
