package operator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// Policy returns the policy in force.
func (o *Service) Policy() *policy.Set { return o.env.InForce.Load() }

// SetPolicy puts a policy in force. It stores the text first, so that the version
// in every receipt can be looked up.
//
// The policy is compared with the one that any replica put in force last, also before
// a restart. Renamed limits and idempotency rules keep their counts, and whatever is
// taken away is logged and recorded.
func (o *Service) SetPolicy(ctx context.Context, set *policy.Set) error {
	if err := o.StorePolicy(ctx, set); err != nil {
		return fmt.Errorf("storing the policy: %w", err)
	}
	next, err := o.addToHistory(ctx, set)
	for errors.Is(err, store.ErrStale) { // Another replica has added to the history.
		next, err = o.addToHistory(ctx, set)
	}
	if err != nil {
		return fmt.Errorf("recording the change of policy: %w", err)
	}
	o.env.InForce.Store(next)
	return nil
}

// StorePolicy stores the text of a policy under its version.
func (o *Service) StorePolicy(ctx context.Context, set *policy.Set) error {
	_, err := o.env.Store.Establish(ctx, store.PolicyVersion, set.Version(), []byte(set.Text()))
	return err
}

// addToHistory returns set with the counters that the stored history gives it.
func (o *Service) addToHistory(ctx context.Context, set *policy.Set) (*policy.Set, error) {
	n, history, err := o.policyHistory(ctx)
	if err != nil {
		return nil, err
	}
	previous := history.Version
	next, change := history.Next(set)
	if n > 0 && previous == set.Version() {
		return next, nil
	}
	// A failure between the two may repeat the report, but cannot lose it.
	if err := o.reportChange(ctx, previous, set.Version(), change); err != nil {
		return nil, err
	}
	data, err := json.Marshal(history)
	if err != nil {
		return nil, err
	}
	return next, o.env.Store.AddPolicyHistory(ctx, n+1, data)
}

// policyHistory returns the stored history and the number of its last change. In a
// store that has none, the history starts with the policy that decided the last step.
func (o *Service) policyHistory(ctx context.Context) (n int64, history policy.History, err error) {
	n, data, err := o.env.Store.PolicyHistory(ctx)
	if err != nil {
		return 0, history, err
	}
	if n > 0 {
		err = json.Unmarshal(data, &history)
		return n, history, err
	}
	text, err := o.lastPolicyText(ctx)
	if set, unusable := policy.LoadText(string(text)); unusable == nil {
		history.Next(set)
	}
	return 0, history, err
}

// lastPolicyText returns the text of the policy that the newest receipt with one
// names, or nil if none of the recent records is a step.
func (o *Service) lastPolicyText(ctx context.Context) ([]byte, error) {
	const recent = 1000
	st := o.env.Store
	version := ""
	for row, err := range st.Between(ctx, 0, math.MaxInt64, recent) {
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
func (o *Service) reportChange(ctx context.Context, previous, version string, change policy.Change) error {
	receipt := auditchain.Receipt{Method: "policy/change", PolicyVersion: version}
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
	if err := o.sessions.Note(ctx, receipt); err != nil {
		return err
	}
	log := o.log.With("version", version, "previous_version", previous)
	if change.Removed != nil {
		log.Warn("the policy removes rules", "removed", change.Removed)
	}
	for _, dropped := range change.Dropped {
		log.Warn("the policy drops counts", "detail", dropped)
	}
	return nil
}
