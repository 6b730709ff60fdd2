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

	"github.com/guardian/guardian/internal/authn"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
)

// A Role is what a token may do.
type Role string

// The roles.
const (
	Auditor  Role = "auditor"  // reads
	Approver Role = "approver" // reads, answers asks and reconciles calls
	Sink     Role = "sink"     // reports what a target system saw, and reads nothing
)

// Roles lists every role.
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

// Issue stores a new token together with its record in the log, and returns it.
// It cannot be had again.
func Issue(ctx context.Context, s *store.Store, name string, role Role, life time.Duration) (string, error) {
	// As a package variable, this would slow the start of every hook.
	isName := regexp.MustCompile(`^[\pL\pN]( ?[\pL\pN_.@+-])*$`).MatchString
	switch {
	case !isName(name) || utf8.RuneCountInString(name) > 128:
		return "", input.Errorf("a token's name must be at most 128 letters, digits " +
			"and the marks _ . @ + -, with single spaces between words")
	case !slices.Contains(Roles, role):
		return "", input.Errorf("there is no role %q", role)
	case life <= 0:
		return "", input.Errorf("a token must expire in the future")
	}
	act := authn.Act{Method: "tokens/add", Target: name, Reason: "a token with the role " + string(role)}
	// Records name an approver by the token's name, so it stays one person's.
	act.Check = func() error {
		taken, err := find(ctx, s, name)
		if taken != nil {
			return input.Errorf("there is a token named %q already, and names are never reused; choose another",
				taken.Name)
		}
		return err
	}
	text, now := prefix+rand.Text()+rand.Text(), time.Now()
	t := store.Token{Name: name, Role: string(role), Hash: hash(text), CreatedAt: now, ExpiresAt: now.Add(life)}
	if err := authn.Record(ctx, s, act, t); err != nil {
		return "", err
	}
	return text, nil
}

// Revoke ends a token at once on every replica, and records that in the same transaction.
func Revoke(ctx context.Context, s *store.Store, name string) error {
	t, err := find(ctx, s, name)
	if err != nil {
		return err
	}
	if t == nil {
		return fmt.Errorf("there is no token named %q; see `guardian tokens list`", name)
	}
	t.RevokedAt = time.Now()
	return authn.Record(ctx, s, authn.Act{Method: "tokens/revoke", Target: name}, *t)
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
