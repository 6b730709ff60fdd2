package taint

import (
	"context"
	"strconv"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/pkg/acs"
)

// An agent's memory store outlives its session, so what was written there is
// noted in claims. They span keys too, since a store may. None makes anything
// trusted that the policy does not trust.
var (
	untrustedMemory = step.Claims[bool]{Kind: "untrusted memory"} // by content, by id and by store
	trustedMemory   = step.Claims[bool]{Kind: "trusted memory"}   // by content
)

// memoryNames returns the names of the claims about one item.
func memoryNames(s *step.Step, content, id acs.Value) (byContent, byID string) {
	return s.Digest.Name("content", content.String()), s.Digest.Name("id", id.Text())
}

func memoryStoreName(s *step.Step) string {
	return s.Digest.Name("store", s.Payload.Get("memory_store", "name").Text())
}

// noteMemoryWrite notes the trust of what a memoryStore writes.
func noteMemoryWrite(s *step.Step, untrusted bool) {
	if s.Payload.Get("operation").Text() == "delete" {
		return
	}
	id := s.Payload.Get("memory_id")
	byContent, byID := memoryNames(s, s.Payload.Get("content", "value"), id)
	s.IfAllowed(func() {
		if !untrusted {
			trustedMemory.Write(s, byContent, true)
			return
		}
		untrustedMemory.Write(s, byContent, true)
		untrustedMemory.Write(s, memoryStoreName(s), true)
		if !id.IsZero() {
			untrustedMemory.Write(s, byID, true)
		}
	})
}

// doubtMemoryRead doubts what is read from memory if it was untrusted when it was written.
// A store may reword what it keeps, so unknown content is doubted too if anything
// untrusted went in under its id or into its store.
func doubtMemoryRead(ctx context.Context, s *step.Step, arrivals []arrival) error {
	ids := map[string]acs.Value{}
	for i, result := range s.Payload.Get("results").Elements() {
		ids["/results/"+strconv.Itoa(i)+"/value"] = result.Get("memory_id")
	}
	var names []string // There are two for each arrival.
	for _, a := range arrivals {
		byContent, byID := memoryNames(s, a.Field.Value, ids[a.Pointer])
		names = append(names, byContent, byID)
	}
	byStore := memoryStoreName(s)
	untrusted, err := untrustedMemory.Read(ctx, s, append(names, byStore)...)
	if len(untrusted) == 0 {
		return err
	}
	trusted, err := trustedMemory.Read(ctx, s, names...)
	found := false
	for i := range arrivals {
		byContent, byID := names[2*i], names[2*i+1]
		mayBeReworded := !trusted[byContent] && (untrusted[byID] || untrusted[byStore])
		if arrivals[i].external && (untrusted[byContent] || mayBeReworded) {
			arrivals[i].doubted, found = true, true
		}
	}
	if found {
		s.Find("untrusted_memory", "it may have been written from untrusted content")
	}
	return err
}
