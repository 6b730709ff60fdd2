package guardian

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/report/audit"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// Policy returns the policy in force.
func (g *Guardian) Policy() *policy.Set { return g.policy.Load() }

// SetPolicy puts a policy in force. It stores the text first, so that the version
// in every receipt can be looked up.
//
// The policy is compared with the one that any replica put in force last, also before
// a restart. Renamed limits and idempotency rules keep their counts, and whatever is
// taken away is logged and recorded.
func (g *Guardian) SetPolicy(ctx context.Context, set *policy.Set) error {
	if _, err := g.config.Store.Establish(ctx, store.PolicyVersion, set.Version(), []byte(set.Text())); err != nil {
		return fmt.Errorf("storing the policy: %w", err)
	}
	next, err := g.addToHistory(ctx, set)
	for errors.Is(err, store.ErrStale) {
		next, err = g.addToHistory(ctx, set)
	}
	if err != nil {
		return fmt.Errorf("recording the change of policy: %w", err)
	}
	g.policy.Store(next)
	return nil
}

// Rehearse has the next steps decided by a policy, which is only observed if observe
// is set, and records nothing of that. No request may be under way.
func (g *Guardian) Rehearse(set *policy.Set, observe bool) {
	g.policy.Store(set)
	g.config.Observe = observe
}

// addToHistory returns set with the counters that the stored history gives it.
func (g *Guardian) addToHistory(ctx context.Context, set *policy.Set) (*policy.Set, error) {
	n, history, err := g.policyHistory(ctx)
	if err != nil {
		return nil, err
	}
	previous := history.Version
	next, change := history.Next(set)
	if n > 0 && previous == set.Version() {
		return next, nil
	}
	// A failure between the two may repeat the report, but cannot lose it.
	if err := g.reportChange(ctx, previous, set.Version(), change); err != nil {
		return nil, err
	}
	data, err := json.Marshal(history)
	if err != nil {
		return nil, err
	}
	return next, g.config.Store.AddPolicyHistory(ctx, n+1, data)
}

// policyHistory returns the stored history and the number of its last change. In a
// store that has none, the history starts with the policy that decided the last step.
func (g *Guardian) policyHistory(ctx context.Context) (n int64, history policy.History, err error) {
	n, data, err := g.config.Store.PolicyHistory(ctx)
	if err != nil {
		return 0, history, err
	}
	if n > 0 {
		err = json.Unmarshal(data, &history)
		return n, history, err
	}
	text, err := g.lastPolicyText(ctx)
	if set, unusable := policy.LoadText(string(text)); unusable == nil {
		history.Next(set)
	}
	return 0, history, err
}

// lastPolicyText returns the text of the policy that the newest receipt with one
// names, or nil if none of the recent records is a step.
func (g *Guardian) lastPolicyText(ctx context.Context) ([]byte, error) {
	const recent = 1000
	st := g.config.Store
	after, err := st.Before(ctx, math.MaxInt64, recent)
	if err != nil {
		return nil, err
	}
	version := ""
	for row, err := range st.Between(ctx, after, math.MaxInt64) {
		if err != nil {
			return nil, err
		}
		if receipt, err := row.Read(); err == nil && receipt.PolicyVersion != "" {
			version = receipt.PolicyVersion
		}
	}
	return st.Fact(ctx, store.PolicyVersion, version)
}

// reportChange records and logs what a change of policy takes away, if anything.
func (g *Guardian) reportChange(ctx context.Context, previous, version string, change policy.Change) error {
	receipt := auditchain.Receipt{Kind: auditchain.KindOperator, Method: "policy/change", PolicyVersion: version}
	if change.Removed != nil {
		receipt.ReasonCodes = []string{"rules_removed"}
		receipt.Reasoning = "Removed: " + strings.Join(change.Removed, ", ") + ". "
	}
	if change.Dropped != nil {
		receipt.ReasonCodes = append(receipt.ReasonCodes, "counts_dropped")
	}
	if receipt.ReasonCodes == nil {
		return nil
	}
	receipt.Reasoning = strings.TrimSpace(receipt.Reasoning + strings.Join(change.Dropped, " "))
	if err := audit.Note(ctx, g.config.Store, audit.Operators, receipt); err != nil {
		return err
	}
	log := g.config.Log.With("version", version, "previous_version", previous)
	if change.Removed != nil {
		log.Warn("the policy removes rules", "removed", change.Removed)
	}
	for _, dropped := range change.Dropped {
		log.Warn("the policy drops counts", "detail", dropped)
	}
	return nil
}
