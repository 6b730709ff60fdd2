package store

import "context"

// A Claim is a named value that spans sessions, such as the approval of a skill.
// As a [Write] it replaces the value.
type Claim struct {
	Kind  string
	Name  string
	Value []byte
}

func (cl Claim) row() string { return "claim " + cl.Kind + " " + cl.Name }

func (cl Claim) apply(ctx context.Context, c conn) error {
	return c.exec(ctx, `
		INSERT INTO guardian.claims (kind, name, value) VALUES ($1, $2, $3)
		ON CONFLICT (kind, name) DO UPDATE SET value = excluded.value`, cl.Kind, cl.Name, cl.Value)
}

// Claims returns the values of those of the named claims that exist, by name.
func (c conn) Claims(ctx context.Context, kind string, names ...string) (map[string][]byte, error) {
	const query = `SELECT name, value FROM guardian.claims WHERE kind = $1 AND name IN`
	claims, err := collectIn(ctx, c, scanNamed, query, names, kind)
	values := map[string][]byte{}
	for _, claim := range claims {
		values[claim.name] = claim.value
	}
	return values, err
}
