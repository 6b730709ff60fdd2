package store

import (
	"context"
	"database/sql"
	"time"
)

// A Token is a credential for the admin listener. Only its hash is stored. As a
// [Write] it is added, or if RevokedAt is set, revoked.
type Token struct {
	Name      string    `json:"name"`
	Role      string    `json:"role"`
	Hash      []byte    `json:"-"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
	RevokedAt time.Time `json:"revoked_at,omitzero"`
}

func (t Token) row() string { return "token " + t.Name }

func (t Token) apply(ctx context.Context, c conn) error {
	if !t.RevokedAt.IsZero() {
		const revoke = `UPDATE guardian.tokens SET revoked_at = $2 WHERE name = $1 AND revoked_at IS NULL`
		return c.exec(ctx, revoke, t.Name, timeArg(t.RevokedAt))
	}
	const add = `INSERT INTO guardian.tokens (name, role, hash, created_at, expires_at) VALUES ($1, $2, $3, $4, $5)`
	return c.exec(ctx, add, t.Name, t.Role, t.Hash, timeArg(t.CreatedAt), timeArg(t.ExpiresAt))
}

const selectTokens = `SELECT name, role, hash, created_at, expires_at, revoked_at FROM guardian.tokens `

func scanToken(rows *sql.Rows) (t Token, err error) {
	err = rows.Scan(&t.Name, &t.Role, &t.Hash,
		(*timeColumn)(&t.CreatedAt), (*timeColumn)(&t.ExpiresAt), (*timeColumn)(&t.RevokedAt))
	return t, err
}

// Token returns the token with this hash, or nil.
func (s *Store) Token(ctx context.Context, hash []byte) (*Token, error) {
	return first(ctx, s.conn, scanToken, selectTokens+`WHERE hash = $1`, hash)
}

// Tokens lists all tokens by name.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return collect(ctx, s.conn, scanToken, selectTokens+`ORDER BY name`)
}
