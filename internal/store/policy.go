package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
)

// policyHistory holds one fact for each change of policy, named by its number.
const policyHistory FactKind = "policy_history"

// PolicyHistory returns what the last change of policy stored, and that change's
// number. It is 0 if there has been none.
func (c conn) PolicyHistory(ctx context.Context) (n int64, history []byte, err error) {
	var name string
	const query = `SELECT name, value FROM guardian.facts WHERE kind = $1 ORDER BY name DESC LIMIT 1`
	err = c.row(ctx, query, policyHistory).Scan(&name, &history)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil, nil
	} else if err != nil {
		return 0, nil, err
	}
	n, err = strconv.ParseInt(name, 10, 64)
	return n, history, err
}

// AddPolicyHistory stores the history as of change n. It returns [ErrStale] if
// another replica has stored a different one under that number.
func (s *Store) AddPolicyHistory(ctx context.Context, n int64, history []byte) error {
	stored, err := s.Establish(ctx, policyHistory, fmt.Sprintf("%012d", n), history)
	if err == nil && string(stored) != string(history) {
		return ErrStale
	}
	return err
}
