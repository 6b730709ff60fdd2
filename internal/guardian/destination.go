package guardian

import (
	"context"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/policy"
)

// usedDestinations holds where each agent of a key's holder has been let through to.
const usedDestinations claimKind[bool] = "destination"

// askedDestinations holds, for a call that a client put to its own user, the names of
// the usedDestinations that it adds if it runs.
const askedDestinations claimKind[[]string] = "asked_destinations"

// maxFamiliar is how many of those claims a replica remembers.
const maxFamiliar = 1 << 15

// newFamiliar returns the cache of those claims, by name. It takes only what was
// read from the store, so it never holds the claim of a record that failed.
func newFamiliar() *lru.Cache[string, struct{}] {
	familiar, _ := lru.New[string, struct{}](maxFamiliar) // fails only for a size below 1
	return familiar
}

// A visit finds out which of a call's destinations are new to its agent.
type visit struct {
	j   *judgement
	ctx context.Context // the request's: rules that run out of time must not fail the store

	asked []string // the destinations that the rest is about
	novel []string // the first maxListed
	err   error    // the store's
}

func (v *visit) claimName(destination string) string {
	return v.j.claimName(v.j.principal(), v.j.session.Terms.AgentID, destination)
}

// anyNew is a [policy.Input.AnyNew].
func (v *visit) anyNew(destinations []string) bool {
	// Rules that ran out of time may have seen fewer than a later run does.
	if v.err == nil && !slices.Equal(destinations, v.asked) {
		v.asked, v.novel = destinations, nil
		v.err = v.lookUp(destinations)
	}
	return len(v.novel) > 0
}

func (v *visit) lookUp(destinations []string) error {
	var unsure, names []string
	for _, destination := range destinations {
		name := v.claimName(destination)
		if _, ok := v.j.g.familiar.Get(name); !ok {
			unsure, names = append(unsure, destination), append(names, name)
		}
	}
	used, err := usedDestinations.read(v.ctx, v.j, names...)
	for i, name := range names {
		if used[name] {
			v.j.g.familiar.Add(name, struct{}{})
		} else if len(v.novel) < maxListed {
			v.novel = append(v.novel, unsure[i])
		}
	}
	return err
}

// note makes a finding of each new destination, and has it known from now on if
// the call goes ahead as it is. A modified call may go somewhere else.
func (v *visit) note(verdict *policy.Verdict) error {
	v.anyNew(verdict.Destinations)
	j := v.j
	var names []string
	for _, destination := range v.novel {
		j.find(policy.NewDestination, destination)
		names = append(names, v.claimName(destination))
	}
	if names == nil || !verdict.Edits.IsZero() {
		return v.err
	}
	j.afterwards = append(j.afterwards, func(allowed bool) {
		if allowed {
			j.useDestinations(names)
		} else if j.outcome.receipt.Permit.Local {
			askedDestinations.write(j, j.claimName(j.SessionID, strings.ToLower(j.RequestID)), names)
		}
	})
	return v.err
}

func (j *judgement) useDestinations(names []string) {
	for _, name := range names {
		usedDestinations.write(j, name, true)
	}
}

// confirmDestinations has the new destinations of a call known from now on, if its
// result shows that the client's own user let it run.
func (j *judgement) confirmDestinations(ctx context.Context, callID string) error {
	if j.outcomeOfCall() != store.Confirmed {
		return nil
	}
	name := j.claimName(j.SessionID, callID)
	asked, err := askedDestinations.read(ctx, j, name)
	j.useDestinations(asked[name])
	return err
}
