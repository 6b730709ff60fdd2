// Package destination finds the hosts and recipients that an agent has never used before.
package destination

import (
	"context"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/policy"
)

var (
	// used holds where each agent of a key's holder has been let through to.
	used = step.Claims[bool]{Kind: "destination"}
	// asked holds, for a call that a client put to its own user, the names that it adds
	// to used if it runs.
	asked = step.Claims[[]string]{Kind: "asked_destinations"}
)

const (
	// maxCached is how many used destinations a replica remembers.
	maxCached = 1 << 15
	// maxListed is how many new destinations of one call are noted.
	maxListed = 32
)

// A Cache holds the names of destinations that are known to be used. It takes only what
// was read from the store, so it never holds the destination of a record that failed.
type Cache struct{ names *lru.Cache[string, struct{}] }

// NewCache returns an empty Cache.
func NewCache() Cache {
	names, _ := lru.New[string, struct{}](maxCached) // It fails only for a size below 1.
	return Cache{names}
}

func claimName(s *step.Step, destination string) string {
	return s.Digest.Name(s.Principal(), s.Terms.AgentID, destination)
}

// AnyUnknown reports whether a destination is missing from the cache. Rules ask this,
// so it must not wait for the store. It errs only towards calling a destination new.
func (c Cache) AnyUnknown(s *step.Step, destinations []string) bool {
	return slices.ContainsFunc(destinations, func(d string) bool { return !c.names.Contains(claimName(s, d)) })
}

// LookUp returns those of some destinations that are new, and caches the others.
func (c Cache) LookUp(ctx context.Context, s *step.Step, destinations []string) (novel []string, err error) {
	var unknown, names []string
	for _, destination := range destinations {
		name := claimName(s, destination)
		if _, ok := c.names.Get(name); !ok {
			unknown, names = append(unknown, destination), append(names, name)
		}
	}
	isUsed, err := used.Read(ctx, s, names...)
	for i, name := range names {
		if isUsed[name] {
			c.names.Add(name, struct{}{})
		} else if len(novel) < maxListed {
			novel = append(novel, unknown[i])
		}
	}
	return novel, err
}

// Note makes a finding of each new destination, and has it known from now on if the
// call goes ahead as it is. A modified call may go somewhere else.
func Note(s *step.Step, novel []string, modified bool) {
	var names []string
	for _, destination := range novel {
		s.Find(policy.NewDestination, destination)
		names = append(names, claimName(s, destination))
	}
	if names == nil || modified {
		return
	}
	s.AfterDecision(func(allowed bool) {
		if allowed {
			use(s, names)
		} else if s.Receipt.Permit.Local {
			asked.Write(s, s.Digest.Name(s.SessionID, s.CallID()), names)
		}
	})
}

// Confirm has the new destinations of a call known from now on, if its result shows
// that the client's own user let it run.
func Confirm(ctx context.Context, s *step.Step) error {
	if !s.UserApproved || s.Outcome() != store.Confirmed {
		return nil
	}
	name := s.Digest.Name(s.SessionID, s.Receipt.CallID)
	names, err := asked.Read(ctx, s, name)
	use(s, names[name])
	return err
}

func use(s *step.Step, names []string) {
	for _, name := range names {
		used.Write(s, name, true)
	}
}
