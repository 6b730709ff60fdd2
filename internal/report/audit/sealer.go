package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/wholefile"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A Sealer seals for a server. It is not safe for concurrent use.
type Sealer struct {
	Store  *store.Store
	Keys   *keyring.Ring
	Folder string // Folder, if set, gets each new checkpoint.

	seen epochCheckpoint // seen is the last one that the log matched.
	kept string          // kept is the note that Folder got last.
}

// An epochCheckpoint is a checkpoint with the store's epoch when it was made.
type epochCheckpoint struct {
	auditchain.Checkpoint
	epoch int64
}

// Seal is [Seal], and also reports a loss if the log lacks what it had last time.
func (s *Sealer) Seal(ctx context.Context) error {
	id, err := s.Keys.Identity()
	if err != nil {
		return err
	}
	if _, err := s.Keys.Signing(time.Now()); err != nil {
		return err
	}
	if err := s.Store.Check(ctx); err != nil {
		return err
	}
	var now epochCheckpoint
	if now.epoch, err = s.Store.Recovery.Epoch(ctx); err != nil {
		return err
	}
	note, err := Seal(ctx, s.Store, id)
	if err != nil {
		return err
	}
	if now.Checkpoint, err = auditchain.ParseCheckpoint(note); err != nil {
		return err
	}
	if now != s.seen {
		if err := s.seen.check(ctx, s.Store, id); err != nil {
			return err
		}
	}
	s.seen = now
	if s.Folder == "" || now.Size == 0 || s.kept == string(note) {
		return nil
	}
	if err := Keep(ctx, s.Store, s.Folder, note); err != nil {
		return err
	}
	s.kept = string(note)
	return nil
}

// check reports a loss unless the log starts with the records of c, or a loss has been
// accepted since c was made.
func (c epochCheckpoint) check(ctx context.Context, s *store.Store, id keyring.Identity) error {
	epoch, err := s.Recovery.Epoch(ctx)
	if err != nil || c.Size == 0 || c.epoch < epoch {
		return err
	}
	whole, err := newTree(ctx, s).has(c.Checkpoint)
	if err != nil || whole {
		return err
	}
	// A backup can have every record, and lack only the seal that came after them.
	if _, err := Seal(ctx, s, id); err != nil {
		return err
	}
	whole, err = newTree(ctx, s).has(c.Checkpoint)
	if err != nil || whole {
		return err
	}
	return s.Recovery.ReportLoss(ctx, epoch, fmt.Sprintf(
		"the log does not start with the %d records of a checkpoint", c.Size))
}

// Keep writes a checkpoint to a folder. Names sort from oldest to newest: they hold the
// size, and before it the store's epoch once a loss has been accepted. They hold the root
// too, so that a rewritten log never replaces the evidence against it.
func Keep(ctx context.Context, s *store.Store, folder string, note []byte) error {
	c, err := auditchain.ParseCheckpoint(note)
	if err != nil {
		return err
	}
	epoch, err := s.Recovery.Epoch(ctx)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	name := fmt.Sprintf("%012d-%x.checkpoint", c.Size, c.Root[:8])
	if epoch > 0 {
		name = fmt.Sprint(epoch, "-", name)
	}
	return wholefile.Write(filepath.Join(folder, name), note, 0o644, os.Rename)
}

// CheckKept holds the log against this Guardian's newest checkpoint in a folder that
// [Keep] writes to. If records were lost it reports that, and returns [store.ErrStateLost].
//
// It checks no signature, because keys that were restored with the store would not know
// one that was added since. A forged checkpoint can halt Guardian, but allows nothing.
func CheckKept(ctx context.Context, s *store.Store, id keyring.Identity, folder string) error {
	files, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("checkpoint-dir cannot be read: %w", err)
	}
	keptName := regexp.MustCompile(`^(?:(\d+)-)?\d{12}-[0-9a-f]{16}\.checkpoint$`)
	for _, file := range slices.Backward(files) {
		name := keptName.FindStringSubmatch(file.Name())
		if name == nil {
			continue
		}
		note, err := os.ReadFile(filepath.Join(folder, file.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // it may have been shipped elsewhere just now
			return fmt.Errorf("cannot tell whether the store has lost records; make the file readable: %w", err)
		}
		var c epochCheckpoint
		c.epoch, _ = strconv.ParseInt(name[1], 10, 64) // 0 if the name has none
		c.Checkpoint, err = auditchain.ParseCheckpoint(note)
		if err == nil && c.Origin == id[0].GuardianID {
			return c.check(ctx, s, id)
		}
	}
	return nil
}
