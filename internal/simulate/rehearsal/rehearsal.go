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
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide/handshake"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// A Stage is a private Guardian. It is not safe for concurrent use.
type Stage struct {
	Now time.Time
	// Keys lends its settings to the stand-in for the key of the same id.
	Keys map[string]*keyring.Key

	guardian *guardian.Guardian
	store    *store.Store
	ring     *keyring.Ring
	dir      string
	input    *policy.Input // of the last step that reached the policy
}

// Open sets up a stage for a policy. The caller closes it.
func Open(ctx context.Context, set *policy.Set, self policy.Guardian) (_ *Stage, err error) {
	s := &Stage{Now: time.Now()}
	if s.dir, err = os.MkdirTemp("", "guardian-rehearsal-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.store, err = store.Create(ctx, store.Location{Dir: s.dir, Scratch: true}); err != nil {
		return nil, err
	}
	if s.ring, err = keyring.NewRing(ctx, keyring.Dir(s.dir), nil, s.store); err != nil {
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
	offer := acs.ClientHello{Versions: []string{acs.Version}, Transports: []string{"http"}, ProvenanceProducer: producer, Profiles: handshake.Profiles}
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
	key, err := s.standIn(cmp.Or(step.KeyID, "rehearsal"))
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
	if o.Receipt, err = s.store.Find(ctx, step.SessionID, request.RequestID); o.Receipt == nil && err == nil {
		err = fmt.Errorf("the step could not be recorded in %s", s.dir)
	}
	return o, err
}

// Answer grants or refuses the approval that a request asked for, if it did.
func (s *Stage) Answer(ctx context.Context, sessionID, requestID string, answer operator.Answer) error {
	asked, err := s.store.Find(ctx, sessionID, requestID)
	if asked == nil || asked.ApprovalID == "" {
		return err
	}
	if _, err = s.guardian.Answer(ctx, asked.ApprovalID, "approver", answer); errors.Is(err, operator.ErrSettled) || errors.Is(err, operator.ErrInvalid) {
		return nil
	}
	return err
}

// Reconcile settles the call of a request, if it still holds an idempotency key.
func (s *Stage) Reconcile(ctx context.Context, sessionID, requestID string, happened bool) error {
	call, err := s.store.Find(ctx, sessionID, requestID)
	if call == nil || len(call.IdempotencyKeys) == 0 {
		return err
	}
	held, err := s.store.Reservation(ctx, call.IdempotencyKeys[0], s.Now)
	if held == nil || held.SessionID != sessionID || held.RequestID != requestID {
		return err
	}
	if _, err = s.guardian.Reconcile(ctx, held.ID, "operator", happened, ""); errors.Is(err, operator.ErrSettled) {
		return nil
	}
	return err
}

// Facts returns what the rules could read at the last step, or nothing if it
// did not get as far as the policy.
func (s *Stage) Facts(ctx context.Context) (acs.Value, error) {
	if s.input == nil {
		return acs.Value{}, nil
	}
	return s.guardian.Policy().Facts(ctx, s.input)
}

func (s *Stage) standIn(id string) (*keyring.Key, error) {
	if key := s.ring.Find(id); key != nil {
		return key, nil
	}
	key := &keyring.Key{ID: id, Algorithm: acs.HMACSHA256, Secret: keyring.NewSecret()}
	if model := s.Keys[id]; model != nil {
		key.Succeeds, key.Ask, key.Modify, key.Vouch = model.Succeeds, model.Ask, model.Modify, model.Vouch
		key.CountsAs = model.CountedID()
	}
	return key, keyring.Dir(s.dir).Add(key)
}
