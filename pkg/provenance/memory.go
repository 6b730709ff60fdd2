package provenance

import (
	"encoding/binary"
	"maps"
	"slices"
)

// The bounds on a Memory.
const (
	maxMarks   = 1 << 16
	maxSources = 1 << 12
	spillBits  = 1 << 20
)

// A Source is a step through which content entered.
type Source struct {
	SessionID string `json:"session_id"`
	Seq       int64  `json:"seq"`
	RequestID string `json:"request_id"`
	Origin    Origin `json:"origin"`
	Name      string `json:"name,omitempty"` // of the tool, index or store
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
	pinned            // a call carried it when it was only in prose, so an echo proves nothing
	visited           // a link that a call was allowed to fetch
	common            // an ordinary word; set only in Sightings

	trusted   = fromUser | fromTrusted
	untrusted = asField | inProse
)

type mark struct {
	flags  flags
	source uint16 // where it first came in untrusted, counted from 1; 0 if unknown
}

// A Memory holds the fingerprints of what has entered a session. The zero
// Memory is empty.
//
// Its size is bounded, and it forgets no untrusted value. Those that do not fit
// spill into a Bloom filter, which takes ever more values for untrusted as it
// fills. A trusted value that does not fit goes unvouched for.
type Memory struct {
	marks     map[fingerprint]mark
	sources   []Source
	spill     []byte
	saturated bool // a step held too much to note: nothing unknown is trusted
	doubts    bool // something untrusted has entered
	userSpoke bool
}

// Sightings are what a step adds to a [Memory]. They can be stored as JSON, and
// reveal no value to anyone who lacks the key.
type Sightings struct {
	sources   []Source
	marks     []byte // each a fingerprint, its flags and an index into sources
	spill     []byte
	saturated bool
}

const markSize = 7 + 1 + 2

func (s *Sightings) add(f fingerprint, m mark) {
	s.marks = binary.BigEndian.AppendUint64(s.marks, uint64(f)<<8|uint64(m.flags))
	s.marks = binary.BigEndian.AppendUint16(s.marks, m.source)
}

func (s *Sightings) orNil() *Sightings {
	if len(s.marks)+len(s.spill) == 0 && !s.saturated {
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
		f, seen := fingerprint(binary.BigEndian.Uint64(raw)>>8), flags(raw[7])
		m.doubts, m.userSpoke = m.doubts || seen&untrusted != 0, m.userSpoke || seen&fromUser != 0
		known, ok := m.marks[f]
		if !ok && len(m.marks) >= room(seen) {
			if seen&untrusted != 0 {
				m.spillOver(f)
			}
			continue
		}
		// Prose is the stronger evidence, so it is the source to name.
		if i := int(binary.BigEndian.Uint16(raw[8:])); i > 0 && i <= len(s.sources) && (known.source == 0 || seen&^known.flags&inProse != 0) {
			if renumbered[i] == 0 && len(m.sources) < maxSources {
				m.sources = append(m.sources, s.sources[i-1])
				renumbered[i] = uint16(len(m.sources))
			}
			known.source = renumbered[i]
		}
		known.flags |= seen &^ common
		m.marks[f] = known
	}
	if len(s.spill) == spillBits/8 {
		m.spill = append(m.spill, make([]byte, len(s.spill)-len(m.spill))...)
		for i, b := range s.spill {
			m.spill[i] |= b
		}
	}
	m.saturated = m.saturated || s.saturated
	m.doubts = m.doubts || m.saturated || m.spill != nil
}

// room keeps the last of the table for what the user says, and half of it from
// ordinary words.
func room(seen flags) int {
	switch {
	case seen&fromUser != 0:
		return maxMarks
	case seen&common != 0:
		return maxMarks / 2
	}
	return maxMarks * 7 / 8
}

func spillPlaces(f fingerprint) [3]fingerprint {
	return [...]fingerprint{f % spillBits, f >> 18 % spillBits, f >> 36 % spillBits}
}

func (m *Memory) spillOver(f fingerprint) {
	if m.spill == nil {
		m.spill = make([]byte, spillBits/8)
	}
	for _, bit := range spillPlaces(f) {
		m.spill[bit/8] |= 1 << (bit % 8)
	}
}

func (m *Memory) spilled(f fingerprint) bool {
	for _, bit := range spillPlaces(f) {
		if m.spill == nil || m.spill[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

// recall returns what is known of a value. Overflow counts as the worst case.
func (m *Memory) recall(f fingerprint) mark {
	known := m.marks[f]
	if known.flags&(trusted|untrusted) == 0 && (m.saturated || m.spilled(f)) {
		known.flags |= inProse | inDocument
	}
	return known
}

// Lacks returns what other holds and m does not, or nil. It is how a subagent
// and its parent come to know what the other has read.
func (m *Memory) Lacks(other *Memory) *Sightings {
	s := &Sightings{saturated: other.saturated && !m.saturated}
	if !slices.Equal(m.spill, other.spill) {
		s.spill = other.spill
	}
	renumbered := make([]uint16, len(other.sources)+1)
	// What the user said goes last, where there is still room for it.
	for _, users := range []flags{0, fromUser} {
		for _, f := range slices.Sorted(maps.Keys(other.marks)) {
			if theirs := other.marks[f]; theirs.flags&fromUser == users && theirs.flags&^m.marks[f].flags != 0 {
				if theirs.source != 0 && renumbered[theirs.source] == 0 {
					s.sources = append(s.sources, other.sources[theirs.source-1])
					renumbered[theirs.source] = uint16(len(s.sources))
				}
				s.add(f, mark{theirs.flags, renumbered[theirs.source]})
			}
		}
	}
	return s.orNil()
}

// Size estimates the bytes that m takes.
func (m *Memory) Size() int { return 32*len(m.marks) + 320*len(m.sources) + len(m.spill) }
