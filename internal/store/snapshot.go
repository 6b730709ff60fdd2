package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/guardian/guardian/pkg/auditchain"
)

// SaveSnapshot keeps the state of a session as it was at head.
func (s *Store) SaveSnapshot(ctx context.Context, head auditchain.Head, state []byte) error {
	return s.write(ctx, func(tx conn) error {
		return tx.exec(ctx, `
			INSERT INTO guardian.snapshots VALUES ($1, $2, $3, $4)
			ON CONFLICT (session_id) DO UPDATE SET seq = excluded.seq, hash = excluded.hash, state = excluded.state`,
			head.SessionID, head.Seq, head.Hash.Bytes(), state)
	})
}

// Snapshot returns the state that was last saved for a session, or nil. One
// whose record is gone, as after a restore, does not count.
func (s *Store) Snapshot(ctx context.Context, session string) (state []byte, err error) {
	err = s.row(ctx, `
		SELECT state FROM guardian.snapshots JOIN guardian.records USING (session_id, seq, hash)
		WHERE session_id = $1`, session).Scan(&state)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return state, err
}
