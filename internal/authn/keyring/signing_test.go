package keyring_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

func TestGenerations(t *testing.T) {
	t.Parallel()
	dir, now := keyring.Dir(t.TempDir()), time.Now()
	own := must(dir.EnsureIdentity())
	signed := must(own[0].SignCheckpoint(auditchain.Checkpoint{Origin: own[0].GuardianID, Size: 7}))
	must(dir.Rotate(own, now.Add(time.Hour), func(string) error { return nil }))
	own = must(dir.Identity())

	keys := must(acs.ParseKeySet(must(acs.Marshal(own.KeySet())).Bytes()))
	for i, at := range []time.Time{now, now.Add(2 * time.Hour)} {
		// A client that pins no key needs exactly one to be live.
		live := slices.DeleteFunc(slices.Clone(keys.Keys), func(k acs.PublicKey) bool { return at.Before(k.NotBefore) || !at.Before(k.NotAfter) })
		if current := must(own.Current(at)); current != own[i] || len(live) != 1 || live[0].ID != current.Wire(acs.MLDSA65).ID() {
			t.Errorf("at step %d, %s signs and %d keys are live", i, current.ID, len(live))
		}
	}
	if _, _, err := auditchain.OpenCheckpoint(signed, keys); err != nil {
		t.Errorf("after a rotation: %v", err)
	}
	ed := keys.Others[slices.IndexFunc(keys.Others, func(k acs.PublicKey) bool { return k.Algorithm == auditchain.Ed25519 })]
	if _, err := note.Open(signed, note.VerifierList(must(note.NewVerifier(must(note.NewEd25519VerifierKey(keys.GuardianID, ed.Bytes)))))); err != nil {
		t.Errorf("a tool that knows only signed notes: %v", err)
	}

	if err := own[0].Revoke(now); err != nil {
		t.Fatal(err)
	}
	own = must(dir.Identity())
	if _, _, err := auditchain.OpenCheckpoint(signed, own.KeySet()); err == nil || !strings.Contains(err.Error(), "revoked") || own[0].Pairs[acs.MLDSA65].Secret != nil {
		t.Errorf("after a revocation: %v", err)
	}
}
