package evidence

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json"
	_ "modernc.org/sqlite" // the driver

	"github.com/guardian/guardian/pkg/auditchain"
)

// A spool holds what a check must look up, in a temporary SQLite database. That
// moves to a file as it grows, so a check's memory does not grow with the log.
type spool struct {
	db         *sql.DB
	tx         *sql.Tx // never committed
	statements map[string]*sql.Stmt
}

const spoolSchema = `
	PRAGMA cache_size = -65536;
	CREATE TABLE receipts (id INTEGER PRIMARY KEY, session TEXT, seq INTEGER, role INTEGER, request TEXT, receipt BLOB, UNIQUE (session, seq));
	CREATE INDEX requests ON receipts (request) WHERE request IS NOT NULL;
	CREATE TABLE keys (key BLOB, session TEXT, seq INTEGER, runs INTEGER, PRIMARY KEY (key, session, seq)) WITHOUT ROWID;
	CREATE TABLE parents (session TEXT PRIMARY KEY, parent TEXT) WITHOUT ROWID;
	CREATE TABLE marks (mark TEXT PRIMARY KEY) WITHOUT ROWID;`

func openSpool(ctx context.Context) (s *spool, err error) {
	s = &spool{statements: map[string]*sql.Stmt{}}
	// SQLite removes a database with no name itself, however the process ends.
	if s.db, err = sql.Open("sqlite", ""); err != nil {
		return nil, err
	}
	if s.tx, err = s.db.BeginTx(ctx, nil); err == nil {
		_, err = s.tx.ExecContext(ctx, spoolSchema)
	}
	if err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

func (s *spool) close() error {
	_ = s.tx.Rollback() // nothing in it is wanted any more
	return s.db.Close()
}

func (s *spool) prepare(ctx context.Context, query string) (statement *sql.Stmt, err error) {
	if statement = s.statements[query]; statement == nil {
		statement, err = s.tx.PrepareContext(ctx, query)
		s.statements[query] = statement
	}
	return statement, err
}

// insert adds a row, and reports whether it is new.
func (s *spool) insert(ctx context.Context, into string, args ...any) (bool, error) {
	statement, err := s.prepare(ctx, `INSERT OR IGNORE INTO `+into)
	if err != nil {
		return false, err
	}
	result, err := statement.ExecContext(ctx, args...)
	if err != nil {
		return false, fmt.Errorf("the check needs a temporary file; set TMPDIR to a folder with room: %w", err)
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// mark notes a name, and reports whether it had been noted before.
func (s *spool) mark(ctx context.Context, name string) (seen bool, err error) {
	isNew, err := s.insert(ctx, `marks VALUES (?)`, name)
	return !isNew, err
}

// text returns the one value that a query finds, or "".
func (s *spool) text(ctx context.Context, query string, args ...any) (text string, err error) {
	statement, err := s.prepare(ctx, `SELECT coalesce((`+query+`), '')`)
	if err == nil {
		err = statement.QueryRowContext(ctx, args...).Scan(&text)
	}
	return text, err
}

func (s *spool) marked(ctx context.Context, name string) (bool, error) {
	found, err := s.text(ctx, `SELECT mark FROM marks WHERE mark = ?`, name)
	return found != "", err
}

// each yields the receipts that a clause picks. An error is yielded last.
func (s *spool) each(ctx context.Context, clause string, args ...any) iter.Seq2[*auditchain.Receipt, error] {
	return func(yield func(*auditchain.Receipt, error) bool) {
		statement, err := s.prepare(ctx, `SELECT receipt FROM receipts `+clause)
		var rows *sql.Rows
		if err == nil {
			rows, err = statement.QueryContext(ctx, args...)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			var data []byte
			r := new(auditchain.Receipt)
			if err = rows.Scan(&data); err == nil {
				err = json.Unmarshal(data, r)
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(nil, err)
		}
	}
}

func (s *spool) all(ctx context.Context, clause string, args ...any) (all []*auditchain.Receipt, _ error) {
	for r, err := range s.each(ctx, clause, args...) {
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

func (s *spool) ByRequest(ctx context.Context, id string) ([]*auditchain.Receipt, error) {
	return s.all(ctx, `WHERE request = ? LIMIT ?`, id, MaxCandidates)
}

func (s *spool) ByKey(ctx context.Context, key auditchain.Hash, session string) ([]*auditchain.Receipt, error) {
	return s.all(ctx, `JOIN keys USING (session, seq) WHERE key = ? ORDER BY session = ? DESC, runs DESC, id LIMIT ?`, key.Bytes(), session, MaxCandidates)
}

func (s *spool) Parent(ctx context.Context, session string) (string, error) {
	return s.text(ctx, `SELECT parent FROM parents WHERE session = ?`, session)
}
