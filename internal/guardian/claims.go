package guardian

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/store"
)

// A claimKind is a family of claims whose values are of type T.
type claimKind[T any] string

// claimName names a claim by some parts. It is keyed, since a part may be content.
// Like all that is stored, it is spelt in ASCII: %q follows Go's version of Unicode.
func (j *judgement) claimName(parts ...string) string {
	return j.g.keyed(fmt.Appendf(nil, "claim %+q", parts)).String()
}

// principal names the holder of the session's key, and stays the same when the
// key is rotated. What one principal claims is not another's to use.
func (j *judgement) principal() string {
	if n := len(j.key.Succeeds); n > 0 {
		return j.key.Succeeds[n-1]
	}
	return j.key.ID
}

// read returns those of the named claims that exist.
func (kind claimKind[T]) read(ctx context.Context, j *judgement, names ...string) (map[string]T, error) {
	stored, err := j.g.config.Store.Claims(ctx, string(kind), names...)
	values := make(map[string]T, len(stored))
	for name, data := range stored {
		var value T
		if text, err := j.g.vault.decrypt(data); err == nil {
			data = text // most claims are not encrypted
		}
		if err := json.Unmarshal(data, &value); err != nil {
			return nil, fmt.Errorf("a stored %s cannot be read: %w", kind, err)
		}
		values[name] = value
	}
	return values, err
}

// write has a claim written with the step's record.
func (kind claimKind[T]) write(j *judgement, name string, value T) {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // its text came from valid JSON
	}
	if kind == claimKind[T](spawns) {
		data = j.g.vault.encrypt(data) // it holds an Intent and a user
	}
	j.outcome.writes = append(j.outcome.writes, store.Claim{Kind: string(kind), Name: name, Value: data})
}
