package sqlite

import (
	"context"
	"database/sql"
	"strconv"
	"sync/atomic"

	"github.com/guardian/guardian/internal/store/mark"
	"github.com/guardian/guardian/pkg/auditchain"
)

const insertRecord = `
	INSERT INTO records (
		session_id, seq, recorded_at, request_id, nonce_digest, previous, chain_hash, hash,
		receipt, entry, change, payload, details, person, format
	)
	SELECT ?1, ?2, ?3, nullif(?4, ''), ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, 2
	WHERE ?2 = 1 OR ?6 = (SELECT hash FROM records WHERE session_id = ?1 AND seq = ?2 - 1)
	ON CONFLICT DO NOTHING`

const checkMark = `
	SELECT NOT EXISTS (SELECT 1 FROM migrations WHERE version > ?1)
	   AND NOT EXISTS (SELECT 1 FROM facts WHERE kind = 'reported_loss' AND name = ?2)
	   AND (?4 = 0 OR EXISTS (SELECT 1 FROM records WHERE session_id = ?3 AND seq = ?4 AND hash = ?5))`

// InsertIn adds a record in a transaction, and reports whether it met no conflict.
func (db *DB) InsertIn(ctx context.Context, tx *sql.Tx, r auditchain.Record, p *mark.Precondition) (bool, error) {
	inserted, err := db.insert(ctx, tx, []auditchain.Record{r}, p)
	return inserted != nil, err
}

// Insert commits the records in one transaction.
func (db *DB) Insert(ctx context.Context, records []auditchain.Record, p *mark.Precondition) ([]string, error) {
	db.insertRecord.prepare(ctx, db.write)
	db.checkMark.prepare(ctx, db.write)
	tx, err := db.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()
	inserted, err := db.insert(ctx, tx, records, p)
	if err != nil {
		return nil, err
	}
	if err := tx.Commit(); err != nil {
		return nil, err
	}
	return inserted, db.CheckFiles()
}

// require fails with [mark.ErrChanged] unless p is nil, or the store meets it.
func (db *DB) require(ctx context.Context, tx *sql.Tx, p *mark.Precondition) error {
	if p == nil {
		return nil
	}
	if p.Instance != db.instance() {
		return mark.ErrChanged
	}
	statement, err := db.checkMark.in(ctx, tx)
	if err != nil {
		return err
	}
	defer statement.Close()
	marks := p.Marks
	if len(marks) == 0 {
		marks = []mark.Mark{{}} // the rest must be checked all the same
	}
	for _, m := range marks {
		var met bool
		// This cannot wait, and a context that can end would cost it a goroutine.
		row := statement.QueryRowContext(context.WithoutCancel(ctx),
			p.Schema, strconv.FormatInt(p.Epoch, 10), m.SessionID, m.Seq, m.Hash.Bytes())
		if err := row.Scan(&met); err != nil {
			return err
		}
		if !met {
			return mark.ErrChanged
		}
	}
	return nil
}

// A statement is a query that may have been compiled already.
type statement struct {
	query    string
	compiled atomic.Pointer[sql.Stmt]
}

// prepare needs the writer's connection, so the caller must not be in a transaction.
func (s *statement) prepare(ctx context.Context, writer *sql.DB) {
	if s.compiled.Load() == nil {
		compiled, _ := writer.PrepareContext(ctx, s.query) // a failure comes again, and is reported, in use
		s.compiled.Store(compiled)
	}
}

// in returns the statement for use in tx.
func (s *statement) in(ctx context.Context, tx *sql.Tx) (*sql.Stmt, error) {
	if compiled := s.compiled.Load(); compiled != nil {
		return tx.StmtContext(ctx, compiled), nil
	}
	return tx.PrepareContext(ctx, s.query)
}

func (db *DB) insert(
	ctx context.Context, tx *sql.Tx, records []auditchain.Record, p *mark.Precondition,
) (inserted []string, err error) {
	if err := db.require(ctx, tx, p); err != nil {
		return nil, err
	}
	statement, err := db.insertRecord.in(ctx, tx)
	if err != nil {
		return nil, err
	}
	defer statement.Close()
	for _, r := range records {
		result, err := statement.ExecContext(ctx,
			r.SessionID, r.Seq, r.Time.UTC().Format(TimeLayout), r.RequestID, r.NonceDigest.Bytes(),
			r.Previous.Bytes(), r.ChainHash.Bytes(), r.Hash.Bytes(),
			r.Receipt, r.Entry, r.Change, r.Payload, r.Details, r.User)
		if err != nil {
			return nil, err
		}
		if n, _ := result.RowsAffected(); n == 1 { // this driver never fails here
			inserted = append(inserted, r.SessionID)
		}
	}
	return inserted, nil
}
