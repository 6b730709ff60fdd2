//go:build unix

package audit_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A snapshot of the whole machine is put back, so the keys are as old as the store.
func TestACheckpointByALaterKeyShowsALoss(t *testing.T) {
	t.Parallel()
	ctx, keys, folder := t.Context(), keyring.Dir(t.TempDir()), t.TempDir()
	s := storetest.Create(t, store.Location{Dir: t.TempDir()})
	keepBy := func(key *keyring.Signing) {
		note := must(key.SignCheckpoint(auditchain.Checkpoint{Origin: key.GuardianID, Size: 7, Root: [32]byte{1}}))
		if err := audit.Keep(ctx, s, folder, note); err != nil {
			t.Fatal(err)
		}
	}
	own := keyring.Identity{must(keys.Rotate(nil, time.Now(), func(string) error { return nil }))}

	keepBy(must(keyring.Dir(t.TempDir()).Rotate(nil, time.Now(), func(string) error { return nil })))
	if err := audit.CheckKept(ctx, s, own, folder); err != nil {
		t.Fatalf("with the checkpoint of another Guardian: %v", err)
	}
	keepBy(must(keys.Rotate(own, time.Now(), func(string) error { return nil })))
	if err := audit.CheckKept(ctx, s, own, folder); !errors.Is(err, store.ErrStateLost) {
		t.Errorf("the loss must be reported: %v", err)
	}
}

func TestAKeptCheckpointThatCannotBeReadIsNotPassedOver(t *testing.T) {
	t.Parallel()
	l, folder := newLog(t, store.Location{Dir: t.TempDir()}), t.TempDir()
	// Unlike a file without permissions, a folder cannot be read by root either.
	if err := os.Mkdir(filepath.Join(folder, "000000000007-0123456789abcdef.checkpoint"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := audit.CheckKept(t.Context(), l.Store, l.own, folder); err == nil || store.Halted(err) {
		t.Errorf("got %v", err)
	}
}
