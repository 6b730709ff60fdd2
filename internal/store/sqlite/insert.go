package sqlite

import (
	"context"
	"database/sql"
	"strconv"

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/pkg/auditchain"
)

// InsertIn adds a record in a transaction, and reports whether it met no conflict.
func (db *DB) InsertIn(ctx context.Context, tx *sql.Tx, r auditchain.Record, p *mark.Precondition) (bool, error) {
	if err := db.require(ctx, tx, p); err != nil {
		return false, err
	}
	inserted, err := insert(ctx, tx, []auditchain.Record{r})
	return inserted != nil, err
}

// Insert commits the records in one transaction.
func (db *DB) Insert(ctx context.Context, records []auditchain.Record, p *mark.Precondition) ([]string, error) {
	tx, err := db.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	if err := db.require(ctx, tx, p); err != nil {
		return nil, err
	}
	inserted, err := insert(ctx, tx, records)
	if err != nil {
		return nil, err
	}
	if err := tx.Commit(); err != nil {
		return nil, err
	}
	return inserted, db.Kept()
}

// require fails with [mark.ErrChanged] unless p is nil, or the store meets it.
func (db *DB) require(ctx context.Context, tx *sql.Tx, p *mark.Precondition) error {
	if p == nil {
		return nil
	}
	if p.Instance != db.instance() {
		return mark.ErrChanged
	}
	query := `
		SELECT NOT EXISTS (SELECT 1 FROM migrations WHERE version > ?)
		   AND NOT EXISTS (SELECT 1 FROM facts WHERE kind = 'reported_loss' AND name = ?)`
	args := []any{p.Schema, strconv.FormatInt(p.Epoch, 10)}
	for _, m := range p.Marks {
		query += ` AND EXISTS (SELECT 1 FROM records WHERE session_id = ? AND seq = ? AND hash = ?)`
		args = append(args, m.SessionID, m.Seq, m.Hash.Bytes())
	}
	var met bool
	if err := tx.QueryRowContext(ctx, query, args...).Scan(&met); err != nil || met {
		return err
	}
	return mark.ErrChanged
}

func insert(ctx context.Context, tx *sql.Tx, records []auditchain.Record) (inserted []string, err error) {
	statement, err := tx.PrepareContext(ctx, `
		INSERT INTO records (
			session_id, seq, recorded_at, request_id, nonce_digest, previous, chain_hash, hash,
			receipt, entry, change, payload, details, person
		)
		SELECT ?1, ?2, ?3, nullif(?4, ''), ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14
		WHERE ?2 = 1 OR ?6 = (SELECT hash FROM records WHERE session_id = ?1 AND seq = ?2 - 1)
		ON CONFLICT DO NOTHING`)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	for _, r := range records {
		result, err := statement.ExecContext(ctx,
			r.SessionID, r.Seq, r.Time.UTC().Format(TimeLayout), r.RequestID, r.NonceDigest.Bytes(), r.Previous.Bytes(),
			r.ChainHash.Bytes(), r.Hash.Bytes(), r.Receipt, r.Entry, r.Change, r.Payload, r.Details, r.User)
		if err != nil {
			return nil, err
		}
		if n, _ := result.RowsAffected(); n == 1 { // this driver never fails here
			inserted = append(inserted, r.SessionID)
		}
	}
	return inserted, nil
}
