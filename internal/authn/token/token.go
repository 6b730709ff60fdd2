// Package token issues and checks the credentials of the admin listener.
package token

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/guardian/guardian/internal/store"
)

// A Role is what a token may do.
type Role string

// The roles.
const (
	Auditor  Role = "auditor"  // reads
	Approver Role = "approver" // reads, answers asks and reconciles calls
	Sink     Role = "sink"     // reports what a target system saw, and reads nothing
)

// Roles lists them all.
var Roles = []Role{Auditor, Approver, Sink}

// Includes reports whether r may do what other may.
func (r Role) Includes(other Role) bool { return r == other || r == Approver && other == Auditor }

// A Holder is whoever presented a valid token.
type Holder struct {
	Name string
	Role Role
}

// ErrInvalid is a token that is unknown, expired or revoked. It does not say which.
var ErrInvalid = errors.New("the token is unknown, expired or revoked; make one with `guardian tokens add NAME --role approver`")

// prefix lets scanners, ours among them, recognise a token that has leaked.
const prefix = "gdn_"

// Issue stores a new token and returns it. It cannot be had again.
func Issue(ctx context.Context, s *store.Store, name string, role Role, life time.Duration) (string, error) {
	isName := regexp.MustCompile(`^[\pL\pN]( ?[\pL\pN_.@+-])*$`).MatchString // too slow for the start of every hook
	switch {
	case !isName(name) || utf8.RuneCountInString(name) > 128:
		return "", errors.New("a token's name must be at most 128 letters, digits and the marks _ . @ + -, with single spaces between words")
	case !slices.Contains(Roles, role):
		return "", fmt.Errorf("there is no role %q", role)
	case life <= 0:
		return "", errors.New("a token must expire in the future")
	}
	// Records name an approver by the token's name, so it stays one person's.
	if taken, err := find(ctx, s, name); err != nil {
		return "", err
	} else if taken != nil {
		return "", fmt.Errorf("there is a token named %q already, and names are never reused; choose another", taken.Name)
	}
	text, now := prefix+rand.Text()+rand.Text(), time.Now()
	return text, s.SaveToken(ctx, store.Token{Name: name, Role: string(role), Hash: hash(text), CreatedAt: now, ExpiresAt: now.Add(life)})
}

// Revoke ends a token at once, on every replica.
func Revoke(ctx context.Context, s *store.Store, name string) error {
	t, err := find(ctx, s, name)
	if err != nil {
		return err
	} else if t == nil {
		return fmt.Errorf("there is no token named %q; see `guardian tokens list`", name)
	}
	t.RevokedAt = time.Now()
	return s.SaveToken(ctx, *t)
}

func find(ctx context.Context, s *store.Store, name string) (*store.Token, error) {
	tokens, err := s.Tokens(ctx)
	if i := slices.IndexFunc(tokens, func(t store.Token) bool { return strings.EqualFold(t.Name, name) }); i >= 0 {
		return &tokens[i], nil
	}
	return nil, err
}

// Check returns the holder of a token. The error is [ErrInvalid] or the store's.
//
// Only hashes are looked up and compared, so timing reveals nothing of a token.
func Check(ctx context.Context, s *store.Store, text string) (Holder, error) {
	sum := hash(text)
	t, err := s.Token(ctx, sum)
	// A store that has gone backwards may have forgotten that the token was revoked.
	if err = cmp.Or(s.Check(ctx), err); err != nil {
		return Holder{}, err
	}
	if t == nil || subtle.ConstantTimeCompare(t.Hash, sum) != 1 || Status(*t) != "active" {
		return Holder{}, ErrInvalid
	}
	return Holder{t.Name, Role(t.Role)}, nil
}

// Status says in a word whether t can be used.
func Status(t store.Token) string {
	switch {
	case !t.RevokedAt.IsZero():
		return "revoked"
	case !time.Now().Before(t.ExpiresAt):
		return "expired"
	}
	return "active"
}

func hash(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}
