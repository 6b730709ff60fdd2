package step

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/store"
)

// Claims is a family of stored values of type T that span sessions, such as the
// registrations of skills. Name each with [digest.Key.Name], since its parts may be content.
type Claims[T any] struct {
	Kind      string
	Encrypted bool // Set Encrypted if a value may name a person or a target.
}

// Read returns those of the named claims that exist.
func (c Claims[T]) Read(ctx context.Context, s *Step, names ...string) (map[string]T, error) {
	stored, err := s.Store.Claims(ctx, c.Kind, names...)
	values := make(map[string]T, len(stored))
	for name, data := range stored {
		// Version 1 of the store encrypted none.
		if text, err := s.Digest.Decrypt(data); err == nil {
			data = text
		}
		var value T
		if err := json.Unmarshal(data, &value); err != nil {
			return nil, fmt.Errorf("a stored %s cannot be read: %w", c.Kind, err)
		}
		values[name] = value
	}
	return values, err
}

// Write has a claim written with the step's record.
func (c Claims[T]) Write(s *Step, name string, value T) {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // Its text came from valid JSON.
	}
	if c.Encrypted {
		data = s.Digest.Encrypt(data)
	}
	s.Write(store.Claim{Kind: c.Kind, Name: name, Value: data})
}
