package provenance

import "math/bits"

// A filter of this shape mistakes one unseen value in 2,400 for a seen one when it
// holds half a million, and one in 50 when it holds a million.
const (
	filterBits   = 1 << 23
	filterHashes = 8
)

// A filter is a Bloom filter of fingerprints. It has no false negatives, and more false positives
// as it fills. The zero filter is empty, and takes no memory.
type filter struct {
	bits []byte
	set  int // how many of the bits are 1
}

// bitOf returns the byte and the bit that the i-th hash of a fingerprint selects.
func bitOf(f fingerprint, i int) (index fingerprint, mask byte) {
	bit := (f + fingerprint(i)*(f/filterBits|1)) % filterBits
	return bit / 8, 1 << (bit % 8)
}

func (b *filter) has(f fingerprint) bool {
	for i := range filterHashes {
		index, mask := bitOf(f, i)
		if b.bits == nil || b.bits[index]&mask == 0 {
			return false
		}
	}
	return true
}

func (b *filter) add(f fingerprint) {
	for i := range filterHashes {
		b.or(bitOf(f, i))
	}
}

func (b *filter) or(index fingerprint, mask byte) {
	if b.bits == nil {
		b.bits = make([]byte, filterBits/8)
	}
	b.set += bits.OnesCount8(mask &^ b.bits[index])
	b.bits[index] |= mask
}

// merge adds all that other holds.
func (b *filter) merge(other *filter) {
	for i, mask := range other.bits {
		b.or(fingerprint(i), mask)
	}
}

// lacks returns the bits that other has and b does not.
func (b *filter) lacks(other *filter) (missing filter) {
	for i, mask := range other.bits {
		if b.bits != nil {
			mask &^= b.bits[i]
		}
		if mask != 0 {
			missing.or(fingerprint(i), mask)
		}
	}
	return missing
}

// isCrowded reports whether b mistakes more than one unseen value in 256.
func (b *filter) isCrowded() bool { return b.set > filterBits/2 }

// A spill is the smaller filter that records from before there were classes can hold.
type spill []byte

const spillBits = 1 << 20

func (s spill) has(f fingerprint) bool {
	for _, bit := range [...]fingerprint{f % spillBits, f >> 18 % spillBits, f >> 36 % spillBits} {
		if s == nil || s[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}
