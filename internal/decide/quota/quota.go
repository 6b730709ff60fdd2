// Package quota holds calls to the policy's limits and idempotency keys. Those span
// sessions, so they are checked and taken under locks, in the transaction of the call's record.
package quota

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/digest"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// A Claim is what one call would take of the limits and idempotency keys.
type Claim struct {
	// Replaces is an earlier request for the same call. What that still holds passes to this one.
	Replaces string
	// Demands are what the policy says that the call needs. Prepare sets them.
	Demands []policy.Demand

	step       *step.Step
	tx         *store.Tx
	now        time.Time
	chargeTime time.Time
	writes     []store.Write
	charges    []auditchain.Charge
	keys       []string
}

// Name returns the name of the budget or the reservation that a rule has for a key.
func Name(digestKey *digest.Key, rule policy.Rule, key string) string {
	return digestKey.Name(rule.Counter(), key)[:32]
}

// Prepare asks the policy what the call needs. It returns the denial of the call if a rule fails.
func (c *Claim) Prepare(ctx context.Context, s *step.Step, in *policy.Input, edits policy.Edits) *acs.Result {
	demands, failed := s.Policy.Demands(ctx, in, edits)
	if failed != nil {
		return deny(s, failed.Rule, failed.Failure, failed.Code, failed.Reason)
	}
	c.step, c.Demands = s, demands
	return nil
}

// Check returns the denial of the call if a limit or a key stands in its way. It starts
// the record's transaction, whose locks keep the answer true until that is committed.
func (c *Claim) Check(ctx context.Context, turn *session.Turn) (denial *acs.Result, err error) {
	if c.Demands == nil {
		return nil, nil
	}
	names, hasLimit := make([]string, len(c.Demands)), false
	for i, demand := range c.Demands {
		names[i] = Name(c.step.Digest, demand.Rule, demand.Key)
		hasLimit = hasLimit || demand.Kind != policy.Idempotency
	}
	if c.tx, err = turn.Lock(ctx, names...); err != nil {
		return nil, err
	}
	c.now = c.step.Now()
	if hasLimit {
		if c.chargeTime, err = c.tx.ChargeTime(ctx, c.now); err != nil {
			return nil, err
		}
	}
	for i, demand := range c.Demands {
		take := c.charge
		if demand.Kind == policy.Idempotency {
			take = c.reserve
		}
		denial, err = take(ctx, names[i], demand)
		if denial != nil || err != nil {
			return denial, err
		}
	}
	return nil, nil
}

// Take has what was checked taken with the step's record.
func (c *Claim) Take() {
	s := c.step
	s.Write(c.writes...)
	s.Receipt.Charges, s.Receipt.IdempotencyKeys = c.charges, c.keys
}

func (c *Claim) charge(ctx context.Context, name string, demand policy.Demand) (*acs.Result, error) {
	s := c.step
	budget := store.Budget{
		Name:   name,
		Rule:   demand.Name(),
		Bucket: c.label(name, demand),
		Max:    store.Amount{Rat: demand.Max},
		Window: demand.Window,
	}
	if err := c.tx.Tally(ctx, &budget, c.chargeTime); err != nil {
		return nil, err
	}
	if c.Replaces != "" {
		if err := c.tx.Discount(ctx, &budget, s.SessionID, c.Replaces, c.chargeTime); err != nil {
			return nil, err
		}
	}
	if new(big.Rat).Add(budget.Used.Rat, demand.Amount).Cmp(demand.Max) > 0 {
		period, remedy := "", "Ask the operator."
		if demand.Window > 0 {
			period, remedy = fmt.Sprint(" in ", demand.Window), "Wait, or ask the operator."
		}
		reasoning := fmt.Sprintf("%s This call would pass the limit of %s%s, of which %s is used. %s",
			demand.Reason, budget.Max, period, budget.Used, remedy)
		return deny(s, demand.Rule, "", "limit_exceeded", reasoning), nil
	}
	amount := store.Amount{Rat: demand.Amount}
	c.writes = append(c.writes, store.Charge{
		Budget: budget, Amount: amount, At: c.chargeTime,
		SessionID: s.SessionID, RequestID: s.CallID(), Replaces: c.Replaces,
	})
	c.charges = append(c.charges, auditchain.Charge{Limit: demand.Name(), Amount: amount.String()})
	return nil, nil
}

// outcomes tells an agent what became of the call that holds a key.
var outcomes = map[store.ReservationState]string{
	store.Reserved:  "is under way",
	store.Confirmed: "succeeded",
	store.Uncertain: "may or may not have acted; an operator must reconcile it",
}

func (c *Claim) reserve(ctx context.Context, name string, demand policy.Demand) (*acs.Result, error) {
	s := c.step
	first, err := c.tx.Reservation(ctx, name, c.now)
	if err != nil {
		return nil, err
	}
	arguments := s.Digest.Arguments(s.Arguments).String()
	if first == nil || first.State == store.Released || c.replaces(first) {
		c.keys = append(c.keys, name)
		c.writes = append(c.writes, store.Reservation{
			Name: name, Rule: demand.Name(), Label: c.label(name, demand), ReservedAt: c.now,
			SessionID: s.SessionID, RequestID: s.CallID(), ArgumentsDigest: arguments,
		})
		return nil, nil
	}

	code, what := "idempotency_duplicate", "This call has been made already"
	if first.ArgumentsDigest != arguments {
		code, what = "idempotency_conflict", "A call with the same key and other arguments has been made already"
	}
	denial := deny(s, demand.Rule, "", code, fmt.Sprintf("%s %s: request %s, which %s. Do not repeat it.",
		demand.Reason, what, first.RequestID, outcomes[first.State]))
	denial.PolicyData = acs.Value{}.With("idempotency", acs.Value{}.
		With("id", acs.Quote(first.ID)).
		With("first_request_id", acs.Quote(first.RequestID)).
		With("state", acs.Quote(string(first.State))))
	return denial, nil
}

func (c *Claim) replaces(r *store.Reservation) bool {
	return r.State != store.Confirmed && r.SessionID == c.step.SessionID && r.RequestID == c.Replaces
}

// label shows a key to operators. It may be an argument's value, so it is kept
// only where the payload would keep that.
func (c *Claim) label(name string, demand policy.Demand) string {
	s := c.step
	payload, _ := acs.Parse(s.Kept.Payload)
	keptWhole := !payload.IsZero() && s.Kept.Masked.IsZero()
	public := []string{"", s.Key.ID, s.Key.CountedID(), s.AgentID, s.SessionID}
	if keptWhole || slices.Contains(slices.AppendSeq(public, payload.Strings()), demand.Key) {
		return redact.Short(demand.Key)
	}
	return "#" + name[:12]
}

// deny returns the denial of a call by a limit or an idempotency rule. Failure says
// why the rule could not be evaluated, if that is the cause.
func deny(s *step.Step, rule policy.Rule, failure, code, reasoning string) *acs.Result {
	s.Receipt.Rules = append(s.Receipt.Rules,
		auditchain.Rule{Policy: rule.Policy, ID: rule.ID, Decision: acs.Deny, Failure: failure})
	result := s.Result(acs.Deny)
	result.Reasoning = fmt.Sprintf("%s (rule %s)", strings.TrimSpace(reasoning), rule.Name())
	result.ReasonCodes = slices.Compact([]string{rule.Code, code})
	result.PolicyReferences = []acs.PolicyReference{
		{PolicyID: rule.Policy, PolicyVersion: s.Policy.Version(), RuleID: rule.ID},
	}
	return &result
}
