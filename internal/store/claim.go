package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// A Claim is a named value that spans sessions, such as the approval of a skill.
// As a [Write] it replaces the value.
type Claim struct {
	Kind  string
	Name  string
	Value []byte
}

func (cl Claim) row() string { return "claim " + cl.Kind + " " + cl.Name }

func (cl Claim) apply(ctx context.Context, c conn) error {
	return c.exec(ctx, `INSERT INTO guardian.claims VALUES ($1, $2, $3) ON CONFLICT (kind, name) DO UPDATE SET value = excluded.value`, cl.Kind, cl.Name, cl.Value)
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
