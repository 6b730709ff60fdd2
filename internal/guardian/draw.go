package guardian

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// A drawing is what a call would take.
type drawing struct {
	*judgement
	takes bool // or else it is only checked
	// replaces is an earlier request for the same call. What that still holds passes to this one.
	replaces string

	now        time.Time
	chargeTime time.Time
	requestID  string
	writes     []store.Write
	charges    []auditchain.Charge
	keys       []string
}

// draw checks a call against the limits and idempotency keys, and returns the
// denial if one stands in its way. Otherwise, if the call takes them, it has
// them taken with the record. Their locks are held until that is committed.
func (d *drawing) draw(ctx context.Context, in *policy.Input, edits policy.Edits) (*acs.Result, error) {
	demands, failed := d.policy.Demands(ctx, in, edits)
	if failed != nil {
		return d.refuse(failed.Rule, failed.Failure, failed.Code, failed.Reason), nil
	} else if demands == nil {
		return nil, nil
	}

	names := make([]string, len(demands))
	for i, demand := range demands {
		if names[i] = d.claimName(demand.Counter(), demand.Key)[:32]; demand.Kind == policy.Idempotency {
			d.noteKey(demand.Key)
		}
	}
	var err error
	if d.tx, err = d.g.config.Store.Lock(ctx, names...); err != nil {
		return nil, err
	}
	d.now, d.requestID = d.g.config.Now(), strings.ToLower(d.RequestID)
	if slices.ContainsFunc(demands, func(demand policy.Demand) bool { return demand.Kind != policy.Idempotency }) {
		if d.chargeTime, err = d.tx.ChargeTime(ctx, d.now); err != nil {
			return nil, err
		}
	}
	for i, demand := range demands {
		take := d.charge
		if demand.Kind == policy.Idempotency {
			take = d.reserve
		}
		if denial, err := take(ctx, names[i], demand); denial != nil || err != nil {
			return denial, err
		}
	}
	if d.takes {
		d.outcome.writes = append(d.outcome.writes, d.writes...)
		d.outcome.receipt.Charges, d.outcome.receipt.IdempotencyKeys = d.charges, d.keys
	}
	return nil, nil
}

func (d *drawing) charge(ctx context.Context, name string, demand policy.Demand) (*acs.Result, error) {
	budget := store.Budget{Name: name, Rule: demand.Name(), Bucket: d.label(name, demand), Max: store.Amount{Rat: demand.Max}, Window: demand.Window}
	if err := d.tx.Tally(ctx, &budget, d.chargeTime); err != nil {
		return nil, err
	}
	if d.replaces != "" {
		if err := d.tx.Discount(ctx, &budget, d.SessionID, d.replaces, d.chargeTime); err != nil {
			return nil, err
		}
	}
	if new(big.Rat).Add(budget.Used.Rat, demand.Amount).Cmp(demand.Max) > 0 {
		period, remedy := "", "Ask the operator."
		if demand.Window > 0 {
			period, remedy = fmt.Sprint(" in ", demand.Window), "Wait, or ask the operator."
		}
		return d.refuse(demand.Rule, "", "limit_exceeded", fmt.Sprintf("%s This call would pass the limit of %s%s, of which %s is used. %s",
			demand.Reason, budget.Max, period, budget.Used, remedy)), nil
	}
	amount := store.Amount{Rat: demand.Amount}
	d.writes = append(d.writes, store.Charge{Budget: budget, Amount: amount, At: d.chargeTime, SessionID: d.SessionID, RequestID: d.requestID, Replaces: d.replaces})
	d.charges = append(d.charges, auditchain.Charge{Limit: demand.Name(), Amount: amount.String()})
	return nil, nil
}

var fates = map[store.ReservationState]string{
	store.Reserved:  "is under way",
	store.Confirmed: "succeeded",
	store.Uncertain: "may or may not have acted; an operator must reconcile it",
}

func (d *drawing) reserve(ctx context.Context, name string, demand policy.Demand) (*acs.Result, error) {
	first, err := d.tx.Reservation(ctx, name, d.now)
	if err != nil {
		return nil, err
	}
	digest := d.argumentsDigest().String()
	if first == nil || first.State == store.Released || first.State != store.Confirmed && first.SessionID == d.SessionID && first.RequestID == d.replaces {
		d.keys = append(d.keys, name)
		d.writes = append(d.writes, store.Reservation{
			Name: name, Rule: demand.Name(), Label: d.label(name, demand), ReservedAt: d.now,
			SessionID: d.SessionID, RequestID: d.requestID, ArgumentsDigest: digest,
		})
		return nil, nil
	}

	code, what := "idempotency_duplicate", "This call has been made already"
	if first.ArgumentsDigest != digest {
		code, what = "idempotency_conflict", "A call with the same key and other arguments has been made already"
	}
	denial := d.refuse(demand.Rule, "", code, fmt.Sprintf("%s %s: request %s, which %s. Do not repeat it.", demand.Reason, what, first.RequestID, fates[first.State]))
	denial.PolicyData = acs.Value{}.With("idempotency", acs.Value{}.
		With("id", acs.Quote(first.ID)).With("first_request_id", acs.Quote(first.RequestID)).With("state", acs.Quote(string(first.State))))
	return denial, nil
}

// label shows a key to operators. It may be an argument's value, so it is kept
// only where the payload would keep that.
func (d *drawing) label(name string, demand policy.Demand) string {
	kept, _ := acs.Parse(d.kept.payload)
	whole := !kept.IsZero() && d.kept.shown.IsZero()
	if whole || slices.Contains(slices.AppendSeq([]string{"", d.key.ID, d.key.CountedID(), d.AgentID, d.SessionID}, kept.Strings()), demand.Key) {
		return clean(demand.Key, shortText)
	}
	return "#" + name[:12]
}

// refuse returns the denial of a call by a limit or an idempotency rule.
func (j *judgement) refuse(rule policy.Rule, failure, code, reasoning string) *acs.Result {
	j.outcome.receipt.Rules = append(j.outcome.receipt.Rules, auditchain.Rule{Policy: rule.Policy, ID: rule.ID, Decision: acs.Deny, Failure: failure})
	result := j.Result(acs.Deny)
	result.Reasoning = fmt.Sprintf("%s (rule %s)", strings.TrimSpace(reasoning), rule.Name())
	result.ReasonCodes = slices.Compact([]string{rule.Code, code})
	result.PolicyReferences = []acs.PolicyReference{{PolicyID: rule.Policy, PolicyVersion: j.policy.Version(), RuleID: rule.ID}}
	return &result
}

func (j *judgement) argumentsDigest() auditchain.Hash {
	return j.g.keyed(auditchain.Sum(j.step.Arguments.Bytes()).Bytes())
}

// unlock gives up the transaction of a record that was not committed.
func (r *request) unlock() {
	if r.tx != nil {
		r.tx.Close()
		r.tx = nil
	}
}
