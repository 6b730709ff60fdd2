package auditchain

import (
	"errors"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Leaf returns the hash that stands in the tree for the receipt of hash h.
func Leaf(h Hash) tlog.Hash { return tlog.RecordHash(h[:]) }

// A Walk proves or checks leaves of one checkpoint, in rising order.
//
// The proof of the first leaf is an inclusion proof of RFC 6962. Each later one
// is such a proof cut short, at the first subtree whose hash an earlier proof
// gave. So a whole log needs one hash for each leaf, and yet each leaf is
// checked against the root as it comes.
type Walk struct {
	ahead []subtree // ahead has the subtrees with known hashes that are not yet passed, nearest last.
}

// A subtree is the leaves from lo up to hi.
type subtree struct {
	lo, hi int64
	hash   tlog.Hash
}

// Walk starts before the first leaf of c.
func (c Checkpoint) Walk() *Walk { return &Walk{[]subtree{{0, c.Size, c.Root}}} }

// Prove returns the proof of the next leaf that is wanted.
func (w *Walk) Prove(leaf int64, tree tlog.HashReader) (proof []tlog.Hash, err error) {
	_, siblings, ok := w.descend(leaf)
	if !ok {
		return nil, errors.New("the leaf is out of order, or outside the tree")
	}
	for i, s := range siblings {
		if siblings[i].hash, err = s.read(tree); err != nil {
			return nil, err
		}
		proof = append(proof, siblings[i].hash)
	}
	w.learn(leaf, siblings)
	return proof, nil
}

// Check reports whether the receipt of hash h is at leaf. After a false, every
// later answer is false too.
func (w *Walk) Check(leaf int64, h Hash, proof []tlog.Hash) bool {
	known, siblings, ok := w.descend(leaf)
	node := Leaf(h)
	for i := range min(len(proof), len(siblings)) {
		siblings[i].hash = proof[i]
		if siblings[i].lo > leaf {
			node = tlog.NodeHash(node, proof[i])
		} else {
			node = tlog.NodeHash(proof[i], node)
		}
	}
	if !ok || len(proof) != len(siblings) || node != known.hash {
		w.ahead = nil
		return false
	}
	w.learn(leaf, siblings)
	return true
}

// descend takes the known subtree that holds leaf, and returns it with the
// siblings on the way from leaf up to it.
func (w *Walk) descend(leaf int64) (known subtree, siblings []subtree, ok bool) {
	for len(w.ahead) > 0 && known.hi <= leaf {
		known, w.ahead = w.ahead[len(w.ahead)-1], w.ahead[:len(w.ahead)-1]
	}
	if leaf < known.lo || leaf >= known.hi {
		return known, nil, false
	}
	for at := known; at.hi-at.lo > 1; {
		near, far := at.split()
		if leaf >= far.lo {
			near, far = far, near
		}
		at, siblings = near, append(siblings, far)
	}
	slices.Reverse(siblings)
	return known, siblings, true
}

// learn keeps the hashes of the siblings that lie after leaf.
func (w *Walk) learn(leaf int64, siblings []subtree) {
	for _, s := range slices.Backward(siblings) {
		if s.lo > leaf {
			w.ahead = append(w.ahead, s)
		}
	}
}

// split gives the left part the largest power of two that is less than the whole.
func (s subtree) split() (left, right subtree) {
	middle := s.lo + 1<<(bits.Len64(uint64(s.hi-s.lo-1))-1)
	return subtree{lo: s.lo, hi: middle}, subtree{lo: middle, hi: s.hi}
}

func (s subtree) read(tree tlog.HashReader) (tlog.Hash, error) {
	if size := uint64(s.hi - s.lo); bits.OnesCount64(size) == 1 {
		level := bits.TrailingZeros64(size)
		hashes, err := tree.ReadHashes([]int64{tlog.StoredHashIndex(level, s.lo>>level)})
		if err != nil {
			return tlog.Hash{}, err
		}
		return hashes[0], nil
	}
	left, right := s.split()
	l, err1 := left.read(tree)
	r, err2 := right.read(tree)
	return tlog.NodeHash(l, r), errors.Join(err1, err2)
}
