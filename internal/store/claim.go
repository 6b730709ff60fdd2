package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/auditchain"
)

// A Claim is a named value that spans sessions, such as the approval of a skill.
// It is written in the transaction of the record that causes it.
type Claim struct {
	Kind  string
	Name  string
	Value []byte
}

// appendWith is [Store.Append] for a record with claims. It gets a transaction
// of its own, so that it can wait for their locks without holding up a batch.
func (s *Store) appendWith(ctx context.Context, r auditchain.Record, claims []Claim) error {
	// Rows are locked in one order, so that two such records cannot deadlock.
	claims = slices.SortedStableFunc(slices.Values(claims), func(a, b Claim) int { return strings.Compare(a.Kind+" "+a.Name, b.Kind+" "+b.Name) })
	tx, err := s.db.Begin(ctx)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	c := conn{s.db, tx}
	if inserted, err := s.db.Insert(ctx, tx, []auditchain.Record{r}); err != nil {
		return err
	} else if len(inserted) == 0 {
		return c.conflict(ctx, r, false)
	}
	for _, claim := range claims {
		err := c.exec(ctx, `INSERT INTO guardian.claims VALUES ($1, $2, $3) ON CONFLICT (kind, name) DO UPDATE SET value = excluded.value`,
			claim.Kind, claim.Name, claim.Value)
		if err != nil {
			return err
		}
	}
	return tx.Commit()
}

// Claims returns the values of those of the named claims that exist, by name.
func (c conn) Claims(ctx context.Context, kind string, names ...string) (map[string][]byte, error) {
	scan := func(rows *sql.Rows) (claim Claim, err error) {
		err = rows.Scan(&claim.Name, &claim.Value)
		return claim, err
	}
	values := map[string][]byte{}
	for chunk := range slices.Chunk(names, 256) {
		args, places := []any{kind}, make([]string, len(chunk))
		for i, name := range chunk {
			args, places[i] = append(args, name), fmt.Sprint("$", i+2)
		}
		for claim, err := range each(ctx, c, scan, `SELECT name, value FROM guardian.claims WHERE kind = $1 AND name IN (`+strings.Join(places, ",")+`)`, args...) {
			if err != nil {
				return nil, err
			}
			values[claim.Name] = claim.Value
		}
	}
	return values, nil
}
