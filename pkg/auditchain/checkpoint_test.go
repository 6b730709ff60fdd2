package auditchain_test

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestEverySignatureOfACheckpointMustVerify(t *testing.T) {
	t.Parallel()
	public, first, _ := ed25519.GenerateKey(nil)
	keys := &acs.KeySet{GuardianID: "g", Others: []acs.PublicKey{{Algorithm: auditchain.Ed25519, Bytes: public}}}
	var others []*acs.Key
	for _, algorithm := range []string{acs.MLDSA65, acs.SLHDSA128s} {
		k := must(acs.NewPrivateKey("k", algorithm, must(acs.GeneratePrivateKey(algorithm))))
		others, keys.Others = append(others, k), append(keys.Others, acs.PublicKey{ID: "k", Algorithm: algorithm, Bytes: k.Public()})
	}
	want := auditchain.Checkpoint{Origin: "g", Size: 5, Root: tlog.Hash{1}}
	good := string(must(want.Sign(first, others...)))
	got, algorithms, err := auditchain.OpenCheckpoint([]byte(good+"— witness AAAAAAAA\n"), keys)
	if got != want || len(algorithms) != 3 || err != nil {
		t.Fatalf("got %v, %v, %v", got, algorithms, err)
	}

	bad := []string{"", want.Origin, strings.Replace(good, "\n5\n", "\n4\n", 1), strings.Replace(good, "\n5\n", "\n05\n", 1), strings.Replace(good, "\n\n", "\n\nmore\n\n", 1)}
	for i, line := range slices.Collect(strings.Lines(good))[4:] {
		for _, at := range []int{len("— g "), len(line) / 2} { // in the key's hash, and in the signature
			letter := map[bool]string{false: "A", true: "B"}[line[at] == 'A']
			spoilt := line[:at] + letter + line[at+1:]
			bad = append(bad, strings.Replace(good, line, spoilt, 1), good+spoilt)
		}
		if i < 2 {
			bad = append(bad, strings.Replace(good, line, "", 1))
		}
	}
	for i, note := range bad {
		if _, _, err := auditchain.OpenCheckpoint([]byte(note), keys); err == nil {
			t.Errorf("bad note %d was accepted", i)
		}
	}
}

func receiptHash(i int64) auditchain.Hash { return auditchain.Sum(fmt.Append(nil, i)) }

// treeOf returns a tree that package tlog has built.
func treeOf(size int64) (auditchain.Checkpoint, tlog.HashReader) {
	var stored []tlog.Hash
	tree := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	for i := range size {
		stored = append(stored, must(tlog.StoredHashes(i, receiptHash(i).Bytes(), tree))...)
	}
	return auditchain.Checkpoint{Size: size, Root: must(tlog.TreeHash(size, tree))}, tree
}

func TestWalkOverEverySelectionOfSmallTrees(t *testing.T) {
	t.Parallel()
	for size := int64(1); size <= 9; size++ {
		c, tree := treeOf(size)
		for selection := range 1 << size {
			var leaves []int64
			var proofs [][]tlog.Hash
			prover := c.Walk()
			for leaf := range size {
				if selection>>leaf&1 == 1 {
					leaves, proofs = append(leaves, leaf), append(proofs, must(prover.Prove(leaf, tree)))
				}
			}
			passes := func(wrong int) bool {
				walk := c.Walk()
				for i, leaf := range leaves {
					if hash := receiptHash(leaf); i == wrong && !walk.Check(leaf, receiptHash(-1), proofs[i]) || i != wrong && !walk.Check(leaf, hash, proofs[i]) {
						return false
					}
				}
				return !walk.Check(size, receiptHash(size), nil)
			}
			if !passes(-1) {
				t.Fatalf("leaves %v of %d do not pass", leaves, size)
			}
			for i, leaf := range leaves {
				standard := must(tlog.ProveRecord(size, leaf, tree))
				if !slices.Equal(proofs[i], standard[:len(proofs[i])]) || i == 0 && len(proofs[i]) != len(standard) || passes(i) {
					t.Fatalf("leaves %v of %d: proof %d is not RFC 6962's, or proves another receipt", leaves, size, i)
				}
				for j := range proofs[i] {
					if proofs[i][j][0] ^= 1; passes(-1) {
						t.Fatalf("leaves %v of %d: hash %d of proof %d does not matter", leaves, size, j, i)
					}
					proofs[i][j][0] ^= 1
				}
			}
		}
	}
}

func ExampleWalk() {
	checkpoint, tree := treeOf(1000)
	proof, _ := checkpoint.Walk().Prove(42, tree)

	// The auditor has only the checkpoint, one receipt and its proof.
	fmt.Println(len(proof), checkpoint.Walk().Check(42, receiptHash(42), proof))
	// Output: 10 true
}
