package audit

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn"
	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// This file holds what an operator does to the log from the command line.

// Prune erases the selected payloads, and returns how many it has erased. The record
// comes first, so that no erasure goes without one.
func Prune(ctx context.Context, s *store.Store, which store.Selection, progress func(int64)) (int64, error) {
	if now := time.Now(); which.Until.IsZero() || which.Until.After(now) {
		which.Until = now
	}
	reason := "erasing payloads stored before " + which.Until.UTC().Format(time.RFC3339Nano)
	act := authn.Act{Method: "audit/prune", Target: which.Session, Reason: reason}
	if err := authn.Record(ctx, s, act); err != nil {
		return 0, err
	}
	return s.Erase(ctx, which, progress)
}

// AcceptLoss records that the store is to be served although it has lost records. It
// returns the evidence of the loss, or "" if there is none. If keys holds Guardian's own,
// the checkpoints in folder count as evidence too.
func AcceptLoss(ctx context.Context, s *store.Store, keys keyring.Dir, folder, reason string) (string, error) {
	own, err := keys.Identity()
	if err == nil {
		// The folder of another store's keys says nothing of this one.
		err = Bind(ctx, s, own)
	}
	if err == nil {
		err = CheckKept(ctx, s, own, folder)
	}
	if err != nil && !errors.Is(err, keyring.ErrNoIdentity) && !store.Halted(err) {
		return "", err
	}
	acceptance, err := s.Recovery.Unaccepted(ctx)
	if acceptance == nil {
		return "", err
	}
	reason = strings.TrimSpace("The loss of records was accepted: " + acceptance.Evidence + ". " + reason)
	act := authn.Act{Method: "store/accept-loss", Reason: reason}
	return acceptance.Evidence, authn.Record(ctx, s, act, acceptance)
}

// SealWith is [Seal] with the signing keys of a data folder.
func SealWith(ctx context.Context, s *store.Store, keys keyring.Dir) error {
	own, err := keys.Identity()
	if err == nil {
		_, err = Seal(ctx, s, own)
	}
	return err
}

// LastingCheckpoint seals the log and returns its checkpoint, signed with SLH-DSA too. That
// is too slow for every seal, but rests only on a hash, as suits what is kept for decades.
func LastingCheckpoint(
	ctx context.Context, s *store.Store, own keyring.Identity,
) (c auditchain.Checkpoint, signed []byte, err error) {
	signing, err := own.Current(time.Now())
	if err == nil {
		signed, err = Seal(ctx, s, own)
	}
	if err == nil {
		c, err = auditchain.ParseCheckpoint(signed)
	}
	if err == nil {
		signed, err = signing.SignCheckpoint(c, acs.SLHDSA128s)
	}
	return c, signed, err
}

// ReadCheckpoint returns the signed checkpoint in a file, or nil if the path is empty.
func ReadCheckpoint(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	note, err := input.ReadText(path, 16<<20)
	if err != nil {
		return nil, err
	}
	// Mail, editors and shells change line ends, and a note can hold only one kind.
	note = append(bytes.TrimSpace(bytes.ReplaceAll(note, []byte("\r\n"), []byte("\n"))), '\n')
	if _, err := auditchain.ParseCheckpoint(note); err != nil {
		return nil, input.Errorf("%s: %w", path, err)
	}
	return note, nil
}

// NewVerifier returns a Verifier with the checkpoint and the public keys in two files.
// Either path may be empty. The keys then come from dir, if it has any.
func NewVerifier(dir keyring.Dir, checkpointFile, keysFile string) (v Verifier, err error) {
	v.Checkpoint, err = ReadCheckpoint(checkpointFile)
	if err != nil {
		return v, err
	}
	v.Keys, err = dir.PublicKeys(keysFile)
	if !errors.Is(err, keyring.ErrNoIdentity) {
		return v, err
	}
	if v.Checkpoint != nil {
		return v, input.Errorf("there are no public keys to check the checkpoint with; " +
			"give --keys, with a file from GET /keys or `guardian keys public`")
	}
	return v, nil
}
