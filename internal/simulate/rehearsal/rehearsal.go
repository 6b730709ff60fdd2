// Package rehearsal runs the real pipeline on a throwaway store, with a clock
// that the caller sets. It is how policies are tested, explained and replayed.
package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide/handshake"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// A Stage is a private Guardian. It is not safe for concurrent use.
type Stage struct {
	Now time.Time
	// Keys are the real keys. A step is signed by a throwaway key with the same id and settings.
	Keys []*keyring.Key

	guardian *guardian.Guardian
	store    *store.Store
	ring     *keyring.Ring
	dir      string
	input    *policy.Input // input is that of the last step, if it reached the policy.
}

// Open sets up a stage for a policy. The caller closes it.
func Open(ctx context.Context, set *policy.Set, self policy.Guardian) (_ *Stage, err error) {
	dir, err := os.MkdirTemp("", "guardian-rehearsal-")
	if err != nil {
		return nil, err
	}
	s := &Stage{Now: time.Now(), dir: dir}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	s.store, err = store.Create(ctx, store.Location{Dir: dir, Scratch: true})
	if err != nil {
		return nil, err
	}
	s.ring, err = keyring.NewRing(ctx, keyring.Dir(dir), nil, s.store)
	if err != nil {
		return nil, err
	}
	s.guardian, err = guardian.New(ctx, guardian.Config{
		Store: s.store, Keys: s.ring, DigestKey: keyring.NewSecret(), Policy: set, Log: slog.New(slog.DiscardHandler),
		Retain: redact.RetainReceipts, Self: self, MaxBytes: 128 << 20,
		Now:     func() time.Time { return s.Now },
		Inspect: func(in *policy.Input) { s.input = in },
	})
	return s, err
}

// Close removes the stage.
func (s *Stage) Close() (err error) {
	if s.store != nil {
		err = s.store.Close()
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

// Use has the next steps decided by a policy, which is only observed if observe is set.
func (s *Stage) Use(set *policy.Set, observe bool) { s.guardian.Rehearse(set, observe) }

// A Step is a message of a session.
type Step struct {
	acs.Message
	SessionID string
	KeyID     string // "" for "rehearsal"
}

// An Outcome is the answer to a step, with its receipt.
type Outcome struct {
	Result  acs.Result
	Receipt *auditchain.Receipt
}

// Hello opens a session for the agent of step, offering everything.
func (s *Stage) Hello(ctx context.Context, step Step, producer string) error {
	offer := acs.ClientHello{Versions: []string{acs.Version}, Transports: []string{"http"}}
	offer.ProvenanceProducer, offer.Profiles = producer, handshake.Profiles
	for _, hook := range acs.Hooks() {
		offer.Methods = append(offer.Methods, hook.Method())
	}
	step.Message = acs.Message{Method: acs.MethodHello, Payload: offer, Metadata: step.Metadata}
	_, err := s.Send(ctx, step)
	return err
}

// Send signs a step and has it decided. A refusal is an *acs.Error.
func (s *Stage) Send(ctx context.Context, step Step) (*Outcome, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	key, err := s.throwawayKey(cmp.Or(step.KeyID, "rehearsal"))
	if err != nil {
		return nil, err
	}
	client := acs.Client{Key: key.Wire(), AgentID: "agent", Now: func() time.Time { return s.Now }}
	request, err := client.NewRequest(step.SessionID, step.Message)
	if err != nil {
		return nil, err
	}
	s.input = nil
	answer, err := acs.Parse(s.guardian.Handle(ctx, request.Envelope.Bytes()))
	if err != nil {
		return nil, err
	}
	if body := answer.Get("error"); !body.IsZero() {
		refusal := new(acs.Error)
		return nil, cmp.Or(body.Decode(refusal), error(refusal))
	}
	o := new(Outcome)
	if err := answer.Get("result").Decode(&o.Result); err != nil {
		return nil, err
	}
	o.Receipt, err = s.store.Find(ctx, step.SessionID, request.RequestID)
	if o.Receipt == nil && err == nil {
		err = fmt.Errorf("the step could not be recorded in %s", s.dir)
	}
	return o, err
}

// Facts returns what the rules could read at the last step, or nothing if it
// did not get as far as the policy.
func (s *Stage) Facts(ctx context.Context) (acs.Value, error) {
	if s.input == nil {
		return acs.Value{}, nil
	}
	return s.guardian.Policy().Facts(ctx, s.input)
}

// Narrowest is [policy.Set.Narrowest] for the last step.
func (s *Stage) Narrowest(ctx context.Context, asked ...string) ([]policy.Exception, error) {
	if s.input == nil {
		return nil, errors.New("the call does not get as far as the policy")
	}
	return s.guardian.Policy().Narrowest(ctx, s.input, asked...)
}

func (s *Stage) throwawayKey(id string) (*keyring.Key, error) {
	if key := s.ring.Find(id); key != nil {
		return key, nil
	}
	key := &keyring.Key{ID: id, Algorithm: acs.HMACSHA256, Secret: keyring.NewSecret()}
	if i := slices.IndexFunc(s.Keys, func(k *keyring.Key) bool { return k.ID == id }); i >= 0 {
		model := s.Keys[i]
		key.Succeeds, key.Ask, key.Modify, key.Vouch = model.Succeeds, model.Ask, model.Modify, model.Vouch
		key.CountsAs = model.CountedID()
	}
	return key, keyring.Dir(s.dir).Add(key)
}
