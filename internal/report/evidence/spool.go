package evidence

import (
	"context"
	"iter"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/store/tempdb"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A spool holds what a check must look up. It is the check's [Index].
type spool struct{ *tempdb.DB }

const spoolSchema = `
	CREATE TABLE receipts (
		id INTEGER PRIMARY KEY, session TEXT, seq INTEGER, role INTEGER, request TEXT, receipt BLOB,
		UNIQUE (session, seq));
	CREATE INDEX requests ON receipts (request) WHERE request IS NOT NULL;
	CREATE TABLE keys (
		key BLOB, session TEXT, seq INTEGER, runs INTEGER, PRIMARY KEY (key, session, seq)) WITHOUT ROWID;
	CREATE TABLE parents (session TEXT PRIMARY KEY, parent TEXT) WITHOUT ROWID;
	CREATE TABLE marks (mark TEXT PRIMARY KEY) WITHOUT ROWID;`

const (
	insertReceipt = `INSERT OR IGNORE INTO receipts (session, seq, role, request, receipt) VALUES (?, ?, ?, ?, ?)`
	insertKey     = `INSERT OR IGNORE INTO keys (key, session, seq, runs) VALUES (?, ?, ?, ?)`
	insertParent  = `INSERT OR IGNORE INTO parents (session, parent) VALUES (?, ?)`
	insertMark    = `INSERT OR IGNORE INTO marks (mark) VALUES (?)`
)

// mark notes a name, and reports whether it had been noted before.
func (s spool) mark(name string) (seen bool, err error) {
	isNew, err := s.Exec(insertMark, name)
	return !isNew, err
}

func (s spool) marked(name string) (bool, error) {
	found, err := s.Value(`SELECT mark FROM marks WHERE mark = ?`, name)
	return found != nil, err
}

// each yields the receipts that a clause picks. An error is yielded last.
func (s spool) each(clause string, args ...any) iter.Seq2[*auditchain.Receipt, error] {
	return func(yield func(*auditchain.Receipt, error) bool) {
		for data, err := range s.Values(`SELECT receipt FROM receipts `+clause, args...) {
			r := new(auditchain.Receipt)
			if err == nil {
				err = json.Unmarshal(data, r)
			}
			if !yield(r, err) || err != nil {
				return
			}
		}
	}
}

func (s spool) all(clause string, args ...any) (all []*auditchain.Receipt, _ error) {
	for r, err := range s.each(clause, args...) {
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

func (s spool) ByRequest(_ context.Context, id string) ([]*auditchain.Receipt, error) {
	return s.all(`WHERE request = ? LIMIT ?`, id, MaxCandidates)
}

func (s spool) ByKey(_ context.Context, key auditchain.Hash, session string) ([]*auditchain.Receipt, error) {
	const clause = `JOIN keys USING (session, seq) WHERE key = ? ORDER BY session = ? DESC, runs DESC, id LIMIT ?`
	return s.all(clause, key.Bytes(), session, MaxCandidates)
}

func (s spool) Parent(_ context.Context, session string) (string, error) {
	parent, err := s.Value(`SELECT parent FROM parents WHERE session = ?`, session)
	return string(parent), err
}
