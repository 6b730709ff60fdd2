package keyring_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
)

// forbid makes a file unreadable to the calling goroutine until mend is called.
// Root may read anything, so it becomes another user, who can still list the folder.
func forbid(t *testing.T, path string) (mend func() error) {
	if os.Geteuid() != 0 {
		if err := os.Chmod(path, 0); err != nil {
			t.Fatal(err)
		}
		return func() error { return os.Chmod(path, 0o600) }
	}
	dir := path
	for range 3 { // the keys, the data folder and the test's folder
		dir = filepath.Dir(dir)
		if err := os.Chmod(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	const nobody = 65534
	runtime.LockOSThread()
	if err := syscall.Setfsuid(nobody); err != nil {
		t.Fatal(err)
	}
	return func() error { return syscall.Setfsuid(0) }
}

func TestAKeyFileIsReadAgainOnceItCanBe(t *testing.T) {
	g := guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll)
	g.AddKey(keyring.Key{ID: "late"})
	mend := forbid(t, filepath.Join(filepath.Dir(g.Ring.Find(g.Key.ID()).File()), "late.json"))
	if err := g.Ring.Refresh(t.Context()); !errors.Is(err, fs.ErrPermission) || g.Ring.Find("late") != nil {
		t.Errorf("the file could be read: %v", err)
	}
	if err := mend(); err != nil {
		t.Fatal(err)
	}
	if err := g.Ring.Refresh(t.Context()); err != nil || g.Ring.Find("late") == nil {
		t.Errorf("the mended file was not read: %v", err)
	}
}
