package store

import (
	"context"
	"database/sql"
	"errors"
)

// A FactKind is a family of named values that are written once and never change.
type FactKind string

// The kinds of fact.
const (
	Fingerprint   FactKind = "fingerprint" // of a key that all replicas must share
	Revocation    FactKind = "revocation"  // by key id: when it was revoked
	PolicyVersion FactKind = "policy"      // by digest: the text

	reportedLoss FactKind = "reported_loss" // by the epoch that it was found in: the evidence
	acceptedLoss FactKind = "accepted_loss" // by the epoch that its acceptance began: the evidence
)

// Establish stores a fact unless its name is taken, and returns the value that
// the name then has.
func (s *Store) Establish(ctx context.Context, kind FactKind, name string, value []byte) (stored []byte, err error) {
	if stored, err = s.Fact(ctx, kind, name); stored != nil || err != nil {
		return stored, err
	}
	err = s.write(ctx, func(tx conn) error {
		if err := tx.exec(ctx, `INSERT INTO guardian.facts VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, kind, name, value); err != nil {
			return err
		}
		stored, err = tx.Fact(ctx, kind, name)
		return err
	})
	return stored, err
}

// Fact returns the value of a fact, or nil.
func (c conn) Fact(ctx context.Context, kind FactKind, name string) (value []byte, err error) {
	err = c.row(ctx, `SELECT value FROM guardian.facts WHERE kind = $1 AND name = $2`, kind, name).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return value, err
}

// Facts returns every fact of a kind, by name.
func (c conn) Facts(ctx context.Context, kind FactKind) (map[string]string, error) {
	scan := func(rows *sql.Rows) (pair [2]string, err error) {
		err = rows.Scan(&pair[0], &pair[1])
		return pair, err
	}
	facts := map[string]string{}
	for pair, err := range each(ctx, c, scan, `SELECT name, value FROM guardian.facts WHERE kind = $1`, kind) {
		if err != nil {
			return nil, err
		}
		facts[pair[0]] = pair[1]
	}
	return facts, nil
}
