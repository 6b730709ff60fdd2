package store

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// A KeyRevocation is the [Write] that has every replica refuse a key. A key that is
// revoked already keeps its first time.
type KeyRevocation struct {
	KeyID string
	At    time.Time
}

func (r KeyRevocation) row() string { return "revocation " + r.KeyID }

func (r KeyRevocation) apply(ctx context.Context, c conn) error {
	at := []byte(r.At.Format(time.RFC3339))
	return c.exec(ctx, insertFact+` ON CONFLICT DO NOTHING`, Revocation, r.KeyID, at)
}

// LacksURL reports whether at names SQLite in a folder that has only served Postgres.
// What a command wrote there, no server would read.
func (at Location) LacksURL() bool {
	_, postgresErr := os.Stat(filepath.Join(at.Dir, "postgres.mark"))
	_, sqliteErr := os.Stat(filepath.Join(at.Dir, "sqlite.mark"))
	return at.URL == "" && postgresErr == nil && sqliteErr != nil
}

// reportedThrough, followed by a stream's id, is the kind of fact that says how far
// [Store.ClaimUnreported] has come. Its name and value are the number of a record.
const reportedThrough FactKind = "reported_through "

// ClaimUnreported returns the next records of a stream that no replica has claimed, at
// most limit of them. No other call gets the same ones, on any replica.
func (s *Store) ClaimUnreported(ctx context.Context, stream string, limit int64) ([]Row, error) {
	if err := s.Serving(ctx); err != nil {
		return nil, err
	}
	// There are seldom any, and it takes no lock to find that out.
	rows, err := s.unreported(ctx, stream, 1)
	if len(rows) == 0 {
		return nil, err
	}
	err = s.write(ctx, func(tx conn) error {
		rows, err = tx.unreported(ctx, stream, limit)
		if len(rows) == 0 {
			return err
		}
		last := fmt.Sprintf("%012d", rows[len(rows)-1].Seq)
		return tx.exec(ctx, insertFact, reportedThrough+FactKind(stream), last, []byte(last))
	}, string(reportedThrough))
	if err != nil {
		return nil, err
	}
	return rows, nil
}

func (c conn) unreported(ctx context.Context, stream string, limit int64) ([]Row, error) {
	const newest = `SELECT CAST(name AS bigint) FROM guardian.facts WHERE kind = $1 ORDER BY name DESC LIMIT 1`
	after, err := value[int64](ctx, c, newest, reportedThrough+FactKind(stream))
	if err != nil {
		return nil, err
	}
	const next = withoutPayloads + `WHERE session_id = $1 AND seq > $2 ORDER BY seq LIMIT $3`
	return collect(ctx, c, scanRow, next, stream, after, limit)
}
