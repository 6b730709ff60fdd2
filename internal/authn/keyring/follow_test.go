package keyring_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestRingFollowsItsFolder(t *testing.T) {
	at := guardiantest.SQLite(t)
	g := guardiantest.Start(t, at, guardiantest.AllowAll)
	for _, id := range []string{"plain", "../outside", ".hidden", "@first"} {
		g.AddKey(keyring.Key{ID: id})
		key := g.Ring.Find(id)
		if key == nil {
			t.Fatalf("%q does not work as soon as it is added", id)
		}
		if info, err := os.Stat(key.File()); err != nil || info.Mode().Perm() != 0o600 || filepath.Dir(key.File()) != filepath.Join(at.Dir, "keys") {
			t.Errorf("%q is in %s: %v, %v", id, key.File(), info, err)
		}
		if keyring.Dir(at.Dir).Add(&keyring.Key{ID: id, Algorithm: acs.HMACSHA256, Secret: keyring.NewSecret()}) == nil {
			t.Errorf("%q was added twice", id)
		}
	}

	damaged := g.Ring.Find("plain").File()
	if err := os.WriteFile(damaged, []byte("{"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := g.Ring.Refresh(t.Context()); err == nil || !strings.Contains(err.Error(), damaged) {
		t.Errorf("the damaged file was not named: %v", err)
	}
	if g.Ring.Find("plain") != nil || g.Ring.Find(".hidden") == nil {
		t.Error("a damaged file must cost its own key and no other")
	}
}

func TestReplicasThatStartTogetherMakeTheSameSecrets(t *testing.T) {
	dir := keyring.Dir(t.TempDir())
	var made [8]string
	var replicas sync.WaitGroup
	for i := range made {
		replicas.Go(func() {
			key, err := dir.AddFirst()
			own, ownErr := dir.Own("digest", 32)
			if err != nil || ownErr != nil {
				t.Error(err, ownErr)
				return
			}
			made[i] = key.ID + string(key.Secret) + string(own)
		})
	}
	replicas.Wait()
	for i := range made {
		if made[i] != made[0] {
			t.Errorf("replica %d has other secrets", i)
		}
	}
}

func TestAKeyListsEachPredecessorOnce(t *testing.T) {
	g := guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll)
	previous := "z" // as if it were in the environment
	for _, id := range []string{"y", "x", "w", "v"} {
		g.AddKey(keyring.Key{ID: id, Succeeds: []string{previous}})
		previous = id
	}
	if k := g.Ring.Find("v"); strings.Join(k.Succeeds, "") != "wxyz" || k.CountedID() != "z" {
		t.Errorf("it succeeds %v and counts as %s", k.Succeeds, k.CountedID())
	}
}
