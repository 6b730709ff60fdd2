package store

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
)

// A FactKind is a family of named values that are written once and never change.
type FactKind string

// The kinds of fact, each with what names it and what its value is.
const (
	Fingerprint   FactKind = "fingerprint" // of a key that all replicas must share
	Revocation    FactKind = "revocation"  // by key id: when it was revoked
	PolicyVersion FactKind = "policy"      // by digest: the text
	SignOut       FactKind = "sign-out"    // by the id of a sign-in to the console, which it ends

	policyHistory FactKind = "policy_history" // by the number of a change of policy: the history
	reportedLoss  FactKind = "reported_loss"  // by the epoch that it was found in: the evidence
	acceptedLoss  FactKind = "accepted_loss"  // by the epoch that its acceptance began: the evidence
)

const insertFact = `INSERT INTO guardian.facts (kind, name, value) VALUES ($1, $2, $3)`

// Establish stores a fact unless its name is taken, and returns the value that
// the name then has.
func (s *Store) Establish(ctx context.Context, kind FactKind, name string, value []byte) ([]byte, error) {
	stored, err := s.Fact(ctx, kind, name)
	if stored != nil || err != nil {
		return stored, err
	}
	err = s.write(ctx, func(tx conn) error {
		if err := tx.exec(ctx, insertFact+` ON CONFLICT DO NOTHING`, kind, name, value); err != nil {
			return err
		}
		stored, err = tx.Fact(ctx, kind, name)
		return err
	})
	return stored, err
}

// Fact returns the value of a fact, or nil.
func (c conn) Fact(ctx context.Context, kind FactKind, name string) ([]byte, error) {
	return value[[]byte](ctx, c, `SELECT value FROM guardian.facts WHERE kind = $1 AND name = $2`, kind, name)
}

// Facts returns every fact of a kind, by name.
func (s *Store) Facts(ctx context.Context, kind FactKind) (map[string]string, error) {
	found, err := collect(ctx, s.conn, scanNamed, `SELECT name, value FROM guardian.facts WHERE kind = $1`, kind)
	facts := map[string]string{}
	for _, fact := range found {
		facts[fact.name] = string(fact.value)
	}
	return facts, err
}

// A namedValue is a row of the facts or of the claims.
type namedValue struct {
	name  string
	value []byte
}

func scanNamed(rows *sql.Rows) (v namedValue, err error) {
	err = rows.Scan(&v.name, &v.value)
	return v, err
}

// PolicyHistory returns what the last change of policy stored, and that change's
// number. It is 0 if there has been none.
func (s *Store) PolicyHistory(ctx context.Context) (n int64, history []byte, err error) {
	const query = `SELECT CAST(name AS bigint), value FROM guardian.facts WHERE kind = $1 ORDER BY name DESC LIMIT 1`
	err = s.row(ctx, query, policyHistory).Scan(&n, &history)
	return n, history, ignoreNoRows(err)
}

// AddPolicyHistory stores the history as of change n. It returns [ErrStale] if
// another replica has stored a different one under that number.
func (s *Store) AddPolicyHistory(ctx context.Context, n int64, history []byte) error {
	stored, err := s.Establish(ctx, policyHistory, fmt.Sprintf("%012d", n), history)
	if err == nil && !bytes.Equal(stored, history) {
		return ErrStale
	}
	return err
}
