package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/pkg/auditchain"
)

// The conflicts that keep a record out. After any other error, the record may
// or may not have been stored.
var (
	ErrReplay = errors.New("the session has already used this request id or nonce")
	ErrStale  = errors.New("the record does not follow the session's last one")
)

// Append commits r if it follows the last record of its session. When Append
// returns nil, r survives a crash. Concurrent appends share a commit, except
// those with writes, which may have to wait for one another.
func (s *Store) Append(ctx context.Context, r auditchain.Record, writes ...Write) error {
	if len(writes) > 0 {
		tx, err := s.Lock(ctx)
		if err != nil {
			return err
		}
		return tx.Append(ctx, r, writes...)
	}
	inserted, retried, err := s.insert(ctx, r)
	if err != nil || inserted {
		return s.noteFailure(err)
	}
	err = s.conflict(ctx, r, retried)
	if err == nil {
		s.Recovery.committed(&r, nil)
	}
	return err
}

// insert sends r to the batcher until that does not fail, which is safe because a record
// cannot go in twice. After a failover, one try can meet a connection that died in the
// pool, and the next a server that has not been checked yet.
func (s *Store) insert(ctx context.Context, r auditchain.Record) (inserted, retried bool, err error) {
	const tries = 3
	if err := s.Serving(ctx); err != nil {
		return false, false, err
	}
	for try := 1; ; try++ {
		inserted, err = s.batcher.insert(ctx, r)
		if err == nil || ctx.Err() != nil || try == tries {
			return inserted, try > 1, err
		}
		if errors.Is(err, mark.ErrChanged) {
			if err := s.Check(ctx); err != nil {
				return false, false, err
			}
		}
	}
}

// conflict says why r was kept out. If an earlier try may have stored it, then
// finding r itself is no conflict.
func (c conn) conflict(ctx context.Context, r auditchain.Record, retried bool) error {
	var stored, replay bool
	err := c.row(ctx, `
		SELECT EXISTS (SELECT 1 FROM guardian.records WHERE session_id = $1 AND seq = $2 AND hash = $3),
		       EXISTS (SELECT 1 FROM guardian.records WHERE session_id = $1 AND lower(request_id) = $4) OR
		       EXISTS (SELECT 1 FROM guardian.records WHERE session_id = $1 AND nonce_digest = $5)`,
		r.SessionID, r.Seq, r.Hash.Bytes(), strings.ToLower(r.RequestID), r.NonceDigest.Bytes()).
		Scan(&stored, &replay)
	switch {
	case err != nil:
		return fmt.Errorf("looking for the conflict: %w", err)
	case stored && retried:
		return nil
	case replay:
		return ErrReplay
	}
	return ErrStale
}

// Ready reports whether a record could be appended now. It takes the path of a
// real one, with a record that follows nothing and so is never stored.
//
// That cannot show a full disk. So once a record has failed, the store is ready
// only after it has taken more bytes than a usual record needs.
func (s *Store) Ready(ctx context.Context) error {
	_, _, err := s.insert(ctx, auditchain.Record{Seq: 2})
	if err != nil || !s.failed.Load() {
		return err
	}
	// They are random, so that they are neither compressed nor found to be there already.
	filler := make([]byte, 64<<10)
	rand.Read(filler)
	err = s.SaveSnapshot(ctx, auditchain.Head{Hash: auditchain.Sum(filler)}, filler) // of no session
	s.failed.Store(err != nil)
	return err
}

// noteFailure tells Ready that a record has failed, if err says so, and returns err.
func (s *Store) noteFailure(err error) error {
	if err != nil && !Halted(err) {
		s.failed.Store(true)
	}
	return err
}
